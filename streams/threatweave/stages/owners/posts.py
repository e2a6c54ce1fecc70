"""The post that holds a mention, and its author. A page without posts has one nameless author."""

import re
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from threatweave.domain.documents import Element
from threatweave.stages.owners.places import PageMap, Place
from threatweave.stages.owners.voices import FIELD_NAMES, NOT_A_NAME, POST_MARK, WORD

_DIGITS = re.compile(r"\d+")
_HEADER_WORDS = re.compile(
    r"\b(?:re|reply|from|quote|ago|hours?|days?|minutes?|january|february|march|april|june|july"
    r"|august|september|october|november|december)\b|小时前|分钟前|天前|回复"
)
_PROSE = re.compile(r"[.!?。！？，](?:\s|$)|[。，\ue000-\ue0ff]")
_HEADER_END = re.compile(r"[\n\t]")
_LONGEST_HEADER = 64


class Post(NamedTuple):
    start: int
    author: str


@lru_cache(maxsize=1024)
def _kind(tag: str, classes: str) -> str:
    return _DIGITS.sub("", f"{tag} {classes.partition(' ')[0]}")


def kind_of(element: Element) -> str:
    """The same for the elements that one template wrote."""
    return _kind(element.tag, element.classes)


def _name_in(header: str) -> str:
    match = WORD.search(NOT_A_NAME.sub(" ", _HEADER_WORDS.sub(" ", header.lower())))
    return match[0] if match and match[0] not in FIELD_NAMES else ""


class Posts:
    def __init__(self, layout: PageMap) -> None:
        self._layout = layout
        self._kinds = Counter(map(kind_of, layout.elements))
        self._headed: dict[int, str] = {}
        self._turns = [Post(0, ""), *self._text_posts()]

    def of(self, position: int, place: Place) -> Post:
        headed = [index for index in place.path if self._author(index)]
        if not headed:
            return self._turns[bisect_right(self._turns, position, key=lambda p: p.start) - 1]
        # A reply may stand inside the post that it answers.
        elements = self._layout.elements
        kind = kind_of(elements[headed[0]])
        index = max(index for index in headed if kind_of(elements[index]) == kind)
        return Post(elements[index].start, self._headed[index])

    def _author(self, index: int) -> str:
        """Of an element that has its like on the page, and a short first line above more."""
        if index not in self._headed:
            element, text = self._layout.elements[index], self._layout.text
            limit = min(element.end - 1, element.start + _LONGEST_HEADER)
            end = self._kinds[kind_of(element)] > 1 and _HEADER_END.search(
                text, element.start, limit
            )
            header = text[element.start : end.start()] if end else ""
            self._headed[index] = "" if _PROSE.search(header) else _name_in(header)
        return self._headed[index]

    def _text_posts(self) -> list[Post]:
        """Under headers with a time or a number; or else by `name:`, if some name comes again."""
        text, turns = self._layout.text, self._layout.turns
        dated = []
        for start, _ in turns:
            line = text[start : start + _LONGEST_HEADER].partition("\n")[0]
            if POST_MARK.search(line) and not line.startswith(">"):
                lead = self._layout.around("paragraph", start)[0]
                dated.append(Post(start, _name_in(line) or self._layout.lead(lead)))
        if len(dated) > 1:
            return dated
        names = [Post(start, _name_in(name) or name) for start, name in turns]
        return names if len({post.author for post in names}) < len(names) else []
