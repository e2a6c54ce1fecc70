"""What stands on a page, and where.

Places are in points, in the direction of the page's text: x grows along a line, and y from each
line to the next. Distances that the layout compares are in ems, multiples of the font's size.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


@dataclass(slots=True)
class Word:
    """Glyphs that follow each other without a gap, in one size."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int
    """Its turn in the drawing of the page."""
    follows_space: bool = False
    """A space was drawn before it, where some producers only leave a gap."""
    follows_gap: bool = False
    """The word that was drawn before it ended at a space or a gap, not at a change of size."""
    link: str | None = None
    is_note_mark: bool = False


@dataclass(slots=True, eq=False)
class LinePiece:
    """The words of one line that lie in one column or cell."""

    words: list[Word]
    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int
    column_right: float = 0
    """How far the text of its column reaches, once the columns are known."""


Line = list[LinePiece]
"""From left to right, on one baseline."""
Block = list[LinePiece]
"""From top to bottom: a paragraph, a list or the text of a cell."""


@dataclass(slots=True)
class Row:
    """One block of running text, or one row of a table. A cell may hold several blocks."""

    cells: list[list[Block]]
    is_table: bool = False
    opens_column: bool = False
    """It is the first of a page or a column, so it may go on from an earlier row."""
    is_sidebar: bool = False

    @property
    def blocks(self) -> list[Block]:
        return [block for cell in self.cells for block in cell]


class Borders:
    """The straight lines that are drawn on a page."""

    def __init__(self, boxes: Iterable[Box] = ()) -> None:
        self._upright: list[tuple[float, float, float]] = []
        self._level: list[tuple[float, float, float]] = []
        for left, top, right, bottom in boxes:
            if bottom - top > right - left:
                self._upright.append(((left + right) / 2, top, bottom))
            else:
                self._level.append(((top + bottom) / 2, left, right))
        self._upright.sort()
        self._level.sort()

    def part_words(self, first: Word, second: Word) -> bool:
        """A frame around a word of code is too low to count."""
        return bool(self._upright) and any(
            top < first.baseline < bottom and bottom - top > 1.7 * first.size
            for _, top, bottom in _between(self._upright, first.right - 0.5, second.left + 0.5)
        )

    def part_lines(self, upper: LinePiece, lower: LinePiece) -> bool:
        """An underline starts where its text does, and a cell's border before that."""
        return any(
            left < min(upper.left, lower.left) - 0.5 and right > upper.right
            for _, left, right in _between(self._level, upper.baseline, lower.baseline)
        )


def _between(
    borders: list[tuple[float, float, float]], low: float, high: float
) -> list[tuple[float, float, float]]:
    return borders[bisect_left(borders, (low,)) : bisect_left(borders, (high,))]


@dataclass(slots=True)
class Page:
    box: Box
    lines: list[Line]
    borders: Borders
    turned: list[Line] = field(default_factory=list)
    """Text that runs another way than the rest, such as a watermark or a label on its side."""


def usual_size(pages: Iterable[Page]) -> float:
    """The size of the running text."""
    sizes: Counter[float] = Counter()
    for piece in (piece for page in pages for line in page.lines for piece in line):
        sizes[round(piece.size, 1)] += len(piece.text)
    return max(sizes, key=sizes.__getitem__, default=0)
