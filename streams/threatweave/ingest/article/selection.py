"""Which lines are the article.

Four steps take lines away: the page's head, its boxes, what lies apart from the article, and
lone buttons. In doubt a line stays, since a lost name costs more than a stray one.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from threatweave.domain.documents import Span
from threatweave.ingest.article.lines import Line

_CONTENT = frozenset({"prose", "data"})
_OPENERS = frozenset({"box", "closing", "closing_on_pages"})
_MENU_LINES = 3
_ARTICLE_BYTES = 400
"""Less prose than this, amid menus, may be an advert or a footer."""
_INTRODUCING = (":", "：")
_CUT_SHORT = ("...", "…", "…]", "...]")
_NO_LETTERS = re.compile(r"\W+")


def find_asides(lines: Sequence[Line], title: str | None) -> tuple[Span, ...]:
    """Without a title, a heading on the first line is taken for it."""
    if not lines:
        return ()
    title = title or (lines[0].words if lines[0].rank else "")
    titles = title_places(lines, title)
    for index in titles:
        lines[index].shape = "short"
    kept = [True] * len(lines)
    start = _start(lines, titles)
    kept[:start] = [line.shape == "data" and not line.words.isalpha() for line in lines[:start]]
    _drop_boxes(lines, kept, start)
    _drop_outskirts(lines, kept, start)
    for index, line in enumerate(lines):
        if line.shape == "button" and not line.rank:
            kept[index] = False
    for index in titles:
        kept[index] = kept[index] or index in (0, start)
    return tuple(_spans(lines, kept))


def _spans(lines: Sequence[Line], kept: Sequence[bool]) -> Iterator[Span]:
    for is_kept, group in groupby(range(len(lines)), kept.__getitem__):
        if not is_kept:
            run = list(group)
            yield Span(lines[run[0]].start, lines[run[-1]].end)


def _is_furniture(line: Line) -> bool:
    return line.shape not in _CONTENT and line.shape != "short"


def title_places(lines: Sequence[Line], title: str) -> list[int]:
    """The lines that state the title, which may go on with the name of the site."""
    letters = _NO_LETTERS.sub("", title.lower())
    shortest, longest = len(letters) * 0.6, len(title) + 20
    return [
        index
        for index, line in enumerate(lines)
        if shortest < len(line.words) < longest
        and (line.rank or line.shape != "link")
        and line.words[:2] in title.lower()
        and len(own := _NO_LETTERS.sub("", line.words)) > shortest
        and letters.startswith(own)
    ]


def _start(lines: Sequence[Line], titles: Sequence[int]) -> int:
    """The title below the page's menus, or 0."""
    total = sum(line.size for line in lines if line.shape == "prose")
    start = menu = paragraphs = before = 0
    places = set(titles)
    for index, line in enumerate(lines[: max(titles, default=0) + 1]):
        is_below_menu = menu >= max(_MENU_LINES, 3 * paragraphs)
        is_early = before * 2 < total or line.rank > 0
        if index in places and is_below_menu and is_early:
            start = index
            if line.rank:
                break
        if line.shape == "prose":
            paragraphs, before = paragraphs + 1, before + line.size
        menu += _is_furniture(line)
    return start


def _drop_boxes(lines: Sequence[Line], kept: list[bool], start: int) -> None:
    is_page = sum(map(_is_furniture, lines)) > 2 * _MENU_LINES
    index, prose = start, 0
    while index < len(lines):
        line, end = lines[index], index + 1
        if line.shape == "prose":
            prose += line.size
        elif line.shape == "box":
            end = _box_end(lines, index, is_after_prose=prose > 0)
            kept[index:end] = [False] * (end - index)
        elif line.shape == "closing" or (line.shape == "closing_on_pages" and is_page):
            # Above the article, "3 comments" is a part of the byline.
            if prose >= _ARTICLE_BYTES or (prose and line.rank):
                end = _section_end(lines, index)
            kept[index:end] = [False] * (end - index)
        index = end


def _ends_section(line: Line, opener: Line) -> bool:
    return line.shape == "short" and 0 < line.rank <= (opener.rank or 6)


def _section_end(lines: Sequence[Line], opener: int) -> int:
    """The next heading of the opener's rank, or the line above a list of values."""
    for index in range(opener + 1, len(lines)):
        if _ends_section(lines[index], lines[opener]):
            return index
        if [line.shape for line in lines[index : index + 3]] == ["short", "data", "data"]:
            return index
    return len(lines)


def _box_end(lines: Sequence[Line], opener: int, *, is_after_prose: bool) -> int:
    """A box holds headlines, each with at most one paragraph. Then the article may go on."""
    headlines = 0
    has_summaries = False
    for index in range(opener + 1, len(lines)):
        line = lines[index]
        if _ends_section(line, lines[opener]) or line.shape in _OPENERS:
            return index
        if line.shape == "data":
            return index - (index - 1 > opener and lines[index - 1].shape == "short")
        if line.shape != "prose" or line.ending.endswith(_CUT_SHORT):
            headlines += line.shape != "button" and len(line.words) > 20
            continue
        goes_on = index + 1 < len(lines) and lines[index + 1].shape in _CONTENT
        is_summary = has_summaries or headlines == 1 or (lines[opener].rank and not headlines)
        if goes_on or not is_summary or not is_after_prose:
            return index
        has_summaries = True
    return len(lines)


def _drop_outskirts(lines: Sequence[Line], kept: list[bool], start: int) -> None:
    """Menus and boxes cut the content into islands. Small ones at either end are no article."""
    islands = _islands(lines, kept, start)
    if not islands:
        return
    sizes = [[lines[i].size for i in island if lines[i].shape == "prose"] for island in islands]
    core = [n for n, each in enumerate(sizes) if len(each) > 1 and sum(each) >= _ARTICLE_BYTES]
    core.append(max(range(len(islands)), key=lambda number: sum(sizes[number])))
    first, last = 0 if start else min(core), max(core)
    inside = [False] * len(lines)
    for number, island in enumerate(islands):
        if first <= number <= last or any(lines[index].shape == "data" for index in island):
            low, high = _with_margins(lines, island[0], island[-1])
            inside[low:high] = [True] * (high - low)
    for index in range(start, islands[last][-1]):
        line = lines[index]
        is_heading = line.rank and line.shape == "short"
        if (index > islands[first][0] and line.shape == "short") or is_heading:
            inside[index] = True
    for index in range(start, len(lines)):
        kept[index] = kept[index] and inside[index]


def _islands(lines: Sequence[Line], kept: Sequence[bool], start: int) -> list[list[int]]:
    """The places of the prose and data, grouped between menus and boxes."""
    islands: list[list[int]] = []
    furniture = _MENU_LINES
    for index in range(start, len(lines)):
        line = lines[index]
        if not kept[index]:
            furniture += _MENU_LINES
        elif line.shape in _CONTENT:
            if furniture >= _MENU_LINES:
                islands.append([])
            islands[-1].append(index)
            furniture = 0
        else:
            furniture += _is_furniture(line)
    return islands


def _with_margins(lines: Sequence[Line], first: int, last: int) -> tuple[int, int]:
    """An island with the short lines at both ends, and the list of links that it introduces."""
    while first and lines[first - 1].shape == "short":
        first -= 1
    last += 1
    while last < len(lines) and lines[last].shape == "short":
        last += 1
    if lines[last - 1].ending.endswith(_INTRODUCING):
        while last < len(lines) and lines[last].shape == "link":
            last += 1
    return first, last
