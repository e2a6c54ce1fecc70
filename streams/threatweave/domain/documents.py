"""A document as it was sent, and its text as the rules and models read it."""

from datetime import datetime
from typing import Final, Literal

from msgspec import Struct

from threatweave.domain.tlp import Tlp

Kind = Literal["report", "page"]
ContentType = Literal[
    "text/plain",
    "text/markdown",
    "text/html",
    "text/csv",
    "message/rfc822",
    "application/pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "application/vnd.ms-excel",
]
WORD: Final = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
EXCEL: Final = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OLD_EXCEL: Final = "application/vnd.ms-excel"


class Document(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An input message with its defaults filled in. The content of a binary file is base64."""

    id: str
    kind: Kind
    content: str
    content_type: ContentType = "text/plain"
    url: str | None = None
    title: str | None = None
    published_at: datetime | None = None
    source: str | None = None
    tlp: Tlp | None = None
    fetched_at: datetime | None = None
    status_code: int | None = None


class Span(Struct, frozen=True, order=True):
    """Code points of a document's text, end excluded."""

    start: int
    end: int


class Element(Struct, frozen=True):
    """A block-level HTML element, and the part of the extracted text that it holds."""

    tag: str
    classes: str
    """The class and id attributes, in lower case, joined by spaces."""
    parent: int
    """An index into `ParsedText.elements`; -1 at the top."""
    start: int
    end: int


class ParsedText(Struct, frozen=True):
    """The text that all offsets index. For plain text and Markdown it is the content itself.

    Elsewhere each block ends a line, a table row is a line of tab-separated cells, and an
    address that stands only in an href follows its anchor's text as ` <address>`.
    """

    text: str
    elements: tuple[Element, ...] = ()
    """In document order, so a parent comes before its children. HTML only."""
    links: tuple[Span, ...] = ()
    """The addresses that were taken from hrefs, without their angle brackets."""
    title: str | None = None
    """The document's own title, from its metadata."""
    asides: tuple[Span, ...] = ()
    """Menus, teasers, adverts, bylines and footers: in order, and without overlaps."""
    published_at: datetime | None = None
    """A date of publication in the metadata. It outweighs one in the text."""
    created_at: datetime | None = None
    """When the file was made, which for a printed web page is long after it was published."""
    markings: tuple[str, ...] = ()
    """Lines outside the text that may be TLP banners: metadata, pictures, running headers."""
