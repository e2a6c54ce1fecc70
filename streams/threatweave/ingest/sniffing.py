"""What format a piece of content has, whatever it is called."""

import base64
import codecs
import re
from pathlib import PurePath

from threatweave.domain.documents import EXCEL, OLD_EXCEL, WORD, ContentType
from threatweave.domain.errors import BadInputError
from threatweave.ingest.archives import ZIP_MAGIC, Archive, Unpacked
from threatweave.ingest.decoding import decode_base64, decode_text, is_base64

_TYPE_BY_SUFFIX: dict[str, ContentType] = {
    **dict.fromkeys((".md", ".markdown"), "text/markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "text/html"),
    **dict.fromkeys((".csv", ".tsv"), "text/csv"),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), "message/rfc822"),
    **dict.fromkeys((".docx", ".docm"), WORD),
    **dict.fromkeys((".xlsx", ".xlsm"), EXCEL),
    ".xls": OLD_EXCEL,
    ".pdf": "application/pdf",
    ".txt": "text/plain",
}
_NAMES = {"application/pdf": "a PDF", WORD: "a Word file", EXCEL: "an Excel file"}
_COMPOUND_MAGIC = b"\xd0\xcf\x11\xe0"
# By a stream that each holds. The others come first, since they may embed a workbook.
_UNREAD_COMPOUND_FILES = {
    "__substg1.0_": "an Outlook .msg file is not read: save it as .eml",
    "WordDocument": "a Word 97 .doc file is not read: save it as .docx",
    "EncryptedPackage": "the Word or Excel file needs a password",
}
_BASE64_STARTS = ("UEsDB", "0M8R4")  # A zip; a compound file.

_PROLOGUE = r"[\s\ufeff]*(?:<\?xml[^>]*>\s*)?(?>(?:<!--.*?-->\s*)*)"
_HTML_PAGE = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
_HTML_FRAGMENT = re.compile(
    _PROLOGUE + r"<(?:a|article|b|blockquote|br|center|d[il]v?|font|form|h[1-6]|header|img|main"
    r"|meta|nav|[ou]l|p|pre|script|section|span|strong|style|table|title)[\s/>]",
    re.I | re.S,
)

_MOST_HEADER_CHARACTERS = 200_000
_HEADERS = re.compile(
    r"[\s\ufeff]*+(?:From .*+\n)?((?:[!-9;-~]++:.*+\n(?:[ \t]++\S.*+\n)*+)++)[ \t\r]*+\n"
)
_MAIL_HEADER = re.compile(r"^(?:from|to|subject|received|mime-version|content-type):", re.I | re.M)
_ENCODING_HEADER = re.compile(
    r"^content-transfer-encoding:\s*(?:base64|quoted-printable)"
    r"|^content-type:\s*(?:multipart/|message/|text/html)|=\?[\w-]+\?[bq]\?",
    re.I | re.M,
)


def type_of_name(name: str) -> ContentType | None:
    return _TYPE_BY_SUFFIX.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def type_of_text(content: str, declared: ContentType | None) -> ContentType:
    """Plain text stays so, and keeps its offsets, unless it is a mail that must be decoded."""
    if declared not in (None, "text/plain"):
        return declared
    if _is_encoded_mail(content):
        return "message/rfc822"
    if declared:
        return declared
    if content.startswith("JVBERi0"):  # "%PDF-" in base64
        return "application/pdf"
    if content.startswith(_BASE64_STARTS) and is_base64(content):
        return binary_type(decode_base64(content)) or "text/plain"
    if _HTML_PAGE.match(content) or (_HTML_FRAGMENT.match(content) and "</" in content):
        return "text/html"
    return "text/plain"


def content_of_bytes(
    data: bytes, declared: ContentType | None, charset: str | None = None
) -> tuple[str, ContentType]:
    """The `content` and `content_type` fields for these bytes."""
    if binary := binary_type(data):
        start = data.index(b"%PDF-") if binary == "application/pdf" else 0
        return base64.b64encode(data[start:]).decode(), binary
    if declared in _NAMES:
        raise BadInputError(
            f"the content is not {_NAMES[declared]}, whatever its name or type says"
        )
    # Programs often give a CSV file or an HTML table the name and type of the old Excel format.
    if declared == OLD_EXCEL:
        declared = "text/html" if data.lstrip().startswith(b"<") else "text/csv"
    head = data[:_MOST_HEADER_CHARACTERS].removeprefix(codecs.BOM_UTF8).decode("latin-1")
    is_mail = _HEADERS.match(head) and type_of_text(head, declared) == "message/rfc822"
    if is_mail and not data.isascii():  # Each of its parts has a charset of its own.
        return base64.b64encode(data).decode(), "message/rfc822"
    content = decode_text(data, charset)
    return content, type_of_text(content, declared)


def binary_type(data: bytes) -> ContentType | None:
    """Raises BadInputError for the kinds of Office file that are not read."""
    if data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        return "application/pdf"
    if data.startswith(ZIP_MAGIC):
        archive = Archive(data, Unpacked())
        if "xl/workbook.xml" in archive:
            return EXCEL
        if any(name.lower().startswith("word/document") for name in archive.names):
            return WORD
    if data.startswith(_COMPOUND_MAGIC):
        for stream, refusal in _UNREAD_COMPOUND_FILES.items():
            if stream.encode("utf-16-le") in data:
                raise BadInputError(refusal, "unsupported")
        if any(stream.encode("utf-16-le") in data for stream in ("Workbook", "Book")):
            return OLD_EXCEL
    return None


def _is_encoded_mail(content: str) -> bool:
    headers = _HEADERS.match(content, 0, _MOST_HEADER_CHARACTERS)
    return bool(headers and _MAIL_HEADER.search(headers[1]) and _ENCODING_HEADER.search(headers[1]))
