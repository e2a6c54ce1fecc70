"""The pairs of things worth judging, and what the document says of each.

A name is paired with its neighbours in the text, and the few names that the document is about with
everything. So the cost is linear in the text.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from threatweave.domain.readings import Floats
from threatweave.knowledge import KnownNames
from threatweave.stages.relations.sightings import MentionIndex, Sightings
from threatweave.stages.relations.things import ACTOR, TYPES, Things
from threatweave.text.columns import LINKS
from threatweave.text.marks import Indices

_NEIGHBOURS, _WINDOWS_APART = 24, 2
_SUBJECTS, _ACTING_SUBJECTS = 3, 2
# A list of names has fifty pairs a name, and a pair takes kilobytes while it is measured.
_PAIRS_AT_ONCE = 4096


def _parts(count: int) -> list[slice]:
    return [slice(start, start + _PAIRS_AT_ONCE) for start in range(0, count, _PAIRS_AT_ONCE)]


def _paired(things: Things) -> tuple[Indices, Indices]:
    owners, windows, count = things.groups.owners, things.windows, len(things.keys)
    codes = []
    for step in range(1, min(_NEIGHBOURS + 1, len(owners))):
        is_near = windows[step:] - windows[:-step] <= _WINDOWS_APART
        earlier, later = owners[:-step][is_near], owners[step:][is_near]
        codes += [earlier * count + later, later * count + earlier]
    ranked = np.argsort(-things.salience(), kind="stable")
    actors = ranked[things.types[ranked] == ACTOR]
    for subject in (*ranked[:_SUBJECTS], *actors[:_ACTING_SUBJECTS]):
        codes += [subject * count + np.arange(count), np.arange(count) * count + subject]
    sources, targets = np.divmod(np.unique(np.concatenate(codes)), count)
    is_pair = things.is_name[sources] & (sources != targets)
    return sources[is_pair], targets[is_pair]


class Pairs:
    def __init__(self, things: Things) -> None:
        self.things, self._index = things, MentionIndex(things)
        self.sources, self.targets = _paired(things)
        self.parts = _parts(len(self.sources))

    def _sightings(self, pairs: slice | Indices) -> Sightings:
        return Sightings(self._index, self.sources[pairs], self.targets[pairs])

    def evidence(self, pairs: Indices) -> Iterator[Indices]:
        """For each of these pairs, rows of the source's mention and the target's, best first."""
        for part in _parts(len(pairs)):
            yield from self._sightings(pairs[part]).as_evidence()

    def table(self, known: KnownNames) -> Floats:
        """For the model `relations`, a row for each pair. Bundles depend on the columns."""
        return np.concatenate(list(self.tables(known)))

    def tables(self, known: KnownNames) -> Iterator[Floats]:
        """The rows of `table`, for each of `parts` in turn."""
        things = self.things
        # Most documents have one part, which is then measured once.
        sightings = lru_cache(maxsize=1)(lambda number: self._sightings(self.parts[number]))
        # The best of all who compete for a target, and of all that a source has.
        of_target = np.zeros((len(things.keys), len(LINKS) + 2), np.float32)
        of_source = np.zeros((len(things.keys), 2 * len(LINKS)), np.float32)
        for number, part in enumerate(self.parts):
            seen = sightings(number)
            own = np.hstack([seen.best_links[:, : len(LINKS)], seen.best_closeness[:, 1:3]])
            np.maximum.at(of_target, self.targets[part], own)
            np.maximum.at(of_source, self.sources[part], seen.best_links)
        refs = [
            set(known.refs(*key)) if is_name else set()
            for key, is_name in zip(things.keys, things.is_name, strict=True)
        ]
        facts, target_facts = things.table(), things.target_table()
        of_document = [
            np.log(len(things.tokens)),
            *np.log1p(np.bincount(things.types, minlength=len(TYPES))),
        ]
        for number, part in enumerate(self.parts):
            sources, targets = self.sources[part], self.targets[part]
            columns: list[Any] = [
                *sightings(number).columns(),
                of_target[targets],
                of_source[sources],
                facts[sources],
                facts[targets],
                target_facts[targets],
                [not refs[a].isdisjoint(refs[b]) for a, b in zip(sources, targets, strict=True)],
                np.tile(of_document, (len(sources), 1)),
            ]
            yield np.column_stack(columns).astype(np.float32)
