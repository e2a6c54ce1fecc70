"""Reads the cells under a table's column heading, or beside its row heading."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from threatweave.extract.cues.values import Claims
from threatweave.extract.cues.words import PlatformWord
from threatweave.extract.layout import Cell, cells_of, delimiter_of, line_end, rows_below

_VALUE_LIKE = re.compile(r"@|[0-9]{5}|[A-Za-z]_?[0-9]{2}|_[0-9]")
_AFTER_VALUE = re.compile(r"\Z| ?[(（<,/]")
_LONGEST_HEADING = 24


def _headings(
    text: str, cells: Sequence[Cell], cues: Sequence[PlatformWord]
) -> dict[int, PlatformWord]:
    """The cues that fill a cell, by column."""
    headings: dict[int, PlatformWord] = {}
    column = 0
    for cue in cues:
        while column < len(cells) - 1 and cells[column].end <= cue.start:
            column += 1
        start, end = cells[column]
        if end - start <= _LONGEST_HEADING and not _VALUE_LIKE.search(text, start, end):
            headings.setdefault(column, cue)
    return headings


def _lines(
    cues: Sequence[PlatformWord], text: str
) -> Iterator[tuple[int, int, Sequence[PlatformWord]]]:
    """The start, end and cues of each line that has any."""
    first = end = 0
    while first < len(cues):
        start = text.rfind("\n", end, cues[first].start) + 1
        end = line_end(text, cues[first].start)
        last = bisect_left(cues, end, first + 1, key=attrgetter("start"))
        yield start, end, cues[first:last]
        first = last


class Tables:
    """Claims the cells that a text's cues are headings of."""

    def __init__(self, claims: Claims, cues: Sequence[PlatformWord]) -> None:
        self._claims, self._text, self._cues = claims, claims.text, cues
        self._cue_starts = {cue.start for cue in cues}
        # A line that was read as a row heads no columns, so no row is read twice.
        self._rows_end = 0

    def read(self) -> None:
        text = self._text
        for start, end, cues in _lines(self._cues, text):
            delimiter = delimiter_of(text, start, end)
            if not delimiter:
                continue
            cells = cells_of(text, start, end, delimiter)
            if not (headings := _headings(text, cells, cues)):
                continue
            is_header = start >= self._rows_end and not _VALUE_LIKE.search(text, start, end)
            rows = rows_below(text, end, delimiter, len(cells))
            if not (is_header and self._read_columns(headings, rows)):
                self._read_row(headings, cells)

    def _read_columns(self, headings: dict[int, PlatformWord], rows: Iterator[list[Cell]]) -> bool:
        """Claims the cells under the headings, down to the next row of headings."""
        found = False
        for row in rows:
            cells = [(headings[index], cell) for index, cell in enumerate(row) if index in headings]
            if any(self._is_heading(cell) for _, cell in cells):
                break
            self._rows_end = row[-1].end
            first = next((cell for cell in row if cell.start < cell.end), None)
            for cue, cell in cells:
                # A plain word in the first column may be the next row's heading.
                found |= self._claim(cue, cell, plain=cell != first or found or len(headings) > 1)
        return found

    def _read_row(self, headings: dict[int, PlatformWord], cells: Sequence[Cell]) -> None:
        """Claims all that follows a row's heading, or the cell next to a cue in a later column."""
        row = [(headings.get(i), cell) for i, cell in enumerate(cells) if cell.start < cell.end]
        for index, (cue, _) in enumerate(row):
            if not cue:
                continue
            found = False
            for heading, cell in row[index + 1 : index + 2] if index else row[1:]:
                if heading:
                    break
                plain = (len(row) == 2 or found) and self._text[cell.start].islower()
                found |= self._claim(cue, cell, plain=plain)
            # A word before the cue is as likely the owner's name, so only a marked value counts.
            first = row[0][1]
            if index == 1 and not found and "@" in self._text[first.start : first.end]:
                self._claim(cue, first, plain=False)

    def _is_heading(self, cell: Cell) -> bool:
        return cell.start in self._cue_starts and not _VALUE_LIKE.search(self._text, *cell)

    def _claim(self, cue: PlatformWord, cell: Cell, *, plain: bool) -> bool:
        if cell.start == cell.end:
            return False
        hit = self._claims.read(cue.type, cell.start, plain=plain and not cue.is_slang)
        if not hit or not _AFTER_VALUE.match(self._text, hit.end, cell.end):
            return False
        self._claims.add(hit)
        return True
