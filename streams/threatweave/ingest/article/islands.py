"""Menus and boxes cut the content into islands. Small ones at either end are no article."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from threatweave.ingest.article.lines import ARTICLE_BYTES, MENU_LINES, Line

_PARAGRAPH_BYTES = 110
_BRIDGE_LINES = 10
_NAME_BYTES = 32


@dataclass(slots=True)
class _Island:
    first: int
    last: int
    paragraphs: list[int] = field(default_factory=list)
    """Their sizes."""
    has_data: bool = False


def article_lines(lines: Sequence[Line], *, starts_at_title: bool) -> list[bool]:
    """Whether each line belongs to the article."""
    islands = _islands(lines)
    if not islands:
        return [True] * len(lines)
    first, last = _core(lines, islands)
    first = 0 if starts_at_title else first
    inside = [False] * len(lines)
    for number, island in enumerate(islands):
        if first <= number <= last or island.has_data:
            low, high = _with_margins(lines, island)
            inside[low:high] = [True] * (high - low)
    for index in range(islands[last].last):
        line = lines[index]
        is_heading = line.rank > 0 and (line.shape == "short" or lines[index + 1].is_content)
        # Between paragraphs, a short link is a name, and a long one another article's headline.
        is_name = line.shape == "link" and len(line.words.encode(errors="replace")) < _NAME_BYTES
        if is_heading or (index > islands[first].first and (line.shape == "short" or is_name)):
            inside[index] = True
    return inside


def _islands(lines: Sequence[Line]) -> list[_Island]:
    islands: list[_Island] = []
    furniture = MENU_LINES
    for index, line in enumerate(lines):
        if not line.is_content:
            furniture += line.is_furniture
            continue
        if furniture >= MENU_LINES:
            islands.append(_Island(index, index))
        island, furniture = islands[-1], 0
        island.last = index
        if line.shape == "data":
            island.has_data = True
        else:
            island.paragraphs.append(line.size)
    return islands


def _core(lines: Sequence[Line], islands: Sequence[_Island]) -> tuple[int, int]:
    """The first and the last island of the article."""
    sizes = [sum(island.paragraphs) for island in islands]
    large = [
        number
        for number, island in enumerate(islands)
        if len(island.paragraphs) > 1 and sizes[number] >= ARTICLE_BYTES
    ]
    large.append(sizes.index(max(sizes)))
    first, last = min(large), max(large)
    while first and _goes_on(lines, islands[first], islands[first - 1]):
        first -= 1
    while last + 1 < len(islands) and _goes_on(lines, islands[last], islands[last + 1]):
        last += 1
    return first, last


def _goes_on(lines: Sequence[Line], inner: _Island, outer: _Island) -> bool:
    """An article goes on past a few links or an advert, but not past its share bar or tags."""
    gap = lines[min(inner.last, outer.last) + 1 : max(inner.first, outer.first)]
    return (
        max(outer.paragraphs, default=0) >= _PARAGRAPH_BYTES
        and len(gap) <= _BRIDGE_LINES
        and not any(line.shape in ("button", "closing") for line in gap)
    )


def _with_margins(lines: Sequence[Line], island: _Island) -> tuple[int, int]:
    """With the short lines at both ends, less a last heading with only links below it."""
    first, end = island.first, island.last + 1
    while first and lines[first - 1].shape == "short":
        first -= 1
    while end < len(lines) and lines[end].shape == "short":
        end += 1
    if end < len(lines) and lines[end].shape == "link" and lines[end - 1].rank:
        end -= 1
    return first, end
