"""A document, whatever its format, as a `Doc` that is ready for the stages."""

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Document, ParsedText
from threatweave.domain.events import DocumentRef, stable_id
from threatweave.domain.tlp import DEFAULT_TLP, Tlp, strictest
from threatweave.ingest.archives import Unpacked
from threatweave.ingest.banners import find_banners
from threatweave.ingest.error_pages import is_error_page
from threatweave.ingest.front_page import FrontPage
from threatweave.ingest.readers import read_content


def open_doc(document: Document) -> Doc:
    """What the message leaves out is taken from the document itself, and never from the clock."""
    parsed = parse(document)
    reference = _reference(document, parsed)
    tlp = _marking(document, parsed, reference.title)
    origin = (document.id, document.kind, document.url, document.source, tlp)
    return Doc(
        reference=reference,
        tlp=tlp,
        fingerprint=stable_id(*origin, document.content_type, document.content),
        parsed=parsed,
        is_error_page=is_error_page(document.status_code, parsed),
    )


def _reference(document: Document, parsed: ParsedText) -> DocumentRef:
    is_page = document.kind == "page"
    front = FrontPage(parsed)
    title = document.title or front.title(needs_heading=is_page)
    if is_page:
        # The dates in the text of a forum or a shop are those of its posts.
        published_at = document.published_at or document.fetched_at or parsed.published_at
    else:
        published_at = document.published_at or front.published_at(title, document.url)
    return DocumentRef(
        id=document.id,
        kind=document.kind,
        url=document.url,
        title=title,
        published_at=published_at or document.fetched_at,
        source=document.source,
    )


def _marking(document: Document, parsed: ParsedText, title: str | None) -> Tlp:
    """The strictest of all. Only a report's own head or foot can set it below the default."""
    texts = (parsed.text, title or "", *parsed.markings)
    banners = [banner for text in texts for banner in find_banners(text)]
    levels = [banner.level for banner in banners]
    if document.tlp:
        levels.append(document.tlp)
    elif document.kind == "page" or not any(banner.is_at_edge for banner in banners):
        levels.append(DEFAULT_TLP)
    return strictest(levels)


def parse(document: Document) -> ParsedText:
    """Raises BadInputError for content that is damaged, holds no text layer or is past a limit."""
    if document.content_type.startswith("text/"):
        return _read(document)
    from threatweave.ingest.limited import read_under_limits

    return read_under_limits(_read, document)


def _read(document: Document) -> ParsedText:
    if document.content_type == "message/rfc822":
        from threatweave.ingest.mail import parse_mail

        return parse_mail(document.content)
    return read_content(document.content, document.content_type, Unpacked(), document.title)
