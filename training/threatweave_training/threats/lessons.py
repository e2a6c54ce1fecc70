"""Windows with the answers that a reader of threats should give."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from threatweave.domain.readings import Floats, Ints, Window
from threatweave.text.columns import BEGIN, INSIDE, LINKS, OUTSIDE, TRAITS
from threatweave.text.windows import MAX_WINDOW
from threatweave_training.threats.projection import Projection, Stretch

UNSETTLED = -100
_TAGGINGS = {"name": 0, "target": 1}


class Piece(NamedTuple):
    """A stretch, as tokens of a window's body."""

    first: int
    stop: int
    stretch: Stretch


class Lesson(NamedTuple):
    ids: Ints
    pieces: list[Piece]
    projection: Projection
    weight: float
    """How much it is worth beside the other windows: the chance that a pass takes it."""

    @property
    def names(self) -> list[Piece]:
        return [p for p in self.pieces if p.stretch.kind == "name" and p.stretch.thing]


class Answers(NamedTuple):
    tags: Ints
    """By token and tagging."""
    traits: Floats
    """By token and trait; NaN where unsettled."""
    pairs: list[tuple[int, int]]
    links: list[list[float]]
    """By pair and kind; NaN where unsettled."""


def lessons_of(
    windows: Sequence[Window], projection: Projection, suspects: Sequence[int], easy_share: float
) -> list[Lesson]:
    """`suspects` are the offsets at which an earlier tagger saw a threat's name.

    The tenth mention of a name teaches little, and a window with nothing to find or to reject less.
    """
    pieces = [list(_pieces(window, projection.stretches)) for window in windows]
    counts = Counter(thing for each in pieces for thing in {p.stretch.thing for p in each})
    lessons = []
    for window, found in zip(windows, pieces, strict=True):
        span = window.span
        worth = [
            (2.0 if p.stretch.kind == "name" else 1.0) / counts[p.stretch.thing]
            for p in found
            if p.stretch.thing
        ]
        names = [p.stretch for p in found if p.stretch.kind == "name"]
        worth += [
            0.5
            for place in suspects
            if span.start <= place < span.end and not any(s.start <= place < s.end for s in names)
        ]
        lessons.append(Lesson(window.ids, found, projection, min(1.0, easy_share + sum(worth))))
    return lessons


def _pieces(window: Window, stretches: Sequence[Stretch]) -> Iterator[Piece]:
    starts, ends = window.offsets.T
    low, high = int(starts[0]), int(ends[-1])
    for stretch in stretches:
        if stretch.start < high and stretch.end > low:
            first = int(np.searchsorted(ends, stretch.start, "right"))
            stop = int(np.searchsorted(starts, stretch.end))
            is_cut = stretch.start < low or stretch.end > high
            if first < stop:
                yield Piece(first, stop, stretch._replace(thing=None) if is_cut else stretch)


def answers_of(lesson: Lesson, steps: int) -> Answers:
    tags = np.full((steps, len(_TAGGINGS)), UNSETTLED, np.int32)
    tags[: len(lesson.ids) - 2] = OUTSIDE
    traits = np.full((steps, len(TRAITS)), np.nan, np.float32)
    for first, stop, stretch in lesson.pieces:
        if (tagging := _TAGGINGS.get(stretch.kind)) is not None:
            tags[first:stop, tagging] = INSIDE if stretch.thing else UNSETTLED
            tags[first, tagging] = BEGIN if stretch.thing else UNSETTLED
        for trait, holds in stretch.traits.items():
            traits[first, TRAITS.index(trait)] = holds
    pairs, links = [], []
    if (known := lesson.projection.links) is not None:
        settled = [(p.first, p.stretch) for p in lesson.pieces if p.stretch.thing]
        for (first, source), (second, target) in permutations(settled, 2):
            if source.kind == "name" and source.thing != target.thing:
                kinds = known.get((source.thing or "", target.thing or ""), {})
                row = (kinds.get(kind, False) for kind in range(len(LINKS)))
                pairs.append((first, second))
                links.append([np.nan if holds is None else holds for holds in row])
    return Answers(tags, traits, pairs, links)


class NameSwapper:
    """Puts another name of the same types in a name's place, so that the context must decide."""

    def __init__(self, lessons: Sequence[Lesson], opens_word: Sequence[bool]) -> None:
        self._opens_word = opens_word
        found: dict[tuple[bool, ...], dict[bytes, Ints]] = {}
        for lesson in lessons:
            for piece in lesson.names:
                ids = lesson.ids[piece.first + 1 : piece.stop + 1]
                found.setdefault(self._sort(lesson, piece), {})[ids.tobytes()] = ids
        self._names = {sort: list(names.values()) for sort, names in found.items()}

    def _sort(self, lesson: Lesson, piece: Piece) -> tuple[bool, ...]:
        types = (piece.stretch.traits.get(trait, False) for trait in TRAITS[:4])
        return self._opens_word[lesson.ids[piece.first + 1]], *types

    def __call__(self, lesson: Lesson, rng: random.Random) -> Lesson:
        parts, position, chosen = [], 0, dict[str | None, Ints]()
        moved = np.arange(len(lesson.ids))
        for piece in sorted(lesson.names):
            names = self._names[self._sort(lesson, piece)]
            name = chosen.setdefault(piece.stretch.thing, rng.choice(names))
            if piece.first + 1 >= position:
                parts += [lesson.ids[position : piece.first + 1], name]
                position = piece.stop + 1
                moved[piece.stop :] += len(name) - (piece.stop - piece.first)
        ids = np.concatenate([*parts, lesson.ids[position:]])
        pieces = [Piece(int(moved[p.first]), int(moved[p.stop]), p.stretch) for p in lesson.pieces]
        is_whole = len(ids) <= MAX_WINDOW and all(first < stop for first, stop, _ in pieces)
        return lesson._replace(ids=ids, pieces=pieces) if is_whole else lesson
