"""From files and standard input to documents."""

import codecs
import gzip
import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any, TypeAlias, cast

from threatweave.domain.documents import Document, Kind
from threatweave.domain.errors import BadInputError
from threatweave.ingest.decoding import (
    GZIP_ERRORS,
    GZIP_MAGIC,
    decode_text,
    decompressed,
)
from threatweave.ingest.framing import embedded_message, json_line
from threatweave.ingest.limits import (
    MAX_FILE_BYTES,
    MAX_MESSAGE_BYTES,
    MAX_SKIPPED_BYTES,
    refuse_past,
    too_large,
)
from threatweave.ingest.messages import document_from_fields, document_from_payload
from threatweave.ingest.profiles import DEFAULT_PROFILE, InputProfile
from threatweave.ingest.sniffing import type_of_name

Input = tuple[str, Document | BadInputError]
_Stream: TypeAlias = "io.BufferedReader[Any]"

_LINE_SUFFIXES = (".jsonl", ".ndjson")
# In a mailbox, a line such as "From a@example.org Sat Mar 14 10:00:00 2026" starts each mail.
_MAIL_START = re.compile(rb"^From \S++ (?=.*\d{4}).*+\n(?=[!-9;-~]++:)", re.M)


def read_inputs(
    path: str, *, kind: Kind | None = None, profile: InputProfile = DEFAULT_PROFILE
) -> Iterator[Input]:
    """Each document with its place, `name` or `name:line`. Errors are yielded, never raised.

    `-` is standard input. `kind` stands in where a message has none; the default is `report`.
    """
    name = "stdin" if path == "-" else path
    suffix = PurePath(path.lower().removesuffix(".gz")).suffix
    try:
        with _open(path) as stream:
            if path == "-" or suffix in _LINE_SUFFIXES:
                yield from _messages(stream, name, kind or "report", profile)
            else:
                yield from _documents(stream, path, suffix, kind or "report", profile)
    except BadInputError as error:
        yield name, error
    except GZIP_ERRORS:
        yield name, BadInputError("the gzip data is damaged or cut short")
    except OSError as error:
        yield name, BadInputError(f"cannot be read: {(error.strerror or 'I/O error').lower()}")


def _open(path: str) -> _Stream:
    return io.BufferedReader(_Stdin()) if path == "-" else Path(path).open("rb")


class _Stdin(io.RawIOBase):
    """Gives what has arrived without waiting for more, and leaves standard input open."""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return cast(io.BufferedIOBase, sys.stdin.buffer).readinto1(buffer)


def _documents(
    stream: _Stream, path: str, suffix: str, kind: Kind, profile: InputProfile
) -> Iterator[Input]:
    data = stream.read(MAX_FILE_BYTES + 1)
    refuse_past(MAX_FILE_BYTES, len(data), what="the file", unit="bytes")
    data = decompressed(data)
    if suffix == ".json" and (message := embedded_message(decode_text(data))):
        yield path, document_from_payload(message, kind=kind, profile=profile)
        return
    # The id comes from the content: names repeat between folders, and a path is private.
    fields = {"source": profile.source or PurePath(path).name, "tlp": profile.tlp}
    if suffix != ".mbox":
        whole = {"content": data, "content_type": type_of_name(path)}
        yield path, document_from_fields(fields | whole, kind=kind)
        return
    for number, mail in enumerate(filter(bytes.strip, _MAIL_START.split(data)), start=1):
        one = {"content": mail, "content_type": "message/rfc822"}
        yield f"{path}:{number}", document_from_fields(fields | one, kind=kind)


def _messages(stream: _Stream, name: str, kind: Kind, profile: InputProfile) -> Iterator[Input]:
    for number, line in enumerate(_lines(stream), start=1):
        if line is None or line.removeprefix(codecs.BOM_UTF8).strip():
            yield f"{name}:{number}", _message(line, kind, profile)


def _message(line: bytes | None, kind: Kind, profile: InputProfile) -> Document | BadInputError:
    if line is None:
        return too_large(MAX_MESSAGE_BYTES, what="the line", unit="bytes")
    try:
        return document_from_payload(json_line(line), kind=kind, profile=profile)
    except BadInputError as error:
        return error


def _lines(stream: _Stream) -> Iterator[bytes | None]:
    """Each line as it arrives, or None for one past the limit, which is never held whole."""
    if stream.peek().startswith(GZIP_MAGIC):
        stream = io.BufferedReader(gzip.GzipFile(fileobj=stream))
    # Latin-1 only finds the line ends and gives the bytes back, so that each line is decoded
    # apart and a damaged one cannot spoil the rest.
    encoding = json.detect_encoding(stream.peek()[:4])
    read_as, written_as = ("latin-1",) * 2 if "8" in encoding else (encoding, "utf-8")
    text = io.TextIOWrapper(stream, read_as, errors="replace")
    while line := text.readline(MAX_MESSAGE_BYTES + 1):
        if len(line.rstrip("\n")) <= MAX_MESSAGE_BYTES:
            yield line.encode(written_as)
            continue
        yield None
        skipped = len(line)
        while line and not line.endswith("\n"):
            skipped += len(line := text.readline(2**20))
            if skipped > MAX_SKIPPED_BYTES:
                raise BadInputError(
                    f"a line has no end after {MAX_SKIPPED_BYTES:,} bytes, so the rest is not read",
                    "too_large",
                )
