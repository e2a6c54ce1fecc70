"""Turns the judged pairs of a document into its relations, each stated once."""

from collections.abc import Iterator, Sequence

import numpy as np

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Span
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.events import Relation, RelationEnd, RelationType
from threatweave.domain.readings import Floats
from threatweave.knowledge import KnownNames
from threatweave.knowledge.places import is_country
from threatweave.serving.models import Models
from threatweave.stages.judging import judge
from threatweave.stages.relations.denials import is_denied
from threatweave.stages.relations.pairs import Pairs
from threatweave.stages.relations.targets import TargetEntities
from threatweave.stages.relations.things import Things
from threatweave.text.columns import TARGET_TYPES
from threatweave.text.marks import Indices
from threatweave.text.placeholders import span_finisher

RELATION_JUDGE = "relations"
_SOFTWARE = ("malware", "tool")
TARGETS_BY_RELATION: dict[RelationType, tuple[str, ...]] = {
    "uses": _SOFTWARE,
    "targets": TARGET_TYPES,
    "exploits": ("cve",),
    "attributed-to": ("threat_actor",),
    "originates-from": ("location",),
    # A ransomware's name is often its gang's too.
    "variant-of": (*_SOFTWARE, "threat_actor"),
    "alias-of": THREAT_NAME_TYPES,
}
"""In the order of the model's outputs. What software `uses`, it `delivers`."""
_MOST_EVIDENCE = 3


class RelationStage:
    def __init__(self, models: Models, known: KnownNames) -> None:
        self._models, self._known = models, known

    def __call__(self, docs: Sequence[Doc]) -> None:
        paired = list(pairs_of(docs))
        tables = (table for pairs in paired for table in pairs.tables(self._known))
        answers = iter(judge(self._models, RELATION_JUDGE, tables))
        threshold = self._models.bundle.manifest.calibrations[RELATION_JUDGE].threshold
        for pairs in paired:
            settle_relations(pairs, np.concatenate([next(answers) for _ in pairs.parts]), threshold)


def pairs_of(docs: Sequence[Doc]) -> Iterator[Pairs]:
    """Of each document that has any."""
    for doc in docs:
        has_names = any(name.type in THREAT_NAME_TYPES for name in doc.names)
        if has_names and doc.body.scouted and len((pairs := Pairs(Things(doc))).sources):
            yield pairs


def settle_relations(pairs: Pairs, chances: Floats, threshold: float) -> None:
    """Fills the document's relations, and adds their targets to its names."""
    things, doc = pairs.things, pairs.things.doc
    kinds, salience = list(TARGETS_BY_RELATION), things.salience()
    passed = sorted(
        (kinds[kind] != "alias-of", -chances[pair, kind], pair, kinds[kind])
        for pair, kind in np.argwhere(chances >= threshold).tolist()
    )
    targets, stated = TargetEntities(things), set[tuple[int, str, int]]()
    sightings = pairs.evidence(np.array([pair for _, _, pair, _ in passed], np.intp))
    finish = span_finisher(doc.findings)
    better_known: dict[int, int] = {}

    def main_name(thing: int) -> int:
        while thing in better_known:
            thing = better_known[thing]
        return thing

    doc.relations = []
    # Aliases come first, so that the other relations can be stated once, of the main name.
    for (_, doubt, pair, kind), seen in zip(passed, sightings, strict=True):
        ends = int(pairs.sources[pair]), int(pairs.targets[pair])
        fact = source, _, target = main_name(ends[0]), kind, main_name(ends[1])
        if not _fits(things, source, kind, target):
            source, target = ends
        if fact[0] == fact[2] or fact in stated or not _fits(things, source, kind, target):
            continue
        evidence = list(map(finish, _evidence(things, seen)))
        if not (evidence and targets.admit(target, evidence)):
            continue
        stated.add(fact)
        if kind == "alias-of":
            source, target = sorted((source, target), key=salience.__getitem__)
            better_known[source] = target
        relation = Relation(
            type="delivers" if kind == "uses" and things.keys[source][0] in _SOFTWARE else kind,
            source=RelationEnd(*things.keys[source]),
            target=RelationEnd(*things.keys[target]),
            confidence=round(float(-doubt), 3),
            evidence=evidence,
        )
        doc.relations.append(relation)
    doc.names = targets.among(doc.names)


def _fits(things: Things, source: int, kind: RelationType, target: int) -> bool:
    if kind == "attributed-to" and things.keys[source][0] != "campaign":
        return False
    if kind == "originates-from" and not is_country(things.keys[target][1]):
        return False
    return things.keys[target][0] in TARGETS_BY_RELATION[kind]


def _evidence(things: Things, sightings: Indices) -> list[Span]:
    """The best sentences, or none if the best denies it. Where no sentence holds both, two do."""
    body = things.doc.body
    windows: list[int] = []
    for source, target in sightings.tolist():
        ends = [things.windows[source], things.windows[target]]
        span = body.windows[ends[1]].span
        later = things.mentions[max(source, target) if ends[0] == ends[1] else target]
        if is_denied(body.text[span.start : span.end], later.start - span.start):
            if not windows:
                return []
        elif not windows or ends[0] == ends[1]:
            windows += reversed(ends)
    return [body.windows[window].span for window in list(dict.fromkeys(windows))[:_MOST_EVIDENCE]]
