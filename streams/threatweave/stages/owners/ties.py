"""What ties two mentions across a list: the names beside them, and their places in the list."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from threatweave.domain.entities import Finding
from threatweave.domain.readings import Floats, Ints
from threatweave.stages.owners.likeness import handle_letters, mail_host_letters, overlap, trigrams
from threatweave.stages.owners.places import PageMap

_MARKDOWN_HEADING = re.compile(r"(?m)^(?:#{1,6} |\*\*[^\n*]{1,60}\*\*\W{0,2}$)")
_NAME_BEFORE, _NAME_AFTER = 100, 40
# A word beside more mentions than this is a caption.
_MOST_PER_NAME = 4


def _names(layout: PageMap, start: int, end: int) -> set[str]:
    words = layout.patterns.word.findall(layout.text, start, end)
    return {word.lower() for word in words if not word.islower()} - layout.patterns.field_names


def _without_captions(names: Sequence[set[str]]) -> list[set[str]]:
    counts = Counter(name for each in names for name in each)
    return [{name for name in each if counts[name] <= _MOST_PER_NAME} for each in names]


class Ties:
    """A pair is also weighed against its rivals among the `candidates`."""

    def __init__(self, layout: PageMap, mentions: Sequence[Finding], candidates: Ints) -> None:
        self._types = [mention.type for mention in mentions]
        self._handles = [handle_letters(mention) for mention in mentions]
        self._trigrams = [trigrams(handle) for handle in self._handles]
        self._hosts = [trigrams(" ".join(mail_host_letters(mention))) for mention in mentions]
        lines = [layout.around("line", mention.start) for mention in mentions]
        on_line, above, done = [], [], 0
        for mention, (start, end) in zip(mentions, lines, strict=True):
            earliest = mention.start - _NAME_BEFORE
            on_line.append(
                _names(layout, max(start, earliest), min(end, mention.end + _NAME_AFTER))
            )
            above.append(_names(layout, max(done, start - _NAME_BEFORE), start))
            done = end
        self._on_line, self._above = _without_captions(on_line), _without_captions(above)
        per_line, per_type = Counter(lines), Counter(mention.type for mention in mentions)
        runs = [len(list(run)) for _, run in groupby(mention.type for mention in mentions)]
        self._runs = np.array([(n, at, size) for n, size in enumerate(runs) for at in range(size)])
        self._own = np.array(
            [
                (
                    np.log1p(min(per_line[line], 6)),
                    np.log1p(min(per_type[mention.type], 8)),
                    np.log1p(min(self._runs[index, 2], 8)),
                    bool(self._on_line[index]),
                    bool(self._above[index]),
                    self._spells(index, self._on_line[index]),
                    self._spells(index, self._above[index]),
                )
                for index, (mention, line) in enumerate(zip(mentions, lines, strict=True))
            ]
        )
        headings = [match.start() for match in _MARKDOWN_HEADING.finditer(layout.text)]
        self._sections = np.searchsorted(headings, [each.start for each in mentions], "right")
        self._strongest: defaultdict[tuple[int, str], float] = defaultdict(float)
        for first, second in candidates.tolist():
            if strength := self._strength(first, second):
                for key in self._ends(first, second):
                    self._strongest[key] = max(self._strongest[key], strength)

    def _spells(self, index: int, names: set[str]) -> bool:
        handle = self._handles[index]
        return any(len(name) > 2 and name in handle for name in names)

    def _ends(self, first: int, second: int) -> tuple[tuple[int, str], ...]:
        """Each mention with its partner's type. Its rivals are the other pairs with that end."""
        return (first, self._types[second]), (second, self._types[first])

    def _by_line(self, first: int, second: int) -> tuple[float, float]:
        one, other = self._on_line[first], self._on_line[second]
        if not (one or other):
            return 0, 0
        return min(2, len(one & other)) / 2, self._spells(first, other) or self._spells(second, one)

    def _strength(self, first: int, second: int) -> float:
        handles = overlap(self._trigrams[first], self._trigrams[second])
        return max(handles, *self._by_line(first, second))

    def _signs(self, first: int, second: int) -> tuple[float, ...]:
        on_line, above, strength = self._on_line, self._above, self._strength(first, second)
        return (
            *self._by_line(first, second),
            self._spells(first, above[second]) or self._spells(second, above[first]),
            bool(on_line[first] & above[second] or above[first] & on_line[second]),
            max(
                overlap(self._hosts[first], self._trigrams[second]),
                overlap(self._hosts[second], self._trigrams[first]),
            ),
            *(self._strongest.get(end, 0) - strength for end in self._ends(first, second)),
        )

    def columns(self, pairs: Ints) -> Floats:
        first, second = pairs.T
        same_run, same_rank, same_size = (self._runs[first] == self._runs[second]).T
        sections = self._sections[second] - self._sections[first]
        return np.column_stack(
            [
                *(self._own[first], self._own[second]),
                np.array([self._signs(*pair) for pair in pairs.tolist()], np.float32),
                *(same_run, same_rank & same_size & (self._runs[first, 2] > 1)),
                *(sections == 0, np.log1p(sections.clip(0, 20))),
            ]
        ).astype(np.float32)
