"""The rows of a whole document, with what a page or a column cut in two put together again."""

from collections.abc import Iterable, Sequence

from threatweave.ingest.pdf.blocks import continues_row, is_same_size, read_blocks
from threatweave.ingest.pdf.columns import read_rows
from threatweave.ingest.pdf.geometry import LinePiece, Page, Row
from threatweave.ingest.pdf.values import broken_values

_MOST_FOOTNOTES = 40
_NEARBY_LINES = 8


def read_flow(pages: Iterable[Page], body_size: float) -> list[Row]:
    rows: list[Row] = []
    table_headings: set[str] = set()
    for page in pages:
        opens_column = False
        for row in read_rows(read_blocks(page.lines, page.borders)):
            opens_column |= row.opens_column
            if row.is_sidebar or not _text(row):
                rows.append(row)
                continue
            earlier = _last_of_column(rows, row, body_size) if opens_column else None
            if earlier and earlier.is_table and _text(row) in table_headings:
                continue
            if not (earlier and _join(earlier, row)):
                if row.is_table and not (rows and rows[-1].is_table):
                    table_headings.add(_text(row))
                rows.append(row)
            opens_column = False
        rows += (Row([[[piece]]], is_sidebar=True) for line in page.turned for piece in line)
    return rows


def _text(row: Row) -> str:
    return "".join(piece.text for block in row.blocks for piece in block)


def _last_of_column(rows: Sequence[Row], following: Row, body_size: float) -> Row | None:
    """Looks back past sidebars and footnotes. A heading goes on from nothing."""
    size = following.blocks[0][0].size
    if size > 1.15 * body_size and not following.is_table:
        return None
    for row in reversed(rows[-_MOST_FOOTNOTES:]):
        first = row.blocks[0][0]
        is_footnote = not row.is_table and (
            first.size < 0.9 * min(size, body_size) or first.words[0].is_note_mark
        )
        if _text(row) and not (row.is_sidebar or is_footnote):
            return row
    return None


def _join(earlier: Row, row: Row) -> bool:
    if earlier.is_table or row.is_table:
        return _join_cells(earlier, row)
    block = earlier.blocks[0]
    if not is_same_size(block[-1], row.blocks[0][0]):
        return False
    # Whether the text goes on here is decided later, as at any other line end.
    block.extend(row.blocks[0])
    return True


def _join_cells(upper: Row, lower: Row) -> bool:
    """Joins the two parts of a row that runs over the end of a page.

    Either part may lack cells, since a short cell may stand in the middle of its row's height.
    """
    tops, bottoms = (list(filter(None, row.cells)) for row in (upper, lower))
    pairs = [(a, b) for a in tops for b in bottoms if _is_over(a[-1][-1], b[0][0])]
    if len(pairs) != min(len(tops), len(bottoms)):
        return False
    ends = [(above[-1][-_NEARBY_LINES:], below[0][:_NEARBY_LINES]) for above, below in pairs]
    is_broken = any(
        len(a) in broken_values(a + b, is_cell=True, joins_halves=False) for a, b in ends
    )
    is_part = lower.is_table and (len(bottoms) < len(tops) or len(tops) == 1 < len(bottoms))
    seams = [(a[-1], b[0]) for a, b in ends]
    if not (is_broken or (upper.is_table and continues_row(seams, has_fewer_cells=is_part))):
        return False
    for above, below in pairs:
        above[-1].extend(below[0])
        above[:] = below[:] = [*above, *below[1:]]
    if len(bottoms) > len(tops):
        upper.cells, upper.is_table = lower.cells, True
    return True


def _is_over(upper: LinePiece, lower: LinePiece) -> bool:
    return upper.left < lower.right and lower.left < upper.right and is_same_size(upper, lower)
