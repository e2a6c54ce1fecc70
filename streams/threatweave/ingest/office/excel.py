"""The text of an .xlsx file: each sheet's name, then a line of tab-separated cells for each row."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from threatweave.domain.documents import ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.draft import Address, Cell, Draft, with_gaps
from threatweave.ingest.html_inline import unshown_address
from threatweave.ingest.limits import refuse_long_text
from threatweave.ingest.office.cells import date_text, number_text
from threatweave.ingest.office.package import Package

_BUILT_IN_DATES = frozenset(map(str, (*range(14, 23), *range(27, 37), 45, 47, *range(50, 59))))
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|\\.|_.|General', re.I)
_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_LINK_FORMULA = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.I)
_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[^LCR])')

_Cells = dict[str, str]
"""The cells of a row that hold something, by the letters of their columns."""


def parse_workbook(package: Package) -> ParsedText:
    """Hidden sheets, rows and columns are read too."""
    main = package.main_part("xl/workbook.xml")
    book, draft = package.part(main), Draft()
    reader, relations = _SheetReader(package, main, book), package.relations(main)
    for sheet in book.iter("sheet"):
        if relation := relations.pop(sheet.get("id", ""), None):
            draft.add_gap()
            draft.add_line([sheet.get("name", "")])
            reader.write(relation.target, draft)
    return replace(draft.result(), markings=tuple(reader.margins))


class _SheetReader:
    def __init__(self, package: Package, main: str, book: Element) -> None:
        self._package = package
        self._strings = [
            _rich_text(item)
            for name in package.related(main, "sharedStrings")
            for item in package.elements(name, "si")
            if item.tag == "si"
        ]
        self._date_styles = {
            style
            for name in package.related(main, "styles")
            for style in _dates(package.part(name))
        }
        self._from_1904 = any(e.get("date1904") in ("1", "true") for e in book.iter("workbookPr"))
        self._characters = 0
        self.margins: list[str] = []

    def write(self, name: str, draft: Draft) -> None:
        """A sheet lists its links after its rows, so the rows wait."""
        rows: list[tuple[str, _Cells]] = []
        links: dict[str, str] = {}
        sheet = Element("")
        for element in self._package.elements(name, "row"):
            if element.tag != "row":
                sheet = element
            elif cells := self._cells(element, links):
                rows.append((element.get("r", ""), cells))
        relations = self._package.relations(name)
        for link in sheet.iter("hyperlink"):
            if relation := relations.get(link.get("id", "")):
                links[link.get("ref", "").partition(":")[0]] = relation.target
        self._write_parts(name, "drawing", "p", draft)
        for number, cells in rows:
            if links:
                linked = {c: _linked(text, links.get(c + number)) for c, text in cells.items()}
                draft.add_linked_row(with_gaps(_by_index(linked), []))
            else:
                draft.add_row(with_gaps(_by_index(cells), ""))
        self._write_parts(name, "comments", "text", draft)
        for margin in sheet.iterfind("headerFooter/*"):
            self.margins += re.split("&[LCR]", _PRINT_CODE.sub("", margin.text or ""))

    def _write_parts(self, sheet: str, kind: str, tag: str, draft: Draft) -> None:
        for name in self._package.related(sheet, kind):
            for element in self._package.part(name).iter(tag):
                draft.add_line([_rich_text(element)])

    def _cells(self, row: Element, links: dict[str, str]) -> _Cells:
        cells: _Cells = {}
        for index, cell in enumerate(row):
            place, text = cell.get("r", ""), self._text(cell)
            if (formula := cell.findtext("f")) and (link := _LINK_FORMULA.match(formula)):
                links[place], text = link[1], text or link[1]
            if text:
                cells[place.rstrip("0123456789") or str(index)] = text
                self._characters += len(text)
        refuse_long_text(self._characters)
        return cells

    def _text(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("v") or ""
        if kind == "inlineStr":
            return "".join(map(_rich_text, cell.findall("is")))
        if not value or kind not in ("s", "n", "b"):
            return value
        try:
            if kind == "s":
                return self._strings[int(value)]
            if kind == "b":
                return str(bool(int(value))).upper()
            if cell.get("s") in self._date_styles:
                return date_text(float(value), from_1904=self._from_1904)
            return value if value.isdecimal() else number_text(float(value))
        except (ValueError, IndexError):
            raise BadInputError("the Word or Excel file is damaged") from None


def _rich_text(element: Element) -> str:
    """Without the reading aids of Japanese, which lie in `rPh`."""
    runs = (element, *element.findall("r"))
    text = "".join(run.findtext("t") or "" for run in runs)
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def _dates(styles: Element) -> Iterator[str]:
    """The styles that show a number as a date."""
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iter("numFmt")}
    for index, style in enumerate(styles.iterfind("cellXfs/xf")):
        code = codes.get(number := style.get("numFmtId"))
        if number in _BUILT_IN_DATES or re.search(
            "[dyh]", _FORMAT_LITERAL.sub("", code or ""), re.I
        ):
            yield str(index)


def _by_index(cells: Mapping[str, Cell]) -> dict[int, Cell]:
    return {_column_index(letters): cell for letters, cell in cells.items()}


@lru_cache(maxsize=2**14)
def _column_index(letters: str) -> int:
    """A cell that names no place is keyed by its position instead."""
    if letters.isdecimal():
        return int(letters)
    return sum((ord(letter) % 32) * 26**n for n, letter in enumerate(reversed(letters[-3:]))) - 1


def _linked(text: str, link: str | None) -> list[str]:
    address = link and unshown_address(link, text)
    return [text, Address(address)] if address else [text]
