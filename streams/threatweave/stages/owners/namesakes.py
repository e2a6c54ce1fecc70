"""Whether two identifiers go by one name: in their spelling, or through a person on the page."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import log1p
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from threatweave.domain.entities import Finding
from threatweave.domain.readings import Floats, Ints
from threatweave.stages.owners.likeness import (
    Trigrams,
    handle_letters,
    is_one_name,
    mail_host_letters,
    trigrams,
)
from threatweave.stages.owners.places import PageMap

_NUMBER = re.compile(r"\d{5,12}(?!\d)")
_NOT_A_LETTER = re.compile(r"[^a-z ]+")
_RESERVED_LABEL = "example"
_TITLE = 120
_NAME_REACH, _LEAD_REACH = 250, 32
_SHORTEST_WORD, _LONGEST_WORD, _LONGEST_HANDLE = 3, 12, 32
# A word in more names than this tells nobody apart.
_MOST_PER_WORD = 3


def _letters(text: str) -> str:
    return _NOT_A_LETTER.sub("", unicodedata.normalize("NFKD", text.lower()))


def _pieces(handle: str) -> Iterator[str]:
    """A short word counts only at either end, since it may stand inside by chance."""
    yield from (handle[:_SHORTEST_WORD], handle[-_SHORTEST_WORD:])
    for start in range(len(handle)):
        for end in range(start + _SHORTEST_WORD + 1, min(start + _LONGEST_WORD, len(handle)) + 1):
            yield handle[start:end]


class _People:
    """The persons' names on a page."""

    def __init__(self, layout: PageMap) -> None:
        self._layout = layout
        self._found = list(layout.patterns.person_name.finditer(layout.text))
        self.ends = [match.end() for match in self._found]
        self._by_word: defaultdict[str, set[str]] = defaultdict(set)
        for name in {match[0] for match in self._found}:
            if words := _letters(name).split():
                for word in (*words, words[0][0] + words[-1]):
                    self._by_word[word].add(name)

    def spelled_by(self, handle: str) -> frozenset[str]:
        """Those of whom the handle spells the most letters."""
        letters: defaultdict[str, int] = defaultdict(int)
        for word in self._by_word.keys() & _pieces(handle) if self._by_word else ():
            names = self._by_word[word]
            for name in names if len(names) <= _MOST_PER_WORD else ():
                letters[name] += len(word)
        most = max(letters.values(), default=0)
        return frozenset(name for name, count in letters.items() if count == most)

    def before(self, position: int) -> tuple[str, bool]:
        """The last name, if it is near, and whether it is on the same line."""
        index = bisect_right(self.ends, position) - 1
        if index < 0 or position - self.ends[index] > _NAME_REACH:
            return "", False
        return self._found[index][0], self.ends[index] >= self._layout.around("line", position)[0]


class _Spelling(NamedTuple):
    handle: str
    trigrams: Trigrams
    number: str
    host: str
    """The longest label of a mailbox's host, which is mostly its organisation's name."""
    is_role: bool
    lead: str
    spelled: frozenset[str]
    after: str
    """The person named last before it."""
    is_beside: bool

    @property
    def people(self) -> frozenset[str]:
        return self.spelled | {self.after} if self.is_beside else self.spelled


def _lead(mention: Finding, layout: PageMap) -> str:
    """The first word of its line, if that is rare enough to be a given name or a nickname."""
    start = layout.around("line", mention.start)[0]
    match = layout.patterns.word.search(layout.text, start, min(mention.start, start + _LEAD_REACH))
    word = match[0].lower() if match else ""
    is_name = layout.word_counts[word] <= _MOST_PER_WORD and word not in layout.patterns.field_names
    return word if is_name else ""


def _share_a_lead(one: _Spelling, other: _Spelling) -> bool:
    return bool(one.lead) and one.lead == other.lead


