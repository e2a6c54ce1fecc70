"""The lines of a laid-out HTML page, with what its tags and class names say of them."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import accumulate, groupby

from threatweave.domain.documents import Element, ParsedText, Span
from threatweave.ingest.article.lines import ARTICLE_BYTES, MAX_LINES, Line, read_line
from threatweave.lexicons import lexicon

_LINE = re.compile(r"^.*\S.*$", re.M)
_RANKS = {f"h{rank}": rank for rank in range(1, 7)}
_ASIDE_TAGS = frozenset(("aside", "nav", "footer", "dialog", "menu", "option"))


def html_lines(
    parsed: ParsedText, anchors: Sequence[Span], landmarks: Collection[int]
) -> list[Line]:
    """`anchors` are the links' texts. `landmarks` index the elements whose role is an aside's."""
    if parsed.text.count("\n") > MAX_LINES:
        return []
    lines = list(_lines(parsed, anchors))
    page = _Page(lines, parsed.elements)
    outside = [*page.marked_asides(landmarks), *page.around_the_article()]
    position = 0
    for places in sorted(outside, key=lambda places: places.start):
        for index in range(max(position, places.start), places.stop):
            lines[index].shape = "aside"
        position = max(position, places.stop)
    return lines


def _lines(parsed: ParsedText, anchors: Sequence[Span]) -> Iterator[Line]:
    text, elements = parsed.text, parsed.elements
    # Both copies keep the offsets: a NUL stands for each character that is taken out.
    shown = _blanked(text, [Span(link.start - 1, link.end + 1) for link in parsed.links])
    unlinked = _blanked(shown, anchors)
    around: list[Element] = []
    following = 0
    for match in _LINE.finditer(text):
        start, end = match.span()
        while following < len(elements) and elements[following].start < end:
            if elements[following].tag in ("pre", "li", *_RANKS):
                around.append(elements[following])
            following += 1
        while around and around[-1].end <= start:
            around.pop()
        tag = around[-1].tag if around else ""
        line = read_line(
            start,
            end,
            shown[start:end].replace("\0", ""),
            unlinked[start:end].replace("\0", ""),
            rank=_RANKS.get(tag, 0),
            is_data=tag == "pre" or "\t" in match[0],
            is_item=tag == "li",
        )
        if not line.words and not line.is_content and match[0].startswith("<"):
            line.shape = "aside"  # A picture's link
        yield line


def _blanked(text: str, spans: Sequence[Span]) -> str:
    parts, position = [], 0
    for span in sorted(spans):
        start = max(span.start, position)
        parts += [text[position:start], "\0" * (span.end - start)]
        position = max(position, span.end)
    return "".join([*parts, text[position:]])


class _Page:
    def __init__(self, lines: Sequence[Line], elements: Sequence[Element]) -> None:
        self._lines, self._elements = lines, elements
        self._ends = [line.end for line in lines]
        prose = (line.size * (line.shape == "prose") for line in lines)
        self._prose_before = [0, *accumulate(prose)]
        self._data_before = [0, *accumulate(line.shape == "data" for line in lines)]
        self._links_before = [0, *accumulate(line.shape in ("link", "box") for line in lines)]
        self._article = self._find_article()

    def marked_asides(self, landmarks: Collection[int]) -> Iterator[range]:
        for index, element in enumerate(self._elements):
            is_tagged = element.tag in _ASIDE_TAGS or index in landmarks
            if is_tagged or (element.classes and _is_aside_class(element.classes)):
                places = self._places(element)
                if not (
                    self._is_wrapper(element, places, is_tagged) or self._is_note(element, places)
                ):
                    yield places

    def around_the_article(self) -> Iterator[range]:
        """All but long runs of prose and runs with values, which may be an appendix."""
        if not (article := self._article):
            return
        lines = self._lines
        headings = [index for index in range(article.start) if lines[index].rank == 1]
        has_heading = any(lines[index].rank == 1 for index in article)
        start = article.start if has_heading or not headings else headings[-1]
        for part in (range(start), range(article.stop, len(lines))):
            for _, group in groupby(part, lambda index: lines[index].is_furniture):
                run = list(group)
                places = range(run[0], run[-1] + 1)
                is_long = _count(self._prose_before, places) > 3 * ARTICLE_BYTES
                if not (is_long or _count(self._data_before, places)):
                    yield places

    def _find_article(self) -> range:
        """The smallest `article` or `main` with nearly all the prose of the largest one."""
        found = [
            self._places(element)
            for element in self._elements
            if element.tag in ("article", "main") and not _is_comment(element)
        ]
        most = max((_count(self._prose_before, places) for places in found), default=0)
        if not most or most * 2 < self._prose_before[-1]:
            return range(0)
        return min((p for p in found if _count(self._prose_before, p) >= 0.9 * most), key=len)

    def _is_wrapper(self, element: Element, places: range, is_tagged: bool) -> bool:
        """The element around the article may be named after the sidebar beside it."""
        if len(places) == len(self._lines) or (self._article and _holds(places, self._article)):
            return not (is_tagged and _count(self._prose_before, places) < self._prose_before[-1])
        prose, total = _count(self._prose_before, places), self._prose_before[-1]
        if prose * 2 <= total or is_tagged:
            return False
        is_first = not any(
            line.shape == "prose" for line in self._lines[max(places.start - 50, 0) : places.start]
        )
        is_dense = prose > ARTICLE_BYTES * (1 + _count(self._links_before, places) / 4)
        return is_first or (is_dense and not _is_comment(element))

    def _is_note(self, element: Element, places: range) -> bool:
        """The article's own list of values or boxed remark may be tagged as an aside too."""
        is_inside = _holds(self._article, places)
        data, links = _count(self._data_before, places), _count(self._links_before, places)
        if data > links and (is_inside or not self._article):
            is_site_footer = element.tag == "footer" and not is_inside
            return not (is_site_footer or element.tag == "nav" or _is_comment(element))
        is_plain = element.tag == "aside" and not _is_aside_class(element.classes)
        return is_inside and is_plain and not links

    def _places(self, element: Element) -> range:
        """The lines that end in the element. A cell within a row has none, or the whole row."""
        first, end = (
            bisect_left(self._ends, element.start + 1),
            bisect_left(self._ends, element.end + 1),
        )
        is_part_of_line = first < end and self._lines[first].start < element.start
        return range(first + is_part_of_line, end)


def _count(running_total: Sequence[int], places: range) -> int:
    return running_total[places.stop] - running_total[places.start]


def _holds(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def _is_comment(element: Element) -> bool:
    return "comment" in element.classes and _is_aside_class(element.classes)


def _is_aside_class(classes: str) -> bool:
    return _aside_class().search(classes) is not None


@cache
def _aside_class() -> re.Pattern[str]:
    lists = {name: "|".join(entries) for name, entries in lexicon("markup").items()}
    return re.compile(
        rf"(?<!\S)(?!{lists['content_class']})(?:[a-z0-9]+[_-]+){{0,3}}(?:{lists['aside_class']})(?![a-z])"
    )
