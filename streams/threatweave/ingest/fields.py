"""The fields of an input message, checked and put in normal form."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from threatweave.domain.documents import EXCEL, OLD_EXCEL, WORD, ContentType, Document, Kind
from threatweave.domain.errors import BadInputError
from threatweave.domain.events import stable_id
from threatweave.domain.tlp import TLP_LEVELS, Tlp, strictest
from threatweave.ingest.dates import DateOrder, parse_date
from threatweave.ingest.decoding import decompressed, is_base64, without_surrogates
from threatweave.ingest.limits import MAX_FIELD_CHARACTERS, MAX_FILE_BYTES, refuse_past
from threatweave.ingest.own_url import without_login, without_secrets
from threatweave.ingest.sniffing import content_of_bytes, type_of_text

_TLP_SPELLINGS: dict[str, Tlp] = {
    **{level.replace("+", ""): level for level in TLP_LEVELS},
    "white": "clear",
}
_URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.I)
_KINDS: dict[str, Kind] = {"report": "report", "page": "page"}
_CONTENT_TYPES: dict[str, ContentType] = {
    **dict.fromkeys(("text/plain", "text", "txt"), "text/plain"),
    **dict.fromkeys(
        ("text/csv", "application/csv", "text/tab-separated-values", "csv", "tsv"), "text/csv"
    ),
    **dict.fromkeys(("message/rfc822", "eml"), "message/rfc822"),
    **dict.fromkeys(("text/markdown", "text/x-markdown", "markdown", "md"), "text/markdown"),
    **dict.fromkeys(("text/html", "application/xhtml+xml", "html"), "text/html"),
    **dict.fromkeys(("application/pdf", "application/x-pdf", "pdf"), "application/pdf"),
    **dict.fromkeys(
        (WORD, "application/vnd.ms-word.document.macroenabled.12", "application/msword", "docx"),
        WORD,
    ),
    **dict.fromkeys((EXCEL, "application/vnd.ms-excel.sheet.macroenabled.12", "xlsx"), EXCEL),
    **dict.fromkeys((OLD_EXCEL, "xls"), OLD_EXCEL),
}
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.I)


def document_from_fields(
    fields: Mapping[str, object], *, kind: Kind, date_order: DateOrder | None = None
) -> Document:
    """Null and blank optional fields count as missing; unknown fields are ignored."""
    content, content_type = _content(fields.get("content"), _text(fields, "content_type"))
    url = _text(fields, "url")
    title, source = _text(fields, "title"), _text(fields, "source")
    published_at, fetched_at = (
        None if is_blank(value) else parse_date(value, date_order)
        for value in (fields.get("published_at"), fields.get("fetched_at"))
    )
    return Document(
        id=_id(_text(fields, "id"), url, content),
        kind=_kind(_text(fields, "kind") or kind),
        content=content,
        content_type=content_type,
        url=url and without_secrets(url),
        title=title and _unless_secret(title),
        published_at=published_at,
        source=source and _unless_secret(source),
        tlp=strictest_tlp([fields.get("tlp")]),
        fetched_at=fetched_at,
        status_code=_status_code(fields.get("status_code")),
    )


def _id(given: str | None, url: str | None, content: str) -> str:
    """A key may be all that tells two pages apart, so it stays in a hash. A password never does."""
    if given is None:
        return stable_id("url", without_login(url)) if url else stable_id("content", content)
    clean = _unless_secret(given)
    return clean if clean in (given, without_login(given)) else _id(None, given, content)


def _unless_secret(text: str) -> str:
    """Feeds also put the document's address in its id, source and title."""
    return without_secrets(text) if _URL.match(text) else text


def _status_code(value: object) -> int | None:
    """Producers use `status` for other things too, so anything else is ignored."""
    code = re.match(r"[1-5][0-9][0-9](?![0-9])", str(value)) if type(value) in (int, str) else None
    return int(code[0]) if code else None


def parse_tlp(value: object) -> Tlp:
    """Reads `TLP:AMBER+STRICT`, `tlp:white` and the like. Guessing could leak, so it never does."""
    if isinstance(value, str):
        word = re.sub(r"[\s:+_-]", "", unicodedata.normalize("NFKC", value).lower())
        if level := _TLP_SPELLINGS.get(word.removeprefix("tlp")):
            return level
    raise BadInputError(f"tlp must be one of {', '.join(TLP_LEVELS)}")


def strictest_tlp(values: Iterable[object]) -> Tlp | None:
    """A message may be marked in several places. None when it is marked in none."""
    levels = [parse_tlp(value) for value in values if not is_blank(value)]
    return strictest(levels) if levels else None


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def known_content_type(header: str) -> ContentType | None:
    return _CONTENT_TYPES.get(header.partition(";")[0].strip().lower())


def _text(fields: Mapping[str, object], name: str) -> str | None:
    value = fields.get(name)
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise BadInputError(f"{name} must be a string")
    text = str(value).strip()
    refuse_past(MAX_FIELD_CHARACTERS, len(text), what=name, unit="characters")
    return without_surrogates(text) or None


def _kind(name: str) -> Kind:
    if kind := _KINDS.get(name.lower()):
        return kind
    raise BadInputError("kind must be report or page")


def _content(content: object, header: str | None) -> tuple[str, ContentType]:
    if content is None:
        raise BadInputError("the message has no content field")
    declared = known_content_type(header or "")
    # A header may name only a charset.
    if header and not declared and not header.startswith(";"):
        raise BadInputError(
            "content_type must be text/plain, text/markdown, text/html, text/csv, message/rfc822, "
            "application/pdf, docx, xlsx or xls",
            "unsupported",
        )
    if isinstance(content, bytes):
        refuse_past(MAX_FILE_BYTES, len(content), what="the file", unit="bytes")
        charset = found[1] if (found := _CHARSET.search(header or "")) else None
        return content_of_bytes(decompressed(content), declared, charset)
    if not isinstance(content, str):
        raise BadInputError("content must be a string")
    if declared == OLD_EXCEL and not is_base64(content):  # Windows calls a CSV file so.
        declared = "text/csv"
    return without_surrogates(content), type_of_text(content, declared)
