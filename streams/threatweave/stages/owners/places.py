"""Where a mention stands on its page: its line, its post, its table cell, and who is speaking."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from threatweave.domain.documents import Element, ParsedText
from threatweave.domain.entities import Finding
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.stages.owners.voices import persons, speaker_turns

_CELL_BREAK = re.compile(r"[\t|]")
_NEAR = 160
_LONGEST_ROW = 2000


class Place(NamedTuple):
    breaks: tuple[int, ...]
    """How many of each kind of break come before the mention."""
    path: tuple[int, ...]
    """The elements that hold it, outermost first."""
    page_parts: tuple[bool, ...]
    """Whether it is in a footer, an aside, a quote and so on."""
    is_around_article: bool
    """In a header, a byline or a footer."""
    column: int
    cells: int
    indent: int
    quoted: bool
    speaker: str
    speaker_turn: int
    speaker_recurs: bool
    persons: tuple[bool, ...]
    line_lead: str
    paragraph_lead: str
    nearby_words: frozenset[str]
    """The words just before it that the page seldom uses: often the owner's name."""


class PageMap:
    """A page's breaks, elements and speakers, indexed once for all of its mentions."""

    def __init__(self, parsed: ParsedText, hidden_text: str, patterns: OwnerPatterns) -> None:
        self.text, self.elements, self.patterns = hidden_text, parsed.elements, patterns
        self._breaks = {
            name: [match.end() for match in pattern.finditer(hidden_text)]
            for name, pattern in patterns.breaks.items()
        }
        self._element_starts = [element.start for element in self.elements]
        self.turns = turns = speaker_turns(hidden_text, patterns)
        self._turn_starts = [start for start, _ in turns]
        self._speakers = ["", *(name for _, name in turns)]
        self._turns_taken = Counter(self._speakers)
        self.word_counts = Counter(patterns.word.findall(hidden_text.lower()))

    def lead(self, start: int) -> str:
        """The first word from `start` on. In a post or a row, that is mostly the author's name."""
        match = self.patterns.word.search(self.text, start, start + _NEAR)
        return match[0].lower() if match else ""

    def place(self, mention: Finding) -> Place:
        start = mention.start
        line_start, line_end = self.around("line", start)
        before = self.text[max(line_start, start - _LONGEST_ROW) : start]
        after = self.text[start : min(line_end, start + _LONGEST_ROW)]
        column = len(_CELL_BREAK.findall(before))
        path = self._path(start)
        markup = " ".join(f"{self.elements[i].tag} {self.elements[i].classes}" for i in path[-4:])
        turn = bisect_right(self._turn_starts, start)
        words = self.patterns.word.findall(before[-_NEAR // 2 :].lower())
        return Place(
            breaks=tuple(bisect_right(ends, start) for ends in self._breaks.values()),
            path=path,
            page_parts=tuple(bool(part.search(markup)) for part in self.patterns.page_parts),
            is_around_article=bool(self.patterns.frame.search(markup)),
            column=column,
            cells=column + len(_CELL_BREAK.findall(after)),
            indent=min(8, len(before) - len(before.lstrip(" "))),
            quoted=before.lstrip().startswith(">"),
            speaker=self._speakers[turn],
            speaker_turn=turn,
            speaker_recurs=self._turns_taken[self._speakers[turn]] > 1,
            persons=persons(
                self.text[max(0, start - 2 * _NEAR, self.around("paragraph", start)[0]) : start],
                after[mention.end - start :][: _NEAR // 2],
                self.patterns,
            ),
            line_lead=self.lead(line_start),
            paragraph_lead=self.lead(self.around("paragraph", start)[0]),
            nearby_words=frozenset(w for w in words if len(w) > 3 or not w.isascii())
            .difference(self.patterns.field_names)
            .intersection(w for w in words if self.word_counts[w] <= 4),
        )

    def around(self, kind: str, position: int) -> tuple[int, int]:
        """The line, or the stretch between two breaks of another kind, that holds a position."""
        ends = self._breaks[kind]
        index = bisect_right(ends, position)
        return ends[index - 1] if index else 0, ends[index] if index < len(ends) else len(self.text)

    def breaks_before(self, kind: str, positions: Iterable[int]) -> list[int]:
        return [bisect_right(self._breaks[kind], position) for position in positions]

    def _path(self, position: int) -> tuple[int, ...]:
        path = []
        index = bisect_right(self._element_starts, position) - 1
        while index >= 0:
            if position < self.elements[index].end:
                path.append(index)
            index = self.elements[index].parent
        return tuple(reversed(path))


def mentions_within(element: Element, starts: Sequence[int]) -> int:
    return bisect_left(starts, element.end) - bisect_left(starts, element.start)
