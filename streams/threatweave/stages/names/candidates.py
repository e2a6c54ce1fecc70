"""The spellings that may be names, and every place where each of them stands."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from ahocorasick_rs import AhoCorasick, Implementation

from threatweave.domain.readings import Floats, Marks
from threatweave.knowledge.spelling import name_key
from threatweave.text.columns import FIRST_TRAIT, TRAITS
from threatweave.text.groups import Groups, log_odds
from threatweave.text.marks import Indices, Tokens, span_chances, was_read
from threatweave.text.words import inside_a_word, whole_words

_LONGEST_NAME = 64
_AROUND_A_NAME = " \t\r\n\"'“”‘’「」《》()（）[]【】*_`,，、.。:：;；-–—\\"


class Opinion(NamedTuple):
    """One reader's, with a row for each place. All zero where it has not read."""

    is_read: Floats
    exact: Floats
    """The chance that just this stretch is tagged."""
    within: Floats
    """The chance that it lies in something tagged."""
    traits: Floats


def trimmed(text: str, spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Whole words, without the marks around them, that are of a name's length."""
    found = []
    for span in sorted(set(spans)):
        start, end = whole_words(text, *span)
        written = text[start:end]
        start, end = (
            end - len(written.lstrip(_AROUND_A_NAME)),
            start + len(written.rstrip(_AROUND_A_NAME)),
        )
        if end - start <= _LONGEST_NAME and sum(map(str.isalnum, text[start:end])) > 1:
            found.append((start, end))
    return list(dict.fromkeys(found))


class Candidates:
    """Spellings that differ only in case, spaces and marks are one candidate.

    The places are in the order of the text, and those of different candidates may overlap.
    """

    def __init__(
        self,
        text: str,
        tokens: Tokens,
        spans: Iterable[tuple[int, int]],
        never: re.Pattern[str] | None = None,
    ) -> None:
        # This is the one letter that grows in lower case.
        folded = text.replace("İ", "i").lower()
        proposed = [
            each for each in trimmed(text, spans) if not (never and never.search(text, *each))
        ]
        numbers: dict[str, int] = {}
        patterns = {
            spelling: numbers.setdefault(name_key(spelling), len(numbers))
            for spelling in dict.fromkeys(folded[start:end] for start, end in proposed)
        }
        self.keys = list(numbers)
        owners, places = list(patterns.values()), set[tuple[int, int, int]]()
        if patterns:
            search = AhoCorasick(patterns, implementation=Implementation.NoncontiguousNFA)
            spellings, given = {text[start:end] for start, end in proposed}, set(proposed)
            places = {
                (start, end, owners[pattern])
                for pattern, start, end in search.find_matches_as_indexes(folded, overlapping=True)
                if (start, end) in given
                # Unless a reader says so, `play` is not `Play`.
                or (
                    ((written := text[start:end]) in spellings or not written.islower())
                    and not (inside_a_word(text, start) or inside_a_word(text, end))
                )
            }
        table = np.array(sorted(places), np.intp).reshape(-1, 3)
        self.starts: Indices = table[:, 0]
        self.ends: Indices = table[:, 1]
        self.groups = Groups(table[:, 2], len(self.keys))
        self.firsts, self.stops = tokens.covering(self.starts, self.ends)
        self.written = [text[start:end] for start, end, _ in table.tolist()]

    def __len__(self) -> int:
        return len(self.keys)

    def opinion(self, marks: Marks | None, tags: slice) -> Opinion:
        return opinion_of(marks, tags, self.firsts, self.stops)


def opinion_of(marks: Marks | None, tags: slice, firsts: Indices, stops: Indices) -> Opinion:
    if marks is None:
        nothing = np.zeros(len(firsts), np.float32)
        return Opinion(nothing, nothing, nothing, np.zeros((len(firsts), len(TRAITS)), np.float32))
    return Opinion(
        was_read(marks, firsts).astype(np.float32),
        *span_chances(marks, tags, firsts, stops),
        marks.chances[firsts, FIRST_TRAIT:],
    )


def best_opinion(scout: Opinion, second: Opinion) -> Opinion:
    """The second look's where it has read."""
    is_read = second.is_read > 0
    return Opinion(*(np.where(is_read, b.T, a.T).T for a, b in zip(scout, second, strict=True)))


def opinion_columns(groups: Groups, opinion: Opinion) -> list[Floats]:
    """What a judge is told of one reader's opinion of each candidate."""
    read = groups.sum(opinion.is_read)
    both = np.column_stack([opinion.exact, opinion.within])
    chances = np.hstack([groups.max(both), groups.mean(both, opinion.is_read)])
    return [
        (read > 0).astype(np.float32),
        np.log1p(read),
        np.log1p(groups.sum(opinion.exact)),
        chances,
        log_odds(chances) * (read > 0)[:, None],
    ]
