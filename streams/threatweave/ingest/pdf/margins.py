"""Running headers, footers and page numbers, which would otherwise cut into the text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from threatweave.ingest.pdf.geometry import Line, Page

_OUTER_LINES = 5
_MARGIN = 0.09
"""Of the page's height, at either end. Running lines further in must be on most pages."""
_EDGE = 0.06
"""Hardly any running text lies this far out."""
_OUTER_PART = 0.2
# A number that stands alone, so that the addresses of a list never pass for one line.
_NUMBER = re.compile(r"(?<![0-9A-Za-z.\]])\d{1,4}(?![0-9A-Za-z]|\[?\.\]?\d)")
_PAGE_NUMBER = re.compile(r"[\W_]*(?:\d{1,4}(?: ?/ ?\d{1,4})?|[ivx]{1,5})[\W_]*")

_Key = tuple[int, str]
_Places = defaultdict[_Key, set[int]]
"""The pages that have a text at a height."""


def take_margins(pages: Sequence[Page], body_size: float) -> list[Line]:
    """Takes the running lines off the pages, and gives one copy of each."""
    places: _Places = defaultdict(set)
    for number, page in enumerate(pages):
        for line in (*_outer(page, 1), *_outer(page, -1), *page.turned):
            for height, text in _keys(line, number):
                for step in (-1, 0, 1):
                    places[height + step, text].add(number)
    copies: dict[str, Line] = {}
    for number, page in enumerate(pages):
        taken = [line for line in page.turned if len(_pages_with(line, number, places)) > 1]
        repeated = []
        for side in (1, -1):
            for line in _running(page, number, side, places, len(pages), body_size):
                if side < 0 or _is_header(page, line, body_size):
                    taken.append(line)
                elif number - 1 in _pages_with(line, number, places):
                    repeated.append(line)  # A title, which stays where it first stands.
        for line in taken:
            if not _PAGE_NUMBER.fullmatch(text := _text(line)):
                copies.setdefault(_NUMBER.sub("#", text), line)
        gone = set(map(id, (*taken, *repeated)))
        page.lines = [line for line in page.lines if id(line) not in gone]
        page.turned = [line for line in page.turned if id(line) not in gone]
    return list(copies.values())


def _running(
    page: Page, number: int, side: int, places: _Places, page_count: int, body_size: float
) -> list[Line]:
    """The lines at one end of a page that other pages have too, as far as a gap before the text."""
    lines = []
    for line in _outer(page, side):
        count = len(_pages_with(line, number, places))
        is_in_margin = _depth(page, line) < _MARGIN
        if not (
            (count > 1 and (is_in_margin or 2 * count >= page_count))
            or (is_in_margin and _PAGE_NUMBER.fullmatch(_text(line)))
            or _is_lone(page, number, side, line, body_size)
        ):
            break
        lines.append(line)
    while lines and _clearance(page, lines[-1], side) < (
        1.3 if _is_small(lines[-1], body_size) else 1.8
    ):
        lines.pop()
    return lines


def _outer(page: Page, side: int) -> list[Line]:
    """From the top (1) or the bottom (-1) inwards."""
    middle = (page.box.top + page.box.bottom) / 2
    return [
        line
        for line in page.lines[::side][:_OUTER_LINES]
        if _depth(page, line) < _OUTER_PART and (middle - line[0].baseline) * side > 0
    ]


def _depth(page: Page, line: Line) -> float:
    _, top, _, bottom = page.box
    return min(line[0].baseline - top, bottom - line[0].baseline) / max(bottom - top, 1)


def _text(line: Line) -> str:
    return " ".join(piece.text or piece.words[0].link or "" for piece in line)


def _keys(line: Line, number: int) -> Iterator[_Key]:
    """The line as it is, and with each of its numbers taken for the page's.

    The words are sorted, since facing pages mirror their headers.
    """
    height, text = round(line[0].baseline / 2), _text(line)[:300]
    counted = (
        f"{text[: found.start()]}#{int(found[0]) - number}{text[found.end() :]}"
        for found in _NUMBER.finditer(text)
    )
    for variant in (text, *counted):
        yield height, " ".join(sorted(variant.split()))


def _pages_with(line: Line, number: int, places: _Places) -> set[int]:
    return max((places.get(key, set()) for key in _keys(line, number)), key=len)


def _is_small(line: Line, body_size: float) -> bool:
    return all(piece.size < 0.95 * body_size for piece in line)


def _is_header(page: Page, line: Line, body_size: float) -> bool:
    """Where the margin is narrow, a heading may lie in it."""
    is_apart = _is_small(line, body_size) or _clearance(page, line, 1) > 2.4
    is_plain = all(piece.size < 1.05 * body_size for piece in line)
    return _depth(page, line) < (_MARGIN if is_apart else _EDGE if is_plain else 0)


def _is_lone(page: Page, number: int, side: int, line: Line, body_size: float) -> bool:
    """A footer that no other page has, or such a header after the first page."""
    is_outermost = line is page.lines[0 if side > 0 else -1] and (side < 0 or number > 0)
    if not is_outermost or _depth(page, line) > _EDGE or _clearance(page, line, side) < 2.5:
        return False
    if line[0].text[:1].isdigit() or line[0].words[0].is_note_mark:  # A footnote.
        return False
    return _is_small(line, body_size) or str(number + 1) in _NUMBER.findall(_text(line))


def _clearance(page: Page, line: Line, side: int) -> float:
    """The ems to the next line further in."""
    distances = ((other[0].baseline - line[0].baseline) * side for other in page.lines[::side])
    ems = (distance / line[0].size for distance in distances)
    return next((distance for distance in ems if distance > 1), float("inf"))
