"""A text that is written line by line, with the places of its links and asides."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from threatweave.domain.documents import ParsedText, Span
from threatweave.ingest.limits import MAX_TEXT_CHARACTERS, refuse_long_text

Cell = TypeVar("Cell")

MOST_EMPTY_CELLS = 64
"""Further to the right, an empty cell keeps no tab."""


class Address(str):
    """Where a link leads. It is written as ` <address>`, after the link's text."""


class Draft:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._has_gap = False
        self.length = 0
        self.links: list[Span] = []
        self.asides: list[Span] = []

    def add_line(self, parts: Iterable[str], *, is_aside: bool = False) -> Span:
        """A line with nothing in it is left out."""
        gap = "\n" * bool(self.length) * (1 + self._has_gap)
        start = self.length + len(gap)
        for part in filter(None, parts):
            if self.length <= start - len(gap):
                self._append(gap)
                self._has_gap = False
            if isinstance(part, Address):
                self._append(f" <{part}>" if self.length > start else f"<{part}>")
                self.links.append(Span(self.length - len(part) - 1, self.length - 1))
            else:
                self._append(part)
        line = Span(min(start, self.length), self.length)
        if is_aside and line.end > line.start:
            self.asides.append(line)
        return line

    def add_row(self, cells: Iterable[str]) -> None:
        """Empty cells keep their tabs, except at the end."""
        self.add_line(["\t".join(" ".join(cell.split()) for cell in cells).rstrip("\t")])

    def add_linked_row(self, cells: Iterable[Iterable[str]]) -> None:
        """Each cell is the parts of its text, among which may be an `Address`."""
        parts: list[str] = []
        tabs = ""
        for cell in cells:
            for is_address, group in groupby(cell, lambda part: isinstance(part, Address)):
                same = list(group)
                texts = same if is_address else [" ".join("".join(same).split())]
                if any(texts):
                    parts += (tabs or ("" if is_address or not parts else " "), *texts)
                    tabs = ""
            tabs += "\t"
        self.add_line(parts)

    def add_gap(self) -> None:
        """An empty line, which ends a table or a part."""
        self._has_gap = True

    def add_document(self, parsed: ParsedText, *, is_aside: bool = False) -> None:
        start = self.add_line([parsed.text], is_aside=is_aside).start
        asides = () if is_aside else parsed.asides
        for own, added in ((self.links, parsed.links), (self.asides, asides)):
            own += (Span(start + span.start, start + span.end) for span in added)

    def result(self, title: str | None = None) -> ParsedText:
        text = "".join(self._parts)
        return ParsedText(text, (), tuple(self.links), title, tuple(sorted(self.asides)))

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self.length += len(text)
        if self.length > MAX_TEXT_CHARACTERS:
            refuse_long_text(self.length)


def with_gaps(cells: dict[int, Cell], empty: Cell) -> Iterator[Cell]:
    """A row's cells in order. Far to the right, empty ones are left out."""
    aligned = range(min(max(cells, default=0), MOST_EMPTY_CELLS))
    return (cells.get(column, empty) for column in sorted({*aligned, *cells}))
