"""Stacks the pieces of lines into blocks: paragraphs, lists and the text of cells."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter

from threatweave.ingest.pdf.geometry import Block, Borders, Line, LinePiece
from threatweave.ingest.pdf.values import are_halves, broken_values, starts_with_value
from threatweave.ingest.pdf.wraps import continues_phrase, is_prose

_WIDEST_PITCH = 2.5
_WIDEST_PITCH_IN_CELL = 1.7
_LINES_BACK = 8
_LONGEST_CELL = 4
_MOST_CELL_LINES = 64


def read_blocks(lines: Sequence[Line], borders: Borders) -> list[Block]:
    stacks = [part for stack in _stacks(lines, borders) for part in _paragraphs(stack)]
    new_rows = _new_rows(stacks, lines)
    blocks: list[Block] = []
    for stack in stacks:
        for piece in stack:
            if piece is stack[0] or piece in new_rows:
                blocks.append([])
            blocks[-1].append(piece)
    return blocks


def is_same_size(first: LinePiece, second: LinePiece) -> bool:
    return abs(first.size - second.size) < 0.13 * max(first.size, second.size)


def continues_row(pairs: Sequence[tuple[LinePiece, LinePiece]], *, has_fewer_cells: bool) -> bool:
    """Whether the lower pieces go on with the cells above them, where no value is broken."""
    if any(starts_with_value(b.text) and not are_halves(a.text, b.text) for a, b in pairs):
        return False
    return has_fewer_cells or any(continues_phrase(a.text, b.text) for a, b in pairs)


def _stacks(lines: Sequence[Line], borders: Borders) -> list[Block]:
    stacks: list[Block] = []
    ending_in: dict[LinePiece, Block] = {}
    for index, line in enumerate(lines):
        for piece in line:
            upper = _piece_above(piece, line, lines[max(index - _LINES_BACK, 0) : index])
            if upper in ending_in and not borders.part_lines(upper, piece):
                stack = ending_in.pop(upper)
            else:
                stacks.append(stack := [])
            stack.append(piece)
            ending_in[piece] = stack
    return stacks


def _piece_above(piece: LinePiece, line: Line, earlier: Sequence[Line]) -> LinePiece | None:
    """The one piece that stands over this one, and over no other."""
    for upper_line in reversed(earlier):
        if over := _overlapping(upper_line, piece):
            upper = over[0]
            is_near = 0.5 < (piece.baseline - upper.baseline) / piece.size < _WIDEST_PITCH
            is_alone = len(over) == 1 and len(_overlapping(line, upper)) == 1
            return upper if is_near and is_alone and is_same_size(upper, piece) else None
    return None


def _overlapping(line: Line, piece: LinePiece) -> Line:
    low = bisect_right(line, piece.left, key=attrgetter("right"))
    return line[low : bisect_left(line, piece.right, key=attrgetter("left"))]


def _paragraphs(stack: Block) -> Iterator[Block]:
    """Cuts where two lines lie further apart than their neighbours."""
    pitches = [b.baseline - a.baseline for a, b in pairwise(stack)]
    start = 0
    for index, pitch in enumerate(pitches):
        if pitch > 1.2 * min(pitches[max(index - 2, 0) : index + 3]) + 0.5:
            yield stack[start : index + 1]
            start = index + 1
    yield stack[start:]


def _new_rows(stacks: Sequence[Block], lines: Sequence[Line]) -> set[LinePiece]:
    """The pieces that start a table's next row, though they stand right under another.

    Most producers draw a cell's lines in turn. Where a table is drawn line by line instead, only
    the text can tell a wrapped cell from two rows.
    """
    line_of = {piece: index for index, line in enumerate(lines) for piece in line}
    drawn = [line_of[piece] for piece in sorted(line_of, key=attrgetter("order"))]
    cell_count = {piece: len(line) for line in lines for piece in line}
    starts: set[LinePiece] = set()
    doubtful: defaultdict[int, list[tuple[LinePiece, LinePiece]]] = defaultdict(list)
    broken: set[LinePiece] = set()
    for stack in stacks:
        has_doubts = False
        for upper, lower in pairwise(stack):
            if lower.order == upper.order + 1:
                continue
            between = drawn[upper.order + 1 : min(lower.order, upper.order + _MOST_CELL_LINES)]
            if set(between) - {line_of[upper], line_of[lower]}:
                starts.add(lower)
            else:
                doubtful[line_of[lower]].append((upper, lower))
                has_doubts = True
        if has_doubts:
            is_uneven = len({cell_count[piece] for piece in stack}) > 1
            is_cell = is_uneven or len(stack) <= _LONGEST_CELL
            seams = broken_values(stack, is_cell=is_cell, joins_halves=False)
            broken.update(stack[seam] for seam in seams)
    for pairs in doubtful.values():
        has_fewer_cells = cell_count[pairs[0][1]] < cell_count[pairs[0][0]]
        is_close = all(b.baseline - a.baseline < _WIDEST_PITCH_IN_CELL * b.size for a, b in pairs)
        if not (
            any(lower in broken for _, lower in pairs)
            or (is_close and continues_row(pairs, has_fewer_cells=has_fewer_cells))
            or all(is_prose(upper.text) for upper, _ in pairs)
        ):
            starts.update(lower for _, lower in pairs)
    return starts | set(_after_short_lines(stacks, cell_count, starts))


def _after_short_lines(
    stacks: Sequence[Block], cell_count: dict[LinePiece, int], starts: set[LinePiece]
) -> Iterator[LinePiece]:
    """A row that was drawn line by line may end in a line that holds only its first cell."""
    for stack in stacks:
        is_by_line = False
        for upper, lower in pairwise(stack):
            if lower.order != upper.order + 1:
                is_by_line = lower not in starts and cell_count[upper] > 1
            elif is_by_line and cell_count[lower] > cell_count[upper]:
                is_by_line = False
                yield lower
