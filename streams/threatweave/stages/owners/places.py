"""Where a mention stands on its page: its line, its post, its table cell, and who is speaking."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from threatweave.domain.documents import Element, ParsedText
from threatweave.domain.entities import Finding
from threatweave.stages.owners.voices import FIELD_NAMES, WORD, persons, speaker_turns

# What a pair counts between its two mentions.
BREAKS = {
    "line": r"\n",
    "paragraph": r"\n[ \t\r]*\n",
    "rule": r"(?m)^[ \t]*(?:[-=_*~#─━═—·•] ?){3}",
    "item": r"(?m)^[ \t]*(?:[-*•●▪]\s|#?\d{1,6}[.)、楼 ]|#\d|\[\d|【|[一二三四五六七八九十]、)",
    "time": r"\d:\d\d",
    "sentence": r"[.!?]\s|[。！？]",
    "clause": r"[;；]",
    "comma": r"[,，、]",
    "bracket": r"[()（）]",
    "quote": r"[\"“”「」«»]",
    "word": r"[^\W\d_\u4e00-\u9fff]+|[\u4e00-\u9fff]{1,2}",
}
ROLES = (
    r"foot|copyright",
    r"aside|side|nav|menu|banner|notice|header|\bads?\b|sponsor",
    r"quote|cite|forward",
    r"sig",
    r"author|byline|profile|user",
    r"\btd\b|\bth\b",
    r"\bli\b|\bdd\b",
)
_AROUND_ARTICLE = re.compile(r"\b(?:footer|header|nav|byline|author)\b")
_CELL_BREAK = re.compile(r"[\t|]")
_NEAR = 160
_LONGEST_ROW = 2000


class Place(NamedTuple):
    breaks: tuple[int, ...]
    """How many of each kind of break come before the mention."""
    path: tuple[int, ...]
    """The elements that hold it, outermost first."""
    roles: tuple[bool, ...]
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
    def __init__(self, parsed: ParsedText, hidden_text: str) -> None:
        self.text, self.elements = hidden_text, parsed.elements
        self._breaks = {
            name: [match.end() for match in re.finditer(pattern, hidden_text)]
            for name, pattern in BREAKS.items()
        }
        self._element_starts = [element.start for element in self.elements]
        self.turns = turns = speaker_turns(hidden_text)
        self._turn_starts = [start for start, _ in turns]
        self._speakers = ["", *(name for _, name in turns)]
        self._turns_taken = Counter(self._speakers)
        self._word_counts = Counter(WORD.findall(hidden_text.lower()))

    def lead(self, start: int) -> str:
        """The first word from here: of a post or a row, mostly its author."""
        match = WORD.search(self.text, start, start + _NEAR)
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
        words = WORD.findall(before[-_NEAR // 2 :].lower())
        return Place(
            breaks=tuple(bisect_right(ends, start) for ends in self._breaks.values()),
            path=path,
            roles=tuple(bool(re.search(role, markup)) for role in ROLES),
            is_around_article=bool(_AROUND_ARTICLE.search(markup)),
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
            ),
            line_lead=self.lead(line_start),
            paragraph_lead=self.lead(self.around("paragraph", start)[0]),
            nearby_words=frozenset(w for w in words if len(w) > 3 or not w.isascii())
            .difference(FIELD_NAMES)
            .intersection(w for w in words if self._word_counts[w] <= 4),
        )

    def around(self, kind: str, position: int) -> tuple[int, int]:
        ends = self._breaks[kind]
        index = bisect_right(ends, position)
        return ends[index - 1] if index else 0, ends[index] if index < len(ends) else len(self.text)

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
