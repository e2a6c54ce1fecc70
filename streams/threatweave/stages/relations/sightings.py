"""A pair is seen through sightings: each mention of its target, with the source's nearest."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.readings import Floats, Marks
from threatweave.stages.relations.things import ACTOR, Things
from threatweave.text.columns import LINK_WIDTH, LINKS
from threatweave.text.groups import Groups, log_odds
from threatweave.text.marks import Indices, link_vectors

_MENTIONS_OF_A_TARGET = 24

_Vectors = tuple[Floats, NDArray[np.bool_]]


class MentionIndex:
    """What all the sightings of a document look up."""

    def __init__(self, things: Things) -> None:
        self.things = things
        body, owners, sizes = things.doc.body, things.groups.owners, things.groups.sizes
        self.by_weight = np.lexsort((-things.weights, owners))
        self.by_place = np.sort(owners * len(owners) + np.arange(len(owners)))
        self.first_of_thing = np.cumsum(sizes) - sizes
        """Where a thing's mentions start in those two orders."""
        self.scouted, self.reviewed = (
            self._vectors(marks) for marks in (body.scouted, body.reviewed)
        )
        self.rulers = (
            things.firsts / 8,
            things.windows,
            np.cumsum(things.is_name[owners]),
            np.cumsum(things.types[owners] == ACTOR),
            things.lines,
            things.sections,
        )
        """Each mention's place, by several measures of distance."""

    def _vectors(self, marks: Marks | None) -> _Vectors | None:
        return None if marks is None else link_vectors(marks, self.things.firsts)


class Sightings:
    """Of some of a document's pairs."""

    def __init__(self, index: MentionIndex, sources: Indices, targets: Indices) -> None:
        self._index, self._things = index, index.things
        groups, firsts = index.things.groups, index.first_of_thing
        sizes = np.minimum(groups.sizes[targets], _MENTIONS_OF_A_TARGET)
        self._by_pair = Groups(np.arange(len(sizes)).repeat(sizes), len(sizes))
        within = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)
        self._mentions: Indices = index.by_weight[firsts[targets].repeat(sizes) + within]
        """The target's mention, for each sighting."""

        count, sources = len(groups.owners), sources.repeat(sizes)
        place = np.searchsorted(index.by_place, sources * count + self._mentions)
        low, high = firsts[sources], firsts[sources] + groups.sizes[sources] - 1
        self._nearest = [index.by_place[at.clip(low, high)] % count for at in (place - 1, place)]
        """The source's mention before it and after it. Where there is none, the other one."""
        windows = self._things.windows
        self._together = [windows[each] == windows[self._mentions] for each in self._nearest]

        self._weights = self._things.weights[self._mentions]
        self._is_reviewed = self._things.second.is_read[self._mentions]
        self._scout, self._near = self._links(index.scouted), self._closeness()
        reviewed = self._links(index.reviewed)
        self._chances = np.where(self._is_reviewed[:, None] > 0, reviewed, self._scout)

    def _links(self, vectors: _Vectors | None) -> Floats:
        """By sighting: the chance of each link from the source, and then of each link to it."""
        chances = np.zeros((len(self._mentions), 2 * len(LINKS)), np.float32)
        if vectors is None:
            return chances
        flat, has_links = vectors
        outward, inward = flat.reshape(-1, 2, len(LINKS), LINK_WIDTH).swapaxes(0, 1)
        for nearest, together in zip(self._nearest, self._together, strict=True):
            rows = np.flatnonzero(together & has_links[nearest] & has_links[self._mentions])
            source, target = nearest[rows], self._mentions[rows]
            products = np.hstack(
                [outward[source] * inward[target], outward[target] * inward[source]]
            )
            chances[rows] = np.maximum(chances[rows], (1 + np.tanh(products.sum(axis=2) / 2)) / 2)
        return chances

    def _closeness(self) -> Floats:
        """By sighting: how near the source is, before the target and after it, from 0 to 1."""
        columns = []
        for nearest, side in zip(self._nearest, (1, -1), strict=True):
            exists = side * (self._mentions - nearest) > 0
            gaps = [np.abs(ruler[self._mentions] - ruler[nearest]) for ruler in self._index.rulers]
            columns += [exists & (gaps[1] == 0)] + [exists / (1 + gap) for gap in gaps]
        return np.column_stack(columns).astype(np.float32)

    @cached_property
    def best_links(self) -> Floats:
        """By pair, as are `best_closeness` and `columns`."""
        return self._by_pair.max(self._chances)

    @cached_property
    def best_closeness(self) -> Floats:
        return self._by_pair.max(self._near * self._weights[:, None])

    def columns(self) -> list[Floats]:
        by_pair = self._by_pair
        return [
            self.best_links,
            log_odds(self.best_links),
            np.log1p(by_pair.sum(self._chances)),
            log_odds(by_pair.max(self._scout)),
            by_pair.max(self._is_reviewed * np.any(self._together, axis=0)),
            by_pair.max(self._near),
            by_pair.mean(self._near, self._weights),
            self.best_closeness,
        ]

    def as_evidence(self) -> Iterator[Indices]:
        """For each pair, rows of the source's mention and the target's. The best comes first."""
        strengths = self._chances[:, : len(LINKS)].max(axis=1)
        strengths = strengths + self._weights * self._near.mean(axis=1)
        before, after = self._together
        sources = np.where(before | ~after, *self._nearest)
        order = np.lexsort((-strengths, self._by_pair.owners))
        rows = np.column_stack([sources, self._mentions])[order]
        return iter(np.split(rows, np.cumsum(self._by_pair.sizes)[:-1]))
