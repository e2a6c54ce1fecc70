"""The pairs of things worth judging, and what the document says of each.

A name is paired with its neighbours in the text, and the few names that the document is about with
everything. So the cost is linear in the text.
"""

from typing import Any

import numpy as np

from threatweave.domain.readings import Floats, Marks
from threatweave.knowledge import KnownNames
from threatweave.stages.relations.things import TYPES, Things
from threatweave.text.columns import LINK_WIDTH, LINKS
from threatweave.text.groups import Groups, log_odds
from threatweave.text.marks import Indices, link_vectors

_NEIGHBOURS, _WINDOWS_APART = 24, 2
_SUBJECTS, _ACTING_SUBJECTS = 3, 2
_MENTIONS_OF_A_TARGET = 24
_ACTOR = TYPES.index("threat_actor")


def _paired(things: Things) -> tuple[Indices, Indices]:
    owners, windows, count = things.groups.owners, things.windows, len(things.keys)
    codes = []
    for step in range(1, min(_NEIGHBOURS + 1, len(owners))):
        is_near = windows[step:] - windows[:-step] <= _WINDOWS_APART
        earlier, later = owners[:-step][is_near], owners[step:][is_near]
        codes += [earlier * count + later, later * count + earlier]
    ranked = np.argsort(-things.salience(), kind="stable")
    actors = ranked[things.types[ranked] == _ACTOR]
    for subject in (*ranked[:_SUBJECTS], *actors[:_ACTING_SUBJECTS]):
        codes += [subject * count + np.arange(count), np.arange(count) * count + subject]
    sources, targets = np.divmod(np.unique(np.concatenate(codes)), count)
    is_pair = things.is_name[sources] & (sources != targets)
    return sources[is_pair], targets[is_pair]


class Pairs:
    """A pair is seen through sightings: each mention of its target, with the source's nearest."""

    def __init__(self, things: Things) -> None:
        self.things = things
        self.sources, self.targets = _paired(things)
        groups = things.groups
        by_thing = np.lexsort((-things.weights, groups.owners))
        sizes = np.minimum(groups.sizes, _MENTIONS_OF_A_TARGET)[self.targets]
        self.sightings = Groups(np.arange(len(sizes)).repeat(sizes), len(sizes))
        within = np.arange(sizes.sum()) - (np.cumsum(sizes) - sizes).repeat(sizes)
        first_of_thing = np.cumsum(groups.sizes) - groups.sizes
        self.mentions: Indices = by_thing[first_of_thing[self.targets].repeat(sizes) + within]
        """The target's mention, for each sighting."""

        count, sources = len(groups.owners), self.sources.repeat(sizes)
        codes = np.sort(groups.owners * count + np.arange(count))
        place = np.searchsorted(codes, sources * count + self.mentions)
        low, high = first_of_thing[sources], first_of_thing[sources] + groups.sizes[sources] - 1
        self.nearest = [codes[at.clip(low, high)] % count for at in (place - 1, place)]
        """The source's mention before it and after it. Where there is none, the other one."""

    def _links(self, marks: Marks | None) -> Floats:
        """By sighting: the chance of each link from the source, and then of each link to it."""
        things, chances = self.things, np.zeros((len(self.mentions), 2 * len(LINKS)), np.float32)
        if marks is None:
            return chances
        flat, has_links = link_vectors(marks, things.firsts)
        outward, inward = flat.reshape(-1, 2, len(LINKS), LINK_WIDTH).swapaxes(0, 1)
        for nearest in self.nearest:
            together = things.windows[nearest] == things.windows[self.mentions]
            rows = np.flatnonzero(together & has_links[nearest] & has_links[self.mentions])
            source, target = nearest[rows], self.mentions[rows]
            products = np.hstack(
                [outward[source] * inward[target], outward[target] * inward[source]]
            )
            chances[rows] = np.maximum(chances[rows], (1 + np.tanh(products.sum(axis=2) / 2)) / 2)
        return chances

    def _closeness(self) -> Floats:
        """By sighting: how near the source is, before the target and after it, from 0 to 1."""
        things, columns = self.things, []
        owners = things.groups.owners
        names = np.cumsum(things.is_name[owners])
        actors = np.cumsum(things.types[owners] == _ACTOR)
        for nearest, side in zip(self.nearest, (1, -1), strict=True):
            exists = side * (self.mentions - nearest) > 0
            gaps = [
                np.abs(places[self.mentions] - places[nearest])
                for places in (
                    things.firsts / 8,
                    things.windows,
                    names,
                    actors,
                    things.lines,
                    things.sections,
                )
            ]
            columns += [exists & (gaps[1] == 0)] + [exists / (1 + gap) for gap in gaps]
        return np.column_stack(columns).astype(np.float32)

    def table(self, known: KnownNames) -> Floats:
        """For the model `relations`, a row for each pair. Bundles depend on the columns."""
        things, sightings, body = self.things, self.sightings, self.things.doc.body
        weights, is_reviewed = things.weights[self.mentions], things.second.is_read[self.mentions]
        scout, closeness = self._links(body.scouted), self._closeness()
        links = np.where(is_reviewed[:, None] > 0, self._links(body.reviewed), scout)
        self.strengths = links[:, : len(LINKS)].max(axis=1) + weights * closeness.mean(axis=1)
        """How well each sighting would serve as evidence."""
        is_together = np.any(
            [things.windows[each] == things.windows[self.mentions] for each in self.nearest], axis=0
        )
        best, nearest = sightings.max(links), sightings.max(closeness * weights[:, None])
        own = np.hstack([best[:, : len(LINKS)], nearest[:, 1:3]])
        refs = [
            set(known.refs(*key)) if is_name else set()
            for key, is_name in zip(things.keys, things.is_name, strict=True)
        ]
        facts = things.table()
        of_document = [
            np.log(len(things.tokens)),
            *np.log1p(np.bincount(things.types, minlength=len(TYPES))),
        ]
        columns: list[Any] = [
            best,
            log_odds(best),
            np.log1p(sightings.sum(links)),
            log_odds(sightings.max(scout)),
            sightings.max(is_reviewed * is_together),
            sightings.max(closeness),
            sightings.mean(closeness, weights),
            nearest,
            # The best of all who compete for this target, and of all that this source has.
            Groups(self.targets, len(facts)).max(own)[self.targets],
            Groups(self.sources, len(facts)).max(best)[self.sources],
            facts[self.sources],
            facts[self.targets],
            things.target_table()[self.targets],
            [
                not refs[a].isdisjoint(refs[b])
                for a, b in zip(self.sources, self.targets, strict=True)
            ],
            np.tile(of_document, (len(self.sources), 1)),
        ]
        return np.column_stack(columns).astype(np.float32)
