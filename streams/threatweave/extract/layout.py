"""Lines, and the cells of tables from HTML, Markdown, CSV or aligned text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from threatweave.extract.wording import before

# Aligned columns come last: two spaces also occur inside the cells of other tables.
_TAB, _BAR = re.compile(r"\t"), re.compile("[|｜│]")
_DELIMITERS = {
    "\t": _TAB,
    **dict.fromkeys("|｜│", _BAR),
    ";": re.compile(";"),
    ",": re.compile(",(?! )"),
    "  ": re.compile("  +"),
}
_QUOTED_CELL = re.compile(r' ?"[^"\n]{0,1000}+"')
_PADDING = " \r\"'`*"
_RULE = re.compile(r"[=+|:│─┼ \t]*+-[-=+|:│─┼ \t\r]*+")
# Markdown asks for only one dash a column. The match ends where the last rule starts.
_UP_TO_RULE = re.compile(r"(?s).*\n(?=[|: \t]*+-[-|:+ \t\r]*+\n)")
_TABLE_REACH = 20_000


class Cell(NamedTuple):
    """Without its padding and quotes."""

    start: int
    end: int


def line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def is_rule(text: str, start: int) -> bool:
    """Whether a line is only drawn, as the one under a table's headings is."""
    return _RULE.fullmatch(text, start, line_end(text, start)) is not None


def delimiter_of(text: str, start: int, end: int) -> re.Pattern[str] | None:
    line = text[start:end]
    for mark, delimiter in _DELIMITERS.items():
        if mark in line and delimiter.search(line):
            return delimiter
    return None


def cells_of(text: str, start: int, end: int, delimiter: re.Pattern[str]) -> list[Cell]:
    cells = []
    while True:
        quoted = _QUOTED_CELL.match(text, start, end)
        gap = delimiter.search(text, quoted.end() if quoted else start, end)
        stop = gap.start() if gap else end
        content = text[start:stop].lstrip(_PADDING)
        first = stop - len(content)
        cells.append(Cell(first, first + len(content.rstrip(_PADDING))))
        if not gap:
            return cells
        start = gap.end()


def rows_below(text: str, end: int, delimiter: re.Pattern[str], width: int) -> Iterator[list[Cell]]:
    """The rows under the line that ends at `end`, for as long as the table goes on."""
    while end < len(text):
        start, end = end + 1, line_end(text, end + 1)
        if is_rule(text, start):
            continue
        row = cells_of(text, start, end, delimiter)
        # Only with tabs is a row of another length still a row.
        if len(row) != width and (delimiter is not _TAB or len(row) == 1):
            return
        yield row


def column_heading(text: str, position: int) -> str:
    """For a place in a Markdown table; empty anywhere else."""
    row = before(text, position, 1000).rpartition("\n")[2]
    if "|" not in row:
        return ""
    above = before(text, position - len(row), _TABLE_REACH)
    head = _UP_TO_RULE.match(above)
    if not head or "\n\n" in above[head.end() :]:
        return ""
    headings = head[0][:-1].rpartition("\n")[2].split("|")
    return headings[row.count("|")] if row.count("|") < len(headings) else ""
