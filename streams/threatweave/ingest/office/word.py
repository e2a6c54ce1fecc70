"""The text of a .docx file, with tracked changes accepted."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from msgspec.structs import replace

from threatweave.domain.documents import ParsedText
from threatweave.ingest.draft import MOST_EMPTY_CELLS, Address, Draft
from threatweave.ingest.html_inline import unshown_address
from threatweave.ingest.limits import MAX_FIELD_CHARACTERS
from threatweave.ingest.office.package import Package
from threatweave.ingest.wrapped_hashes import continues_hash, named_lengths

# A fallback repeats what stands before it, for older programs. `rt` is a reading aid.
_UNSEEN = frozenset(("del", "moveFrom", "Fallback", "pPr", "rPr", "rt"))
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_KINDS = ("footnote", "endnote", "comment")
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^"\s]+)', re.I)
_NOTE_MARK = re.compile(r"\[?([\d,–-]{1,12}|[a-z*†‡])\]?")


def parse_word(package: Package) -> ParsedText:
    """A note follows the paragraph that cites it. Headers and footers come last, as asides."""
    main, draft = package.main_part("word/document.xml"), Draft()
    body = _Part(package, main, draft)
    for kind in _NOTE_KINDS:
        for name in package.related(main, f"{kind}s"):
            part = _Part(package, name, draft)
            body.notes |= {(kind, note.get("id")): (part, note) for note in part.root}
    body.write(body.root)
    margins: dict[str, ParsedText] = {}
    watermarks: list[str] = []
    for name in package.related(main, "header", "footer"):
        part = _Part(package, name, Draft())
        part.write(part.root)
        margin = part.draft.result()
        margins[margin.text] = margin
        watermarks += (shape.get("string", "") for shape in part.root.iter("textpath"))
    for margin in margins.values():
        draft.add_document(margin, is_aside=True)
    return replace(draft.result(body.title), markings=(*margins, *watermarks))


class _Part:
    """The body, a header, or the notes of one kind."""

    def __init__(self, package: Package, name: str, draft: Draft) -> None:
        self.root = package.part(name)
        self.draft = draft
        self.notes: dict[tuple[str, str | None], tuple[_Part, Element]] = {}
        self.title: str | None = None
        self._relations = package.relations(name)
        self._waiting: list[tuple[_Part, Element]] = []
        """Notes and text boxes, until their paragraph or table ends."""

    def write(self, container: Element) -> None:
        for block in _children(container, "p", "tbl"):
            if block.tag == "tbl":
                self._table(block)
            else:
                self._paragraph(block)
            waiting, self._waiting = self._waiting, []
            for part, element in waiting:
                part.write(element)

    def _paragraph(self, paragraph: Element) -> None:
        parts = self._parts(paragraph)
        style = _setting(paragraph, "pPr/pStyle") or ""
        if style.lower() == "title" and not self.title:
            self.title = " ".join("".join(parts).split())[:MAX_FIELD_CHARACTERS]
        is_item = _setting(paragraph, "pPr/numPr/numId") not in (None, "0")
        is_heading = style.lower().startswith("heading") or style.isdigit()
        if "".join(parts).strip():
            self.draft.add_line(["• ", *parts] if is_item and not is_heading else parts)

    def _table(self, table: Element) -> None:
        headings: dict[int, frozenset[int]] = {}
        for row in _children(table, "tr"):
            cells = list(_children(row, "tc"))
            # A single cell is a frame, and a table around others lays out the page.
            if len(cells) == 1 or any(cell.find("tbl") is not None for cell in cells):
                for cell in cells:
                    self.write(cell)
                continue
            columns: list[list[str]] = [[]] * _count(row, "trPr/gridBefore")
            named: frozenset[int] = frozenset()
            for cell in cells:
                parts = self._cell(cell, named or headings.get(len(columns), named))
                if lengths := named_lengths("".join(parts)[:80]):
                    named = headings[len(columns)] = lengths
                columns += [parts, *[[]] * (_count(cell, "tcPr/gridSpan") - 1)]
            self.draft.add_linked_row(columns)

    def _cell(self, cell: Element, named: frozenset[int]) -> list[str]:
        """People break a long hash by hand to keep its column narrow."""
        lines: list[list[str]] = []
        for paragraph in _children(cell, "p"):
            lines.append([])
            for part in self._parts(paragraph):
                if part == "\n":
                    lines.append([])
                else:
                    lines[-1].append(part)
        parts: list[str] = []
        before = ""
        for line in lines:
            text = "".join(line)
            gap = "" if continues_hash(before, text, named) else " "
            parts += (gap, *line)
            before = (before + gap + text)[-200:]
        return parts

    def _parts(self, paragraph: Element) -> list[str]:
        parts: list[str] = []
        self._read(paragraph, parts, [])
        return parts

    def _read(self, parent: Element, parts: list[str], fields: list[tuple[int, list[str]]]) -> None:
        """`fields` holds the open ones: where the text of each starts, and its instruction."""
        for element in parent:
            tag, start = element.tag, len(parts)
            if tag == "t":
                parts.append(element.text or "")
            elif tag in _CHARACTERS:
                parts.append(_CHARACTERS[tag])
            elif tag == "instrText" and fields:
                fields[-1][1].append(element.text or "")
            elif tag == "fldChar" and element.get("fldCharType") == "begin":
                fields.append((start, []))
            elif tag == "fldChar" and element.get("fldCharType") == "end" and fields:
                start, instruction = fields.pop()
                _add_address(parts, start, _field_link("".join(instruction)))
            elif tag == "txbxContent":
                self._waiting.append((self, element))
            elif tag.endswith("Reference"):
                self._cite(tag.removesuffix("Reference"), element.get("id"), parts)
            elif tag not in _UNSEEN and not _is_hidden(element):
                self._read(element, parts, fields)
                if tag == "r":
                    _set_mark_apart(element, parts, start)
                elif tag in ("hyperlink", "hlinkClick", "fldSimple"):
                    _add_address(parts, start, self._link(element))

    def _cite(self, kind: str, number: str | None, parts: list[str]) -> None:
        if note := self.notes.pop((kind, number), None):
            self._waiting.append(note)
            if kind != "comment":
                parts.append(" ")

    def _link(self, element: Element) -> str | None:
        if relation := self._relations.get(element.get("id", "")):
            return relation.target + (f"#{anchor}" if (anchor := element.get("anchor")) else "")
        return _field_link(element.get("instr", ""))


def _children(parent: Element, *tags: str) -> Iterator[Element]:
    """Also those inside content controls and tracked insertions."""
    for element in parent:
        if element.tag in tags:
            yield element
        elif element.tag not in _UNSEEN:
            yield from _children(element, *tags)


def _setting(element: Element, path: str) -> str | None:
    found: Element | None = element
    for tag in path.split("/"):  # Single names are looked up in C, and paths in Python.
        found = found if found is None else found.find(tag)
    return None if found is None else found.get("val", "true")


def _count(element: Element, path: str) -> int:
    value = _setting(element, path) or ""
    return min(int(value[:4]), MOST_EMPTY_CELLS) if value.isdecimal() else 0


def _is_hidden(element: Element) -> bool:
    return element.tag == "r" and _setting(element, "rPr/vanish") in ("true", "1", "on")


def _set_mark_apart(run: Element, parts: list[str], start: int) -> None:
    is_raised = _setting(run, "rPr/vertAlign") == "superscript"
    if is_raised and (mark := _NOTE_MARK.fullmatch("".join(parts[start:]).strip())):
        parts[start:] = [f" [{mark[1]}]"]


def _field_link(instruction: str) -> str | None:
    return found[1] if (found := _LINK_FIELD.match(instruction)) else None


def _add_address(parts: list[str], start: int, link: str | None) -> None:
    if link and (address := unshown_address(link, "".join(parts[start : start + 200]))):
        parts.append(Address(address))
