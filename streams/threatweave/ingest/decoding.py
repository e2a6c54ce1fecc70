"""Bytes to text."""

import base64
import gzip
import io
import re
import zlib

from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_FILE_BYTES, refuse_past

GZIP_MAGIC = b"\x1f\x8b"
GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)

# Without the DOS, Mac and mainframe code pages, short texts come out right more often.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp932", "cp949", "cp1251", "koi8-r", "cp1252"),
)
_LEAST_CONFIDENCE = 0.02
"""UTF-8 with a damaged byte fits some code page too, but reads as no language there."""
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{6,}+={0,2}\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECLARATION = re.compile(
    rb"""<(?:meta\s[^>]*?charset|\?xml[^>]*?encoding)\s*=[\s"']*([\w:.-]+)""", re.I
)
_CHARSET_NAME = re.compile(r"[\w:.-]{1,40}", re.A)
_DECLARATION_BYTES = 8192
# Senders that write these mean what browsers read.
_AS_MEANT = {"ascii": None, "iso8859-1": "cp1252"}


def decode_text(data: bytes, charset: str | None = None) -> str:
    """`charset` is what a header declares. Valid UTF-8 outweighs it, since headers go stale."""
    import chardet

    declared = _codec(charset) or _codec(_own_charset(data))
    found = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        include_encodings=("utf-8", "utf-8-sig", declared) if declared else _ENCODINGS,
        no_match_encoding=declared or "utf-8",
    )
    if found["encoding"] is None:
        raise BadInputError("the content is binary, and in no format that is read", "unsupported")
    is_likely = declared or found["confidence"] > _LEAST_CONFIDENCE
    return data.decode(found["encoding"] if is_likely else "utf-8", errors="replace")


def _own_charset(data: bytes) -> str | None:
    head = data[:_DECLARATION_BYTES]
    found = _DECLARATION.search(head) if head.lstrip().startswith(b"<") else None
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    return found[1].decode() if found and b"16" not in found[1] else None


def _codec(charset: str | None) -> str | None:
    from chardet.registry import lookup_encoding

    name = lookup_encoding(charset) if charset and _CHARSET_NAME.fullmatch(charset) else None
    return _AS_MEANT.get(name, name) if name else None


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
