"""Lays a mail out as its reader sees it, with each attachment after the body."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime

from msgspec.structs import replace

from threatweave.domain.documents import EXCEL, WORD, ContentType, ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.archives import ZIP_MAGIC, Archive, Unpacked
from threatweave.ingest.decoding import (
    decode_base64,
    decode_text,
    decompressed,
    is_base64,
    without_surrogates,
)
from threatweave.ingest.draft import Draft
from threatweave.ingest.fields import known_content_type
from threatweave.ingest.limits import MAX_FIELD_CHARACTERS
from threatweave.ingest.mail.mime import MimeReader, body_bytes, header_text
from threatweave.ingest.readers import read_content
from threatweave.ingest.sniffing import binary_type, content_of_bytes, type_of_name

_SHOWN = ("From", "Reply-To", "To", "Cc", "Date", "Subject")
_ROUTING = ("Sender", "Return-Path", "X-Originating-IP", "X-Sender-IP", "Received")
_TLP_HEADER = re.compile(r"(?:.*-)?tlp(?:-.*)?", re.I)
_MEDIA = ("image", "audio", "video", "font")
# What a mail program reads and a person does not: signatures, and the styles of a saved page.
_MACHINE_PARTS = re.compile(r"application/(?:x-)?(?:pgp|pkcs7)-signature|text/css")
_POSSIBLE_VALUE = re.compile(r"(?<![\w-])(?:[\w-]++(?:\[?\.\]?[\w-]++)++|[0-9a-f]{32,})", re.A)
_FLOWED_BREAK = re.compile(r"(?<!\n--) \r?\n>* ?(?=\S)")


def parse_mail(content: str) -> ParsedText:
    """The content is the mail's source, or its bytes in base64."""
    writer = _Writer()
    mail = writer.write_mail(content)
    subject = header_text(mail.get("subject", ""), mail.get_content_charset())
    return replace(
        writer.draft.result(subject[:MAX_FIELD_CHARACTERS] or None),
        published_at=_sent_at(mail),
        markings=tuple(writer.markings),
    )


def _sent_at(mail: Message) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(mail.get("date", ""))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


class _Writer:
    def __init__(self) -> None:
        self.draft = Draft()
        self.markings: list[str] = []
        self._mime = MimeReader()
        self._unpacked = Unpacked()

    def write_mail(self, content: str) -> Message:
        data = decode_base64(content) if is_base64(content) else content.encode()
        with self._mime.opened(data) as mail:
            self._headers(mail)
            self._part(mail)
        return mail

    def _headers(self, mail: Message) -> None:
        charset = next(filter(None, mail.get_charsets()), None)
        for name in (*_SHOWN, *_ROUTING):
            for value in mail.get_all(name, []):
                line = f"{name}: {header_text(value, charset)}"
                self.draft.add_line([line], is_aside=name != "Subject")
        self.markings += (header_text(subject, charset) for subject in mail.get_all("subject", []))
        for name, value in mail.items():
            if _TLP_HEADER.fullmatch(name):
                self.markings.append("TLP:" + re.sub(r"(?i)^tlp\W*", "", header_text(value, None)))
        self.draft.add_gap()

    def _part(self, part: Message) -> None:
        if not part.is_multipart():
            self._leaf(part)
            return
        children: list[Message] = part.get_payload()  # type: ignore[assignment]
        if part.get_content_type() == "multipart/alternative":
            self._alternatives(children)
        elif part.get_content_maintype() == "message":
            self._enclosed(part, children)
        else:
            for child in children:
                self._part(child)
        # A person's notes may follow a mail that they pasted.
        self._text((part.epilogue or "").encode(errors="surrogateescape").strip(), None)

    def _enclosed(self, part: Message, mails: list[Message]) -> None:
        for mail in mails:
            self.draft.add_gap()
            if (
                part.get("content-transfer-encoding", "").strip().lower() == "base64"
                and not mail.keys()
            ):
                self.write_mail(body_bytes(mail).decode(errors="replace"))
            else:
                self._headers(mail)
                self._part(mail)

    def _alternatives(self, versions: list[Message]) -> None:
        """The last is the richest. Another is added if it holds a value that the last lacks."""
        known: set[str] = set()
        start = self.draft.length
        for version in reversed(versions):
            outer, self.draft = self.draft, Draft()
            try:
                self._part(version)
                parsed = self.draft.result()
            finally:
                self.draft = outer
            values = set(_POSSIBLE_VALUE.findall(parsed.text.lower()))
            if self.draft.length == start or values - known:
                self.draft.add_document(parsed)
                known |= values
            else:
                self.markings.append(parsed.text)

    def _leaf(self, part: Message) -> None:
        kind, charset = part.get_content_type(), part.get_content_charset()
        name = header_text(part.get_filename() or "", charset)
        if _MACHINE_PARTS.fullmatch(kind):
            return
        is_body = part.get_content_maintype() in ("text", "multipart") and not name
        if is_body and kind not in ("text/html", "text/csv"):
            self._text(body_bytes(part), part)
        elif part.get_content_maintype() not in _MEDIA or type_of_name(name):
            declared = type_of_name(name) or known_content_type(kind)
            self._attachment(name, body_bytes(part), declared, charset)
        elif part.get_content_disposition() == "attachment":
            self.draft.add_line([f"Attachment: {name}"], is_aside=True)

    def _text(self, data: bytes, part: Message | None) -> None:
        with self._unless_unreadable():
            text = decode_text(data, part.get_content_charset() if part else None)
            if part and str(part.get_param("format")).lower() == "flowed":
                drops_space = str(part.get_param("delsp")).lower() == "yes"
                text = _FLOWED_BREAK.sub("" if drops_space else " ", text)
            self.draft.add_line([without_surrogates(text).replace("\r\n", "\n").strip("\n")])

    def _attachment(
        self, name: str, data: bytes, declared: ContentType | None, charset: str | None = None
    ) -> None:
        if name:
            self.draft.add_gap()
            self.draft.add_line([f"Attachment: {name}"], is_aside=True)
        with self._unless_unreadable():
            if (plain := decompressed(data)) is not data:
                self._unpacked.add(len(data := plain))
            if data.startswith(ZIP_MAGIC) and not binary_type(data):
                self._archive(Archive(data, self._unpacked))
                return
            # A lure is often a web page that is named as a document.
            declared = None if declared in ("application/pdf", WORD, EXCEL) else declared
            content, content_type = content_of_bytes(data, declared, charset)
            if content_type == "message/rfc822":
                self.write_mail(content)
            else:
                self._document(read_content(content, content_type, self._unpacked))

    def _document(self, parsed: ParsedText) -> None:
        self.draft.add_document(parsed)
        self.markings += (parsed.title or "", *parsed.markings)

    def _archive(self, archive: Archive) -> None:
        with self._mime.deeper():
            for name in archive.names:
                self._mime.count_part()
                self._attachment(name, archive.read(name), type_of_name(name))

    @contextmanager
    def _unless_unreadable(self) -> Iterator[None]:
        """A program or a locked file is no reason to lose the mail, but a limit holds for all."""
        try:
            yield
        except BadInputError as error:
            if error.reason == "too_large":
                raise
            self.draft.add_line([f"Not read: {error}"], is_aside=True)
