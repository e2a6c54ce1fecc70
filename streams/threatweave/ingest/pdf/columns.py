"""Puts blocks in reading order: down each column of text, and along each row of a table."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from threatweave.ingest.draft import with_gaps
from threatweave.ingest.pdf.geometry import Block, Row
from threatweave.ingest.pdf.wraps import is_prose

_DEEPEST_COLUMNS = 4
_MOST_GUTTERS = 12
_TALL_LINES = 4

_Range = tuple[float, float]


class _Placed(NamedTuple):
    top: float
    bottom: float
    left: float
    right: float
    block: Block


_Band = list[_Placed]
"""Blocks that stand side by side."""


def read_rows(blocks: Iterable[Block]) -> list[Row]:
    placed = [
        _Placed(
            block[0].baseline - 0.6 * block[0].size,
            block[-1].baseline,
            min(piece.left for piece in block),
            max(piece.right for piece in block),
            block,
        )
        for block in blocks
    ]
    return _column(sorted(placed, key=lambda each: each[:4]), 0)


def _column(blocks: Sequence[_Placed], depth: int) -> list[Row]:
    rows: list[Row] = []
    edge = max((each.right for each in blocks), default=0)
    for bands, ranges in _sections(_bands(blocks)):
        section = [each for band in bands for each in band]
        if len(ranges) == 1:
            rows += (_running_text(each, edge) for each in section)
        elif depth < _DEEPEST_COLUMNS and (sides := _text_columns(section, ranges)):
            rows += _side_by_side(sides, depth)
        else:
            rows += _table(bands, edge)
    if rows:
        rows[0].opens_column = True
    return rows


def _running_text(placed: _Placed, edge: float) -> Row:
    for piece in placed.block:
        piece.column_right = edge
    return Row([[placed.block]])


def _bands(blocks: Iterable[_Placed]) -> list[_Band]:
    bands: list[_Band] = []
    bottom = float("-inf")
    for each in blocks:
        if each.top >= bottom:
            bands.append([])
        bands[-1].append(each)
        bottom = max(bottom, each.bottom)
    return bands


def _ranges(band: _Band, earlier: Iterable[_Range] = ()) -> list[_Range]:
    """The stretches of x that hold text, with a gutter between each two."""
    merged: list[_Range] = []
    for left, right in sorted([*earlier, *((each.left, each.right) for each in band)]):
        if merged and left <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], right)
        else:
            merged.append((left, right))
    return merged


def _sections(bands: Iterable[_Band]) -> Iterator[tuple[list[_Band], list[_Range]]]:
    """Runs of bands through which a gutter stays open, and the lone bands between them."""
    section: list[_Band] = []
    ranges: list[_Range] = []
    for band in bands:
        joined = _ranges(band, ranges)
        if section and not any(ranges[0][0] < right < ranges[-1][0] for _, right in joined[:-1]):
            yield section, ranges
            section, joined = [], _ranges(band)
        section.append(band)
        ranges = joined
    if section:
        yield section, ranges


def _text_columns(section: _Band, ranges: Sequence[_Range]) -> tuple[_Band, _Band] | None:
    """The blocks on either side of the first gutter that is not a table's."""
    for _, gutter in ranges[:-1][:_MOST_GUTTERS]:
        left = [each for each in section if each.right <= gutter]
        right = [each for each in section if each.right > gutter]
        if not _are_cells(left, right):
            return left, right
    return None


def _are_cells(left: _Band, right: _Band) -> bool:
    """A table is drawn row by row, and its cells line up. Columns are drawn one after another."""
    drawn = sorted((each.block[0].order, side is left) for side in (left, right) for each in side)
    crossings = sum(a[1] != b[1] for a, b in pairwise(drawn))
    fewer, more = sorted((left, right), key=len)
    aligned = _aligned_share(fewer, more)
    if _is_running(left) and _is_running(right):
        return crossings > 2 and aligned > 0.6
    if crossings > 1:
        return crossings > 4 or aligned >= 0.5
    is_tall = any(len(each.block) >= _TALL_LINES for each in fewer)
    faces_more = len(more) > len(fewer) or any(len(each.block) >= _TALL_LINES for each in more)
    return aligned > 0.8 and not (is_tall and faces_more)


def _is_running(side: _Band) -> bool:
    pieces = [piece for each in side for piece in each.block]
    prose = sum(is_prose(piece.text) for piece in pieces)
    return prose >= _TALL_LINES and 2 * prose > len(pieces)


def _aligned_share(blocks: _Band, others: _Band) -> float:
    """How many of the blocks share their top, middle or bottom with one of the others."""
    aligned = set()
    for weight in (0, 0.5, 1):
        levels = sorted(each.top + weight * (each.bottom - each.top) for each in others)
        for index, each in enumerate(blocks):
            level, slack = each.top + weight * (each.bottom - each.top), 0.3 * each.block[0].size
            if bisect_left(levels, level - slack) < bisect_right(levels, level + slack):
                aligned.add(index)
    return len(aligned) / len(blocks)


def _side_by_side(sides: tuple[_Band, _Band], depth: int) -> Iterator[Row]:
    widths = [max(b.right for b in side) - min(b.left for b in side) for side in sides]
    for side, width in zip(sides, widths, strict=True):
        # Of three columns of text, the first is about half as wide as the other two.
        is_narrow = width < (0.4 if _is_running(side) else 0.6) * max(widths)
        is_sidebar = is_narrow and sum(len(each.block) for each in side) > 2
        for row in _column(side, depth + 1):
            row.is_sidebar |= is_sidebar
            yield row


def _table(bands: Sequence[_Band], edge: float) -> Iterator[Row]:
    for rows, columns in _grids(bands):
        lefts = [left for left, _ in columns]
        full = [band for band in rows if len(_ranges(band)) > 1]
        starts = {round(each.left) for band in full for each in band if each.left > columns[0][1]}
        for band in rows:
            # A block that stands alone is a cell only under other cells: it may be a caption.
            if len(_ranges(band)) == 1 and round(band[0].left) not in starts:
                yield from (_running_text(each, edge) for each in band)
            else:
                yield from _table_rows(band, lefts)


def _grids(bands: Iterable[_Band]) -> Iterator[tuple[list[_Band], list[_Range]]]:
    """Runs of bands with the same columns. A block across two of them ends the run."""
    grid: list[_Band] = []
    columns: list[_Range] = []
    for band in bands:
        own, joined = _ranges(band), _ranges(band, columns)
        if len(joined) < max(len(own), len(columns)) or (len(own) == 1 and len(columns) < 2):
            yield grid, columns
            grid, joined = [], own
        grid.append(band)
        columns = joined
    yield grid, columns


def _table_rows(band: _Band, lefts: Sequence[float]) -> Iterator[Row]:
    """A band is several rows where a tall cell spans them."""
    columns = [max(bisect_right(lefts, each.left) - 1, 0) for each in band]
    cells: dict[int, list[Block]] = {}
    for index, (each, column) in enumerate(zip(band, columns, strict=True)):
        following = band[index + 1 : index + 2]
        if column in cells and following and following[0].top < each.bottom:
            yield _row(cells)
            cells = {}
        cells.setdefault(column, []).append(each.block)
    yield _row(cells)


def _row(cells: dict[int, list[Block]]) -> Row:
    return Row(list(with_gaps(cells, [])), is_table=True)
