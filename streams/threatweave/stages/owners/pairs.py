"""The pairs of mentions worth scoring, and what a page's structure says of each.

A bundle's `conre` is trained on exactly these columns: append new ones at the end.
Its manifest says how many it takes.
"""

from collections.abc import Hashable, Iterable, Sequence
from math import log1p
from operator import eq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.documents import Element, ParsedText
from threatweave.domain.entities import HANDLE_TYPES, WALLET_TYPES, Finding
from threatweave.domain.readings import Floats, Ints
from threatweave.stages.owners.bystanders import are_bystanders, may_share_owner
from threatweave.stages.owners.claims import Attribution, Party, read_claims
from threatweave.stages.owners.likeness import Trigrams, handle_letters, overlap, trigrams
from threatweave.stages.owners.namesakes import Namesakes
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.stages.owners.places import PageMap, Place, mentions_within
from threatweave.stages.owners.posts import kind_of
from threatweave.stages.owners.records import Records
from threatweave.stages.owners.ties import Ties

# Scoring only near or kindred mentions keeps the cost linear in their number.
NEIGHBOURS = 16
_TYPE_GROUPS = (WALLET_TYPES, ("email",), ("phone",), ("jabber", "tox", "session"), HANDLE_TYPES)
_BRANCH_TAGS = (("tr",), ("td", "th"), ("li",), ("p",), ("dd", "dt"), ("article", "section"))
_HEADINGS = frozenset(("h1", "h2", "h3", "h4", "h5", "h6", "hr", "dt"))
_NO_ELEMENT = Element("", "", -1, 0, 0)


def _numbered(values: Iterable[Hashable]) -> NDArray[np.int64]:
    """Equal values get equal numbers, and the empty string gets 0."""
    numbers: dict[Hashable, int] = {"": 0}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


class _Branch(NamedTuple):
    """The facts of an HTML element that the columns need, kept for all pairs."""

    kind: str
    has_class: bool
    lead: str
    lead_trigrams: Trigrams
    mentions: int
    size: float
    tags: tuple[bool, ...]


