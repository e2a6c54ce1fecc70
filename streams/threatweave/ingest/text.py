"""A document, whatever its format, as a `Doc` that is ready for the stages."""

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Document, ParsedText
from threatweave.domain.events import DocumentRef, stable_id
from threatweave.ingest.article.markdown import text_asides
from threatweave.ingest.decoding import decode_base64
from threatweave.ingest.limits import refuse_long_text


def open_doc(document: Document) -> Doc:
    parsed = parse(document)
    origin = (document.id, document.kind, document.url, document.source, document.tlp)
    return Doc(
        reference=DocumentRef(
            id=document.id,
            kind=document.kind,
            url=document.url,
            title=document.title or parsed.title,
            published_at=document.published_at,
            source=document.source,
        ),
        tlp=document.tlp,
        fingerprint=stable_id(*origin, document.content_type, document.content),
        parsed=parsed,
    )


def parse(document: Document) -> ParsedText:
    """Raises BadInputError for content that is damaged, holds no text layer or is past a limit."""
    # Each parser's library loads on first use, which keeps start-up short.
    if document.content_type == "text/html":
        from threatweave.ingest.html import parse_html

        return parse_html(document.content)
    if document.content_type == "application/pdf":
        from threatweave.ingest.limited import read_under_limits
        from threatweave.ingest.pdf import parse_pdf

        return read_under_limits(parse_pdf, decode_base64(document.content))
    refuse_long_text(len(document.content))
    return ParsedText(document.content, asides=text_asides(document.content, document.title))
