"""The post that holds a mention, and its author. A page without posts has one nameless author."""

import re
from bisect import bisect_right
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from threatweave.domain.documents import Element
from threatweave.stages.owners.places import PageMap, Place

_DIGITS = re.compile(r"\d+")
_HEADER_END = re.compile(r"[\n\t]")
_LONGEST_HEADER = 64


class Post(NamedTuple):
    start: int
    author: str


@lru_cache(maxsize=1024)
def _kind(tag: str, classes: str) -> str:
    return _DIGITS.sub("", f"{tag} {classes.partition(' ')[0]}")


def kind_of(element: Element) -> str:
    """Its tag and first class without digits, which all posts of one template share."""
    return _kind(element.tag, element.classes)


class Posts:
    def __init__(self, layout: PageMap) -> None:
        self._layout, self._patterns = layout, layout.patterns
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
        """The name in an element's short first line, if the page has more elements of its kind."""
        if index not in self._headed:
            element, text = self._layout.elements[index], self._layout.text
            limit = min(element.end - 1, element.start + _LONGEST_HEADER)
            end = self._kinds[kind_of(element)] > 1 and _HEADER_END.search(
                text, element.start, limit
            )
            header = text[element.start : end.start()] if end else ""
            self._headed[index] = (
                "" if self._patterns.prose.search(header) else self._name_in(header)
            )
        return self._headed[index]

    def _name_in(self, header: str) -> str:
        patterns = self._patterns
        rest = patterns.header_filler.sub(" ", patterns.reply_word.sub(" ", header.lower()))
        match = patterns.word.search(rest)
        return match[0] if match and match[0] not in patterns.field_names else ""

    def _text_posts(self) -> list[Post]:
        """In plain text, a post starts at a dated header, or at `name:` if a name comes twice."""
        text, turns = self._layout.text, self._layout.turns
        dated = []
        for start, _ in turns:
            line = text[start : start + _LONGEST_HEADER].partition("\n")[0]
            if self._patterns.post_mark.search(line) and not line.startswith(">"):
                lead = self._layout.around("paragraph", start)[0]
                dated.append(Post(start, self._name_in(line) or self._layout.lead(lead)))
        if len(dated) > 1:
            return dated
        names = [Post(start, self._name_in(name) or name) for start, name in turns]
        return names if len({post.author for post in names}) < len(names) else []