class PagePairs:
    def __init__(
        self,
        parsed: ParsedText,
        hidden_text: str,
        mentions: Sequence[Finding],
        patterns: OwnerPatterns,
    ) -> None:
        self._layout = PageMap(parsed, hidden_text, patterns)
        self._mentions = mentions
        self._starts = [mention.start for mention in mentions]
        self.places = places = [self._layout.place(mention) for mention in mentions]
        self.claims = claims = list(read_claims(self._layout, mentions, places))
        self._stems = [handle_letters(mention) for mention in mentions]
        self._trigrams = [trigrams(stem) for stem in self._stems]
        self._speaker_trigrams = [trigrams(place.speaker) for place in places]
        self._author_trigrams = [trigrams(claim.post.author) for claim in claims]
        self._branches: dict[int, _Branch] = {}
        headings = [element.start for element in parsed.elements if element.tag in _HEADINGS]
        self._breaks = np.column_stack(
            [
                [place.breaks for place in places],
                np.searchsorted(headings, self._starts, side="right"),
            ]
        )
        self._own = np.array(list(map(self._own_features, mentions, places)), np.float32)
        self._said = np.array(list(map(self._claim_features, self._trigrams, claims)), np.float32)
        traits: dict[str, Iterable[Hashable]] = {
            "type": (mention.type for mention in mentions),
            "host": (mention.value.partition("@")[2] for mention in mentions),
            "stem": self._stems,
            "turn": (place.speaker_turn for place in places),
            "speaker": (place.speaker for place in places),
            "persons": (place.persons[::3] for place in places),
            "line_lead": (place.line_lead for place in places),
            "paragraph_lead": (place.paragraph_lead for place in places),
            "cells": (place.cells or "" for place in places),
            "column": (place.column for place in places),
            "indent": (place.indent for place in places),
            "post": (claim.post.start for claim in claims),
            "author": (claim.post.author for claim in claims),
            "party": (claim.party or "" for claim in claims),
            "is_foreign": (claim.party >= Party.OUTSIDER for claim in claims),
            "owner": (claim.owner for claim in claims),
        }
        self._traits = {name: _numbered(values) for name, values in traits.items()}
        self._last_repeat = self._last_repeats()
        self._identifiers = _numbered((mention.type, mention.value) for mention in mentions)
        self._bystanders = are_bystanders(parsed.text, mentions)
        self._namesakes = Namesakes(self._layout, mentions)
        near = self._near_pairs()
        allowed = may_share_owner(mentions, self._namesakes.names, self._bystanders, near)
        self._candidates = near.compress(allowed, axis=0)
        self._records = Records(self._layout, mentions, self._identifiers, self._bystanders)
        self._namesakes.weigh_rivals(self._candidates)
        self._ties = Ties(self._layout, mentions, self._candidates)

    def candidates(self) -> Ints:
        """The pairs to score, as indexes with the earlier mention first."""
        return self._candidates

    def _near_pairs(self) -> Ints:
        """Neighbours, and the last mention with the same name."""
        pairs = []
        last_with: dict[str, int] = {}
        for second, (stem, place) in enumerate(zip(self._stems, self.places, strict=True)):
            names = (stem, place.speaker, *self._namesakes.keys(second))
            firsts = {*range(max(0, second - NEIGHBOURS), second)}
            firsts.update(last_with[name] for name in names if name in last_with)
            last_with |= {name: second for name in names if name}
            pairs += [(first, second) for first in sorted(firsts)]
        every = np.array(pairs, dtype=np.int32).reshape(-1, 2)
        first, second = self._identifiers[every.T]
        return every.compress(first != second, axis=0)

    def features(self, pairs: Ints) -> Floats:
        first, second = pairs.T
        breaks = np.column_stack([self._breaks[second] - self._breaks[first], second - first - 1])
        known = {name: numbers[first] > 0 for name, numbers in self._traits.items()}
        same = {name: numbers[first] == numbers[second] for name, numbers in self._traits.items()}
        in_table = same["cells"] & known["cells"]
        likeness = np.array([self._likenesses(*pair) for pair in pairs.tolist()])
        return np.column_stack(
            [
                *(self._own[first], self._own[second], breaks == 0, np.log1p(breaks.clip(0, 200))),
                same["type"],
                self._last_repeat[second] >= np.maximum(first, second - NEIGHBOURS),
                same["host"] & known["host"],
                likeness[:, 0],
                known["stem"] & (self._traits["stem"][second] > 0),
                likeness[:, 1:3],
                *(same["turn"], ~same["turn"] & same["speaker"], same["persons"]),
                *(same["line_lead"], same["paragraph_lead"], likeness[:, 3]),
                *(in_table, in_table & same["column"], same["indent"]),
                np.full(len(pairs), log1p(min(len(self._mentions), 12))),
                np.array([self._tree_features(*pair) for pair in pairs.tolist()], np.float32),
                # A ConRE of 136 columns ends here.
                *(self._said[first], self._said[second], likeness[:, 4:]),
                *(same["post"], same["author"], same["author"] & ~same["post"]),
                *(same["party"] & known["party"], same["is_foreign"]),
                *(same["owner"], same["owner"] & known["owner"], same["owner"] & ~same["post"]),
                # One of 172 ends here.
                self._ties.columns(pairs),
                self._records.columns(pairs, between(pairs)),
                self._namesakes.columns(pairs),
            ]
        ).astype(np.float32)

    def _last_repeats(self) -> NDArray[np.int64]:
        """For each mention, the latest one whose type has come again by then."""
        last_of: dict[str, int] = {}
        earlier = []
        for index, mention in enumerate(self._mentions):
            earlier.append(last_of.get(mention.type, -1))
            last_of[mention.type] = index
        return np.maximum.accumulate(earlier)

    def _own_features(self, mention: Finding, place: Place) -> list[float]:
        return [
            *(mention.type in group for group in _TYPE_GROUPS),
            *place.page_parts,
            *place.persons,
            place.cells > 0,
            place.quoted,
            place.indent > 0,
            place.speaker_recurs,
            overlap(trigrams(handle_letters(mention)), trigrams(place.speaker)),
            len(self._layout.text) - mention.end < 80,
        ]

    @staticmethod
    def _claim_features(handle: Trigrams, claim: Attribution) -> list[float]:
        return [
            *(claim.party is party for party in Party),
            *(claim.in_sentence, claim.in_clause, bool(claim.named), claim.is_quoted),
            bool(claim.post.author),
            overlap(handle, trigrams(claim.post.author)),
        ]

    def _likenesses(self, first: int, second: int) -> tuple[float, ...]:
        one, other = self._trigrams[first], self._trigrams[second]
        return (
            overlap(one, other),
            overlap(self._speaker_trigrams[first], other),
            overlap(self._speaker_trigrams[second], one),
            min(2, len(self.places[first].nearby_words & self.places[second].nearby_words)),
            overlap(self._author_trigrams[first], other),
            overlap(self._author_trigrams[second], one),
        )

    def _branch(self, index: int) -> _Branch:
        if index not in self._branches:
            element = self._layout.elements[index] if index >= 0 else _NO_ELEMENT
            lead = self._layout.lead(element.start)
            self._branches[index] = _Branch(
                kind=kind_of(element),
                has_class=bool(element.classes),
                lead=lead,
                lead_trigrams=trigrams(lead),
                mentions=mentions_within(element, self._starts),
                size=log1p(min(element.end - element.start, 600)) / 3,
                tags=tuple(element.tag in tags for tags in _BRANCH_TAGS),
            )
        return self._branches[index]

    def _tree_features(self, first: int, second: int) -> tuple[float, ...]:
        """Compares the two children of the mentions' closest common element that hold them."""
        path, other_path = self.places[first].path, self.places[second].path
        depth = sum(map(eq, path, other_path))
        below, other_below = len(path) - depth, len(other_path) - depth
        one = self._branch(path[depth] if below else -1)
        other = self._branch(other_path[depth] if other_below else -1)
        common = self._branch(path[depth - 1] if depth else -1)
        held = common.mentions if depth else len(self._starts)
        is_html, parted = bool(self._layout.elements), bool(below and other_below)
        return (
            *(is_html, min(below, 4) / 2, min(other_below, 4) / 2),
            is_html and not below and not other_below,
            parted and one.kind == other.kind,
            parted and one.kind == other.kind and one.has_class,
            parted and one.lead == other.lead,
            parted and overlap(one.lead_trigrams, self._trigrams[second]),
            *(held == len(self._starts), log1p(min(held, 12)), common.has_class),
            *(one.mentions > 1, other.mentions > 1, one.size, other.size, *other.tags),
        )


def between(pairs: Ints) -> Ints:
    """For each pair, the mentions after its first up to its second: any may bring a new owner."""
    return np.maximum(pairs[:, 1:] - np.arange(NEIGHBOURS, dtype=np.int32), pairs[:, :1] + 1)
