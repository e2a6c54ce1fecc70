"""The reader of each format. Its library loads on first use, which keeps start-up short."""

from threatweave.domain.documents import EXCEL, OLD_EXCEL, WORD, ContentType, ParsedText
from threatweave.ingest.archives import Unpacked
from threatweave.ingest.article.markdown import text_asides
from threatweave.ingest.decoding import decode_base64
from threatweave.ingest.limits import refuse_long_text


def read_content(
    content: str, content_type: ContentType, unpacked: Unpacked, title: str | None = None
) -> ParsedText:
    """Any but a mail, whose parts are each read by this."""
    if content_type == "text/html":
        from threatweave.ingest.html import parse_html

        return parse_html(content)
    if content_type == "text/csv":
        from threatweave.ingest.delimited import parse_csv

        return parse_csv(content)
    if content_type == "application/pdf":
        from threatweave.ingest.pdf import parse_pdf

        return parse_pdf(decode_base64(content))
    if content_type in (WORD, EXCEL, OLD_EXCEL):
        from threatweave.ingest.office import parse_office

        return parse_office(decode_base64(content), unpacked)
    refuse_long_text(len(content))
    return ParsedText(content, asides=text_asides(content, title))
