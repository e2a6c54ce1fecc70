"""Lays words out in lines and table rows, and records what each block holds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from threatweave.domain.documents import Element, ParsedText, Span
from threatweave.ingest.limits import MAX_TEXT_CHARACTERS, refuse_long_text
from threatweave.ingest.wrapped_hashes import continues_hash, named_lengths

_MAX_ALIGNED_COLUMNS = 64
_ANCHOR_PARTS = 100
_ANCHOR_CHARACTERS = 2000
_LONGEST_DATA_CELL = 200
_HASH_PARTS = 18
_PAGE_STRUCTURE = frozenset(("table", "blockquote", "hr", "form", "h1", "h2", "h3", "article"))


class Mark(NamedTuple):
    """A place in the text."""

    part: int
    offset: int


@dataclass(slots=True)
class _Block:
    tag: str
    classes: str
    is_landmark: bool
    parent: int = -1
    index: int = -1
    start: int = 0
    end: int = 0


@dataclass(slots=True)
class _Table:
    has_headings: bool = False
    rows: int = 0
    spanned_until: dict[int, int] = field(default_factory=dict)
    """For each column, the last row that a cell above reaches into."""
    hash_lengths: dict[int, frozenset[int]] = field(default_factory=dict)
    """For each column, of the kinds of hash that were last named in it."""
    titled_lengths: frozenset[int] = frozenset()
    """Of those that its caption, or the line above it, names."""


@dataclass(slots=True)
class _Row:
    table: _Table
    cells: int = 0
    next_column: int = 0
    column: int = 0
    written_column: int = -1
    cell_start: int = 0
    hash_lengths: frozenset[int] = frozenset()
    tabs: list[int] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    """Like `tabs`, places in `Layout._parts`: the line breaks inside cells."""
    holds_page: bool = False
    holds_prose: bool = False

    @property
    def is_layout(self) -> bool:
        is_alone = self.cells == 1 and self.column == 0
        return is_alone or self.holds_page or (self.holds_prose and not self.table.has_headings)


class Layout:
    """Separators wait for the next word, so empty markup leaves no trace."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._gap = ""
        self._gap_is_block = False
        self._open: list[_Block] = []
        self._started = 0
        self._blocks: list[_Block] = []
        self._links: list[Span] = []
        self._tables = [_Table()]
        self._rows: list[_Row] = []

    @property
    def touching(self) -> str:
        """The text that the next word would be joined to, if any."""
        return self._parts[-1] if self._parts and not self._gap else ""

    @property
    def mark(self) -> Mark:
        return Mark(len(self._parts), self._length)

    @property
    def landmarks(self) -> set[int]:
        """The places in `elements` of the blocks whose role is that of an aside."""
        return {block.index for block in self._blocks if block.is_landmark}

    def text_since(self, mark: Mark) -> str:
        """Only its start: anchors can nest, and each would read all that the others hold."""
        parts = self._parts[mark.part : mark.part + _ANCHOR_PARTS]
        return "".join(part[:_ANCHOR_CHARACTERS] for part in parts)[:_ANCHOR_CHARACTERS]

    def space(self) -> None:
        self._gap = self._gap or " "

    def line_break(self) -> None:
        self._gap = "\n"

    def write(self, words: str) -> None:
        if self._rows:
            self._separate_in_row(self._rows[-1], words)
        elif self._gap and self._parts:
            self._append(self._gap)
        self._gap, self._gap_is_block = "", False
        if self._started < len(self._open):
            self._start_blocks()
        self._append(words)

    def write_link(self, address: str) -> None:
        self.space()
        self.write(f"<{address}>")
        self._links.append(Span(self._length - len(address) - 1, self._length - 1))

    def open_block(self, tag: str, classes: str, is_landmark: bool) -> None:
        self._open.append(_Block(tag, classes, is_landmark))
        self._gap, self._gap_is_block = "\n", True
        if self._rows and tag in _PAGE_STRUCTURE:
            self._rows[-1].holds_page = True
        if tag == "table":
            self._tables.append(_Table())
        elif tag == "tr":
            table = self._tables[-1]
            if not table.rows:
                table.titled_lengths = named_lengths(self._tail().rpartition("\n")[2])
            table.rows += 1
            self._rows.append(_Row(table))

    def place_cell(self, *, is_heading: bool, columns: int, rows: int) -> None:
        if not self._rows:
            return
        row = self._rows[-1]
        table = row.table
        table.has_headings |= is_heading
        while table.spanned_until.get(row.next_column, 0) >= table.rows:
            row.next_column += 1
        row.cells += 1
        row.column = row.next_column
        row.next_column += min(columns, _MAX_ALIGNED_COLUMNS)
        if rows > 1:
            for column in range(row.column, min(row.next_column, _MAX_ALIGNED_COLUMNS)):
                table.spanned_until[column] = table.rows + rows - 1

    def close_block(self) -> None:
        block = self._open.pop()
        block.end = self._length
        self._started = min(self._started, len(self._open))
        self._gap, self._gap_is_block = "\n", True
        if block.tag == "table":
            self._tables.pop()
        elif block.tag == "tr":
            self._finish_row(self._rows.pop())

    def result(self) -> ParsedText:
        elements = (Element(b.tag, b.classes, b.parent, b.start, b.end) for b in self._blocks)
        return ParsedText("".join(self._parts), tuple(elements), tuple(self._links))

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self._length += len(text)
        if self._length > MAX_TEXT_CHARACTERS:
            refuse_long_text(self._length)

    def _start_blocks(self) -> None:
        for depth in range(self._started, len(self._open)):
            block = self._open[depth]
            block.parent = self._open[depth - 1].index if depth else -1
            block.index, block.start = len(self._blocks), self._length
            self._blocks.append(block)
        self._started = len(self._open)

    def _separate_in_row(self, row: _Row, words: str) -> None:
        if len(words) < _LONGEST_DATA_CELL and (named := named_lengths(words)):
            row.hash_lengths = row.table.hash_lengths[row.column] = named
        if row.written_column != row.column:
            if row.written_column < 0 and self._parts:
                self._append("\n")
            if tabs := row.column - max(row.written_column, 0):
                row.tabs.append(len(self._parts))
                self._append("\t" * tabs)
            row.written_column, row.cell_start = row.column, self._length
        elif self._gap and not (self._gap == "\n" and self._is_in_hash(row, words)):
            if self._gap == "\n":
                row.breaks.append(len(self._parts))
                is_long = self._length - row.cell_start > _LONGEST_DATA_CELL
                row.holds_prose |= self._gap_is_block or is_long
            self._append(self._gap)

    def _is_in_hash(self, row: _Row, words: str) -> bool:
        named = row.table.hash_lengths.get(row.column) or row.hash_lengths
        return continues_hash(self._tail(), words, named or row.table.titled_lengths)

    def _tail(self) -> str:
        return "".join(part[-130:] for part in self._parts[-_HASH_PARTS:])

    def _finish_row(self, row: _Row) -> None:
        """Only now is it known whether the row is data. Swaps keep their length, so spans hold."""
        if row.is_layout:
            for place in row.tabs:
                self._parts[place] = "\n" * len(self._parts[place])
        else:
            for place in row.breaks:
                self._parts[place] = " "