def _spelling(mention: Finding, people: _People, layout: PageMap) -> _Spelling:
    handle, user = handle_letters(mention)[:_LONGEST_HANDLE], mention.value.partition("@")[0]
    number = _NUMBER.search(user[-11:]) if len(user) <= _LONGEST_HANDLE else None
    labels = [label for label in mail_host_letters(mention) if label != _RESERVED_LABEL]
    host = max(labels, key=len, default="")
    is_role = mention.type == "email" and layout.patterns.role_mailbox.match(user) is not None
    # Every site has an info@, so such a mailbox goes by its host's name.
    handle = host if is_role else handle
    return _Spelling(
        handle,
        trigrams(f"^{handle}$"),
        number[0] if number else "",
        host,
        is_role,
        _lead(mention, layout),
        people.spelled_by(handle),
        *people.before(mention.start),
    )


def _likeness(one: _Spelling, other: _Spelling) -> float:
    shared = len(one.trigrams & other.trigrams)
    alike = shared and 2 * shared / (len(one.trigrams) + len(other.trigrams))
    is_tied = _share_a_lead(one, other) or not one.people.isdisjoint(other.people)
    return alike + is_tied / 2


def _signs(one: _Spelling, other: _Spelling) -> tuple[float, ...]:
    return (
        bool(one.handle) and one.handle == other.handle,
        is_one_name(one.handle, other.handle),
        min(len(one.trigrams & other.trigrams), 8) / 4,
        one.handle[:1] == other.handle[:1]
        and min(len(commonprefix((one.handle, other.handle))), 8) / 4,  # noqa: RUF071
        bool(one.number) and one.number == other.number,
        bool(one.host) and one.host == other.host,
        one.is_role and other.is_role and one.host == other.host,
        one.is_role and other.is_role and one.host != other.host,
        is_one_name(one.host, other.handle) or is_one_name(other.host, one.handle),
        _share_a_lead(one, other),
        not one.spelled.isdisjoint(other.spelled),
        bool(one.spelled and other.spelled) and one.spelled.isdisjoint(other.spelled),
        bool(one.after) and one.after == other.after,
        bool(one.after) and one.after == other.after and one.is_beside and other.is_beside,
        one.after in other.spelled,
        other.after in one.spelled,
    )


class Namesakes:
    def __init__(self, layout: PageMap, mentions: Sequence[Finding]) -> None:
        people = _People(layout)
        self._types = [mention.type for mention in mentions]
        self._spellings = [_spelling(mention, people, layout) for mention in mentions]
        self.names = [each.handle for each in self._spellings]
        """What each mention goes by."""
        self._named = np.searchsorted(people.ends, [each.start for each in mentions], "right")
        self._best: defaultdict[tuple[int, str], float] = defaultdict(float)
        title = _letters(layout.text[:_TITLE]).replace(" ", "")
        self._own = np.array(
            [
                (
                    *(each.is_role, bool(each.spelled), bool(each.after), each.is_beside),
                    each.after in each.spelled,
                    is_one_name(each.handle, title) or is_one_name(each.host, title),
                    is_one_name(each.handle, each.host),
                    log1p(min(layout.word_counts[each.handle] + layout.word_counts[each.host], 6)),
                )
                for each in self._spellings
            ]
        )

    def keys(self, index: int) -> list[str]:
        """Mentions that share one are worth scoring, however far apart they stand."""
        return sorted(self._spellings[index].people)[:_MOST_PER_WORD]

    def weigh_rivals(self, candidates: Ints) -> None:
        for first, second in candidates.tolist():
            if likeness := _likeness(self._spellings[first], self._spellings[second]):
                for end in (first, self._types[second]), (second, self._types[first]):
                    self._best[end] = max(self._best[end], likeness)

    def _pair(self, first: int, second: int) -> tuple[float, ...]:
        one, other = self._spellings[first], self._spellings[second]
        likeness = _likeness(one, other)
        return (
            *_signs(one, other),
            likeness,
            self._best.get((first, self._types[second]), 0) - likeness,
            self._best.get((second, self._types[first]), 0) - likeness,
        )

    def columns(self, pairs: Ints) -> Floats:
        first, second = pairs.T
        named = self._named[second] - self._named[first]
        return np.column_stack(
            [
                *(self._own[first], self._own[second], named == 0, np.log1p(named.clip(0, 8))),
                np.array([self._pair(*pair) for pair in pairs.tolist()], np.float32),
            ]
        ).astype(np.float32)
