"""A document, whatever its format, as a `Doc` that is ready for the stages."""

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Document, ParsedText
from threatweave.domain.events import DocumentRef, stable_id
from threatweave.ingest.article.markdown import text_asides
from threatweave.ingest.decoding import decode_base64
from threatweave.ingest.limits import refuse_long_text


def open_doc(document: Document, *, is_confined: bool = False) -> Doc:
    parsed = parse(document, is_confined=is_confined)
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


def parse(document: Document, *, is_confined: bool = False) -> ParsedText:
    """Raises BadInputError for content that is damaged, holds no text layer or is past a limit.

    `is_confined` says that this process has limits on memory and time, and may crash.
    """
    # Each parser's library loads on first use, which keeps start-up short.
    if document.content_type == "text/html":
        from threatweave.ingest.html import parse_html

        return parse_html(document.content)
    if document.content_type == "application/pdf":
        if is_confined:
            from threatweave.ingest.pdf import parse_pdf
        else:
            from threatweave.ingest.pdf_process import parse_pdf

        return parse_pdf(decode_base64(document.content))
    refuse_long_text(len(document.content))
    return ParsedText(document.content, asides=text_asides(document.content, document.title))
