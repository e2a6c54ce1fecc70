"""Bytes to text, and what kind of content a text is."""

import base64
import gzip
import io
import re
import zlib

from threatweave.domain.documents import ContentType
from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_FILE_BYTES, refuse_past

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)

# Without the DOS, Mac and mainframe code pages, short texts come out right more often.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp932", "cp949", "cp1251", "cp1252"),
)
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{6,}+={0,2}\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_PROLOGUE = r"[\s\ufeff]*(?:<\?xml[^>]*>\s*)?(?>(?:<!--.*?-->\s*)*)"
_HTML_PAGE = re.compile(_PROLOGUE + r"<(?:!doctype\s+html|html|head|body)[\s>]", re.I | re.S)
_HTML_FRAGMENT = re.compile(
    _PROLOGUE + r"<(?:a|article|b|blockquote|br|center|d[il]v?|font|form|h[1-6]|header|img|main"
    r"|meta|nav|[ou]l|p|pre|script|section|span|strong|style|table|title)[\s/>]",
    re.I | re.S,
)


def decode_text(data: bytes) -> str:
    import chardet

    # What fits no encoding is most often UTF-8 with a damaged byte.
    found = chardet.detect(
        data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS, no_match_encoding="utf-8"
    )
    if found["encoding"] is None:
        raise BadInputError("the content is binary, not text, HTML or PDF", "unsupported")
    return data.decode(found["encoding"], errors="replace")


def without_surrogates(text: str) -> str:
    """UTF-8 cannot carry half a surrogate pair. Each becomes one U+FFFD, so offsets hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text)
    return text


def decompressed(data: bytes) -> bytes:
    """The data, with gzip undone if it has any."""
    if not data.startswith(GZIP_MAGIC):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except GZIP_ERRORS:
        raise BadInputError("the gzip data is damaged or cut short") from None
    refuse_past(MAX_FILE_BYTES, len(data), what="the decompressed content", unit="bytes")
    return data


def decode_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise BadInputError("the content is not valid base64") from None


def is_base64(text: str) -> bool:
    return _BASE64.fullmatch(text) is not None


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-")


def content_from_bytes(data: bytes, *, is_utf8: bool = False) -> str:
    """The `content` field for these bytes: base64 for a PDF, else their text."""
    if is_pdf(data):
        return base64.b64encode(data[data.index(b"%PDF-") :]).decode()
    return data.decode("utf-8-sig", errors="replace") if is_utf8 else decode_text(data)


def sniff_content_type(content: str) -> ContentType:
    if content.startswith("JVBERi0"):  # "%PDF-" in base64
        return "application/pdf"
    if _HTML_PAGE.match(content) or (_HTML_FRAGMENT.match(content) and "</" in content):
        return "text/html"
    return "text/plain"
