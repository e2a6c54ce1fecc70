"""Where a caption's values stand: after or before it, beside it, or below it."""

import re
from collections.abc import Iterator
from typing import Protocol

from threatweave.extract.captions.words import Caption
from threatweave.extract.hits import Hit
from threatweave.extract.layout import Cell, cells_of, delimiter_of, is_rule, line_end, rows_below
from threatweave.extract.wording import any_word, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("caption_contexts")
_COLUMN_NAME = re.compile(
    r"(?:(?:[A-Za-z][a-z]*+|[A-Z]++-?[0-9]{0,3}+[Ss]?|(?:md|sha-?|ja|c|ipv)[0-9]{1,3}+s?"
    r"|[^ -~]++|[#&?.])(?![a-z0-9])[ _/()-]{0,2}+){0,6}"
)
_OPENS_LIST = re.compile(
    rf"(?i)(?:[:：]| [-–—]|{any_word(_WORDS['list_ahead'])}[^\n.。]{{0,40}}[.。]?)[*_ \r]*+\Z"
)
_SENTENCE_MARK = re.compile(r"[,，。;；?？!！]|\.(?: [a-z]|\s*\Z)|\]\(| [-–—] ")
# Blank lines, fences and rules, then a bullet or a number.
_ITEM = re.compile(
    r"(?:\n[ \t]*+(?:(?:```|~~~)\w*+|[-=.]{3,}+|\[[\w,=\" ]*+\])?[ \t\r]*+(?=\n)){0,4}+"
    r"\n[ \t>|]*+(?P<bullet>[-*+•·●▪◦–][ \t]++|[0-9]{1,3}(?:[.)] ++|、))?"
)
_LONGEST_LINE = 1000
_LONGEST_HEADING = 48
_MOST_COLUMNS = 4


class Reader(Protocol):
    """Takes one kind of value from the places that a caption speaks of."""

    def after(self, caption: Caption) -> list[Hit]:
        """From the rest of the caption's sentence."""

    def before(self, caption: Caption) -> list[Hit]:
        """From the words just before it, as in `X (mutex)`."""

    def is_headed_by(self, caption: Caption, heading: Cell) -> bool:
        """Whether the cell or line that holds the caption names this kind of value."""

    def field(self, caption: Caption, cell: Cell, *, plain: bool) -> list[Hit]:
        """From a cell or a list's item. With `plain`, an ordinary word may be the value."""


class Places:
    """Give it a text's captions in order."""

    def __init__(self, text: str) -> None:
        self._text = text
        # What was read as rows or items heads none of its own, so the time stays linear.
        self._read_to: dict[str, int] = {}
        self._last_header: dict[str, tuple[int, int]] = {}

    def read(self, caption: Caption, reader: Reader) -> list[Hit]:
        line = self._line_of(caption)
        if line and (found := self._read_table(caption, reader, line)):
            return found
        is_gloss = self._text.endswith(("(", "（"), 0, caption.start)
        if found := (is_gloss and reader.before(caption)) or reader.after(caption):
            return found
        return (line and self._read_list(caption, reader, line)) or reader.before(caption)

    def _line_of(self, caption: Caption) -> Cell | None:
        """None for a line too long to be a row or a heading."""
        text = self._text
        first = max(0, caption.start - _LONGEST_LINE)
        start = text.rfind("\n", first, caption.start) + 1
        end = text.find("\n", caption.end, caption.end + _LONGEST_LINE)
        end = len(text) if end < 0 else end
        return Cell(start, end) if end - start <= _LONGEST_LINE else None

    def _read_table(self, caption: Caption, reader: Reader, line: Cell) -> list[Hit]:
        text = self._text
        if not (delimiter := delimiter_of(text, *line)):
            return []
        cells = cells_of(text, *line, delimiter)
        column = next((i for i, cell in enumerate(cells) if caption.start < cell.end), -1)
        own = cells[column]
        if own.end - own.start > _LONGEST_HEADING or not reader.is_headed_by(caption, own):
            return []
        left = [cell for cell in cells[:column] if cell.start < cell.end][-1:]
        right = [cell for cell in cells[column + 1 :] if cell.start < cell.end]
        is_ruled = is_rule(text, line.end + 1)
        is_first = is_ruled or not self._has_row_above(line, delimiter, len(cells))
        if is_first and self._are_names(cells) and self._may_head_column(caption, line):
            found: list[Hit] = []
            for row in rows_below(text, line.end, delimiter, len(cells)):
                self._read_to[caption.kind] = row[-1].end
                # Down the first column, plain words may be the headings of further rows.
                for cell in row[column : column + 1]:
                    found += reader.field(caption, cell, plain=bool(left) or is_ruled)
            if found or is_ruled:
                return found
        beside = [(cell, False) for cell in (*right[:1], *left)]
        if len(left + right) == 1 or not (left or is_first):
            beside += [(cell, True) for cell in (right or left)[:1]]
        hits = (reader.field(caption, cell, plain=plain) for cell, plain in beside)
        return next(filter(None, hits), [])

    def _has_row_above(self, line: Cell, delimiter: re.Pattern[str], width: int) -> bool:
        above = before(self._text, line.start, _LONGEST_LINE)[:-1].rpartition("\n")[2]
        return len(cells_of(above, 0, len(above), delimiter)) == width

    def _are_names(self, cells: list[Cell]) -> bool:
        """Whether a row is of headings: they are words, and all capitalised or none."""
        names = [self._text[start:end] for start, end in cells]
        cases = {name[0].islower() for name in names if name.isascii() and name[1:].islower()}
        return len(cases) < 2 and all(map(_COLUMN_NAME.fullmatch, names))

    def _may_head_column(self, caption: Caption, line: Cell) -> bool:
        start, count = self._last_header.get(caption.kind, (-1, 0))
        if start != line.start:
            if line.start < self._read_to.get(caption.kind, 0):
                return False
            count = 0
        self._last_header[caption.kind] = line.start, count + 1
        return count < _MOST_COLUMNS

    def _read_list(self, caption: Caption, reader: Reader, line: Cell) -> list[Hit]:
        text = self._text
        if line.start < self._read_to.get(caption.kind, 0):
            return []
        is_announced = _OPENS_LIST.search(text, max(line.start, line.end - 60), line.end)
        if is_announced:
            heading = Cell(max(line.start, caption.start - 2 * _LONGEST_HEADING), line.end)
            if line.end - caption.end > 3 * _LONGEST_HEADING:
                return []
        elif line.end - line.start > _LONGEST_HEADING or _SENTENCE_MARK.search(text, *line):
            return []
        else:
            heading = line
        if not reader.is_headed_by(caption, heading):
            return []
        found: list[Hit] = []
        for item, has_bullet in self._items(line.end):
            hits = reader.field(caption, item, plain=has_bullet and bool(is_announced))
            # The list may be a table, whose first row is its own headings.
            is_header = not found and is_rule(text, item.end + 1) and "|" in text[slice(*item)]
            if not hits and not (is_header and reader.is_headed_by(caption, item)):
                break
            found += hits
            self._read_to[caption.kind] = item.end
        return found

    def _items(self, end: int) -> Iterator[tuple[Cell, bool]]:
        text = self._text
        while item := _ITEM.match(text, end):
            end = line_end(text, item.end())
            if not is_rule(text, item.end()):
                yield Cell(item.end(), end), bool(item["bullet"])
