"""Which lines are the article.

Four steps take lines away: the page's head, its boxes, what lies apart from the article, and
lone buttons. In doubt a line stays, since a lost name costs more than a stray one.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from threatweave.domain.documents import Span
from threatweave.ingest.article.boxes import find_boxes
from threatweave.ingest.article.islands import article_lines
from threatweave.ingest.article.lines import MENU_LINES, Line

_NO_LETTERS = re.compile(r"\W+")


def find_asides(lines: Sequence[Line], title: str | None) -> tuple[Span, ...]:
    """Changes the lines' shapes. Without a title, a heading on the first line is taken for it."""
    if not lines:
        return ()
    titles = title_places(lines, title or (lines[0].words if lines[0].rank else ""))
    for index in titles:
        if lines[index].shape != "aside":
            lines[index].shape = "short"
    _read_in_context(lines)
    start = _start(lines, titles)
    body = lines[start:]
    for box in list(find_boxes(body)):
        for index in box[body[box.start].shape == "closing" :]:
            body[index].shape = "aside"
    inside = article_lines(body, starts_at_title=start > 0)
    kept = [line.shape == "data" for line in lines[:start]] + [
        is_inside and (line.shape not in ("aside", "button", "closing"))
        for line, is_inside in zip(body, inside, strict=True)
    ]
    for index in {0, start}.intersection(titles):
        kept[index] = True
    return tuple(_spans(lines, kept))


def title_places(lines: Sequence[Line], title: str) -> list[int]:
    """The lines that state the title, which may go on with the name of the site."""
    lowered = title.lower()
    letters = _NO_LETTERS.sub("", lowered)
    shortest, longest = len(letters) * 0.6, len(title) + 20
    return [
        index
        for index, line in enumerate(lines)
        if shortest < len(line.words) < longest
        and (line.rank or line.shape != "link")
        and line.words[:2] in lowered
        and len(own := _NO_LETTERS.sub("", line.words)) > shortest
        and letters.startswith(own)
    ]


def _read_in_context(lines: Sequence[Line]) -> None:
    """Settles the shapes that mean one thing on a web page and another in a report."""
    is_page = sum(line.shape in ("link", "aside", "button") for line in lines) > 2 * MENU_LINES
    last_content = max((line.start for line in lines if line.is_content), default=len(lines))
    for line in lines:
        if line.shape == "closing_on_pages":
            line.shape = "closing" if is_page else "short"
        elif line.shape == "label":
            line.shape = "button" if is_page or line.start > last_content else "short"
    is_listed = False
    for above, line in pairwise(lines):
        introduces = above.shape in ("prose", "short") and above.ending.endswith((":", "："))
        is_listed = introduces or (is_listed and line.is_item and above.is_item)
        is_wrapped = line.start == above.end + 1 and above.ending.endswith(",")
        is_in_sentence = is_listed or is_wrapped or line.ending.endswith(",")
        is_item = is_listed and line.is_item
        if (line.shape == "link" and is_in_sentence) or (line.shape == "button" and is_item):
            line.shape = "short"
        elif line.is_content and above.shape == "button" and above.rank:
            above.shape = "short"


def _start(lines: Sequence[Line], titles: Sequence[int]) -> int:
    """The place of the title below the page's menus, or 0."""
    total = sum(line.size for line in lines if line.shape == "prose")
    start = menu = paragraphs = before = 0
    places = set(titles)
    for index, line in enumerate(lines[: max(titles, default=0) + 1]):
        is_below_menu = menu >= max(MENU_LINES, 3 * paragraphs)
        is_early = before * 2 < total or (line.rank == 1 and before < total)
        if index in places and is_below_menu and is_early and line.shape != "aside":
            start = index
            if line.rank:
                break
        if line.shape == "prose":
            paragraphs, before = paragraphs + 1, before + line.size
        menu += line.is_furniture
    return start


def _spans(lines: Sequence[Line], kept: Sequence[bool]) -> Iterator[Span]:
    for is_kept, group in groupby(range(len(lines)), kept.__getitem__):
        if not is_kept:
            run = list(group)
            yield Span(lines[run[0]].start, lines[run[-1]].end)
