"""A mail's parts and headers, with their encodings undone."""

import binascii
import codecs
import email
import email.policy
import re
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from itertools import groupby
from typing import Any

from threatweave.ingest.decoding import decode_text
from threatweave.ingest.limits import MAX_MAIL_DEPTH, MAX_MAIL_PARTS, refuse_past

_BASE64_LINES = re.compile(
    rb"(?:\s*+[A-Za-z0-9+/]{40,}+[ \t\r]*+\n)*+\s*+(?:[A-Za-z0-9+/]++={0,2}[ \t\r]*+(?:\n|\Z))*+"
)
_ENCODED_WORD = re.compile(r"=\?([\w*:.-]+)\?([bq])\?([^?]*)\?=(?:\s+(?==\?))?", re.I)
_ENCODED_WORDS = re.compile(f"(?:{_ENCODED_WORD.pattern})+", re.I)


class _RawHeaders(email.policy.Compat32):
    """The modern policy parses every header by its grammar: slowly, and it fails on some."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


class MimeReader:
    """Counts the parts and the nesting of one document, through all the mails and zips in it."""

    def __init__(self) -> None:
        self._parts = 0
        self._depth = 0

    def count_part(self) -> None:
        self._parts += 1
        refuse_past(MAX_MAIL_PARTS, self._parts, what="the mail", unit="parts")

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self._depth += 1
        try:
            _refuse_deep(self._depth)
            yield
        finally:
            self._depth -= 1

    @contextmanager
    def opened(self, data: bytes) -> Iterator[Message]:
        """The limits are checked while the parser runs, since its time grows with the nesting."""
        reader = self

        class Part(Message):
            depth = reader._depth

            def attach(self, payload: Any) -> None:
                payload.depth = self.depth + 1
                _refuse_deep(payload.depth)
                reader.count_part()
                super().attach(payload)

        source = data.removeprefix(codecs.BOM_UTF8).lstrip()
        if b"\n" not in source:  # The line ends of old Macs.
            source = source.replace(b"\r", b"\n")
        with self.deeper():
            yield email.message_from_bytes(source, Part, policy=_RawHeaders())


def _refuse_deep(depth: int) -> None:
    refuse_past(MAX_MAIL_DEPTH, depth, what="the mail's nesting", unit="levels")


def body_bytes(part: Message) -> bytes:
    """A mailing list may add its footer after the base64, where it would spoil the decoding."""
    encoding = part.get("content-transfer-encoding", "").strip().lower()
    del part["content-transfer-encoding"]
    data = part.get_payload(decode=True)
    if not isinstance(data, bytes):
        return b""
    if encoding == "quoted-printable":
        return binascii.a2b_qp(re.sub(rb"=[ \t]+(?=\r?\n)", b"=", data))
    if encoding != "base64" or not (lines := _BASE64_LINES.match(data)):
        return data
    rest = data[lines.end() :].strip()
    is_text = part.get_content_maintype() == "text"
    return _from_base64(lines[0]) + b"\n" + rest if rest and is_text else _from_base64(data)


def _from_base64(data: bytes) -> bytes:
    """Padding may be missing, or stand after each line. A mail may be cut short."""
    runs = re.sub(rb"[^A-Za-z0-9+/=]+", b"", data).split(b"=")
    return b"".join(
        binascii.a2b_base64(run[: len(run) - (len(run) % 4 == 1)] + b"==") for run in runs if run
    )


def header_text(value: str, charset: str | None) -> str:
    """`charset` is the body's, which old programs also write their headers in."""
    if not value.isascii():
        value = decode_text(value.encode(errors="surrogateescape"), charset)
    return " ".join(_ENCODED_WORDS.sub(_decoded_words, " ".join(value.split())).split())


def _decoded_words(run: re.Match[str]) -> str:
    """A character may be split between two words."""
    return "".join(
        decode_text(b"".join(map(_word_bytes, words)), charset.partition("*")[0])
        for charset, words in groupby(_ENCODED_WORD.finditer(run[0]), lambda word: word[1].lower())
    )


def _word_bytes(word: re.Match[str]) -> bytes:
    data = word[3].encode()
    return _from_base64(data) if word[2] in "bB" else binascii.a2b_qp(data, header=True)
