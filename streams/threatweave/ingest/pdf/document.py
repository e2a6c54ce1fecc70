"""Opens a PDF, and reads its pages and what it says of itself."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime

import pypdfium2
from msgspec.structs import replace
from pypdfium2.raw import FPDF_ERR_PASSWORD

from threatweave.domain.documents import ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.dates import parse_date
from threatweave.ingest.front_page import is_generic_title
from threatweave.ingest.limits import (
    MAX_FIELD_CHARACTERS,
    MAX_PDF_PAGES,
    refuse_long_text,
    refuse_past,
)
from threatweave.ingest.pdf.drawings import read_borders, read_links
from threatweave.ingest.pdf.flow import read_flow
from threatweave.ingest.pdf.geometry import Borders, Box, Page, usual_size
from threatweave.ingest.pdf.glyphs import read_words, turned
from threatweave.ingest.pdf.lines import attach_links, read_lines
from threatweave.ingest.pdf.margins import take_margins
from threatweave.ingest.pdf.writing import write_text

# PDFium crashes when two threads call it, even on different documents.
_PDFIUM = threading.Lock()
_FACTS = ("Title", "Subject", "Keywords", "Creator", "Producer", "CreationDate")
_STAMP = re.compile(r"(?:D:)?(?P<day>\d{8})(?P<time>(?:\d\d){1,3})?(?P<zone>[+-]\d\d'?\d\d)?")
_BROWSER = re.compile(r"Skia|Chrom|Mozilla|Firefox|Safari|wkhtmltopdf|\bQt\b|cairo|Print To PDF")


def parse_pdf(data: bytes) -> ParsedText:
    try:
        with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
            pages = list(_pages(pdf))
            facts = {name: _fact(pdf, name) for name in _FACTS}
    except pypdfium2.PdfiumError as error:
        if error.err_code == FPDF_ERR_PASSWORD:
            raise BadInputError("the PDF needs a password", "unsupported") from None
        raise BadInputError("the PDF is damaged, or is not a PDF") from None
    if not _has_content(pages):
        raise BadInputError(
            "the PDF has no text layer, so it is probably scanned: run OCR on it first",
            "unsupported",
        )
    body_size = usual_size(pages)
    margins = take_margins(pages, body_size)
    is_web_page = bool(_BROWSER.search(facts["Creator"] + facts["Producer"]))
    title = None if is_generic_title(facts["Title"]) else facts["Title"] or None
    rows = read_flow(pages, body_size)
    return replace(
        write_text(rows, margins, body_size, title, is_web_page=is_web_page),
        created_at=_date(facts["CreationDate"]),
        markings=(facts["Subject"], facts["Keywords"], *(p.text for line in margins for p in line)),
    )


def _date(stamp: str) -> datetime | None:
    """Such as `D:20260314100000+08'00'`. A file that is built to be repeatable has a fixed date."""
    with suppress(BadInputError):
        if found := _STAMP.match(stamp):
            moment = parse_date(
                f"{found['day']}T{found['time'] or '00'}{found['zone'] or ''}".replace("'", "")
            )
            return moment if moment.year > 2000 else None
    return None


def _has_content(pages: Sequence[Page]) -> bool:
    """A scanner's advert may be a link on each page of a scan, but a lure has only one page."""
    pieces = [piece for page in pages for line in page.lines for piece in line]
    return any(piece.text for piece in pieces) or (bool(pieces) and len(pages) == 1)


def _pages(pdf: pypdfium2.PdfDocument) -> Iterator[Page]:
    refuse_past(MAX_PDF_PAGES, len(pdf), what="the PDF", unit="pages")
    characters = 0
    for index in range(len(pdf)):
        with closing(pdf[index]) as page, closing(page.get_textpage()) as layer:
            characters += layer.count_chars()
            refuse_long_text(characters)
            yield _page(page, layer)


def _page(page: pypdfium2.PdfPage, layer: pypdfium2.PdfTextPage) -> Page:
    by_angle = read_words(layer)
    angle = max(by_angle, key=lambda a: sum(len(word.text) for word in by_angle[a]), default=0)
    words = by_angle.pop(angle, [])
    attach_links(words, ((turned(box, angle), address) for box, address in read_links(page)))
    borders = Borders(turned(box, angle) for box in read_borders(page))
    others = [line for other in by_angle.values() for line in read_lines(other, Borders())]
    return Page(turned(Box(*page.get_bbox()), angle), read_lines(words, borders), borders, others)


def _fact(pdf: pypdfium2.PdfDocument, name: str) -> str:
    try:
        value: str = pdf.get_metadata_value(name)
    except UnicodeDecodeError:
        return ""
    return value.strip()[:MAX_FIELD_CHARACTERS]
