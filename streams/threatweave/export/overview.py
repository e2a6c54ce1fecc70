"""What a reader asks first of a document: who, with what, against whom, and by which indicators.

The terminal and the page both open with it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from threatweave.domain.documents import Span
from threatweave.domain.entities import Ref
from threatweave.domain.events import Entity, Relation, RelationEnd
from threatweave.export.display import role_phrase
from threatweave.export.listing import sure_ref

ACTOR_TYPES = ("threat_actor", "campaign")
_MEANS_TYPES = ("malware", "tool")
_MOST_UNRELATED = 4


class AliasedName(NamedTuple):
    """A name together with its aliases."""

    entity: Entity
    aliases: list[Entity]
    evidence: Span | None
    """The sentence of its surest claim. None if the document only names it."""


class Assertion(NamedTuple):
    """A relation between two parties."""

    source: Entity
    type: str
    target: Entity
    confidence: float
    evidence: Span | None

    @property
    def verb(self) -> str:
        return self.type.replace("-", " ")


def end_of(entity: Entity) -> RelationEnd:
    return RelationEnd(entity.type, entity.value)


def _known_aliases(entities: Sequence[Entity]) -> Iterator[tuple[RelationEnd, RelationEnd]]:
    """Names that are one entry of a knowledge base, such as APT28 and Fancy Bear."""
    first: dict[tuple[str, Ref], RelationEnd] = {}
    for entity in entities:
        if entity.refs and (known := sure_ref(entity.refs)):
            yield first.setdefault((entity.type, known), end_of(entity)), end_of(entity)


class Overview:
    def __init__(self, entities: Sequence[Entity], relations: Sequence[Relation]) -> None:
        self._entities = {end_of(entity): entity for entity in entities}
        self._aliases: dict[RelationEnd, list[Entity]] = {}
        self._main: dict[RelationEnd, Entity] = {}
        stated = [(found.source, found.target) for found in relations if found.type == "alias-of"]
        self._join_aliases([*stated, *_known_aliases(entities)])
        self.assertions = self._assertions(relations)
        """Those of the busiest source first."""
        self.who = self._parties(ACTOR_TYPES)
        self.means = self._parties(_MEANS_TYPES) + self._objects_of("exploits")
        self.victims = sorted(self._objects_of("targets"), key=lambda party: party.entity.type)
        self.indicators: dict[str, dict[str, list[Entity]]] = self._by_family(entities)
        """Malicious values by family, then by role. Those of no family come last, under ""."""

    @property
    def rows(self) -> dict[str, list[AliasedName]]:
        rows = {
            "Who": self.who,
            "From": self._objects_of("originates-from"),
            "With what": self.means,
            "Against whom": self.victims,
        }
        return {question: parties for question, parties in rows.items() if parties}

    def _join_aliases(self, pairs: Iterable[tuple[RelationEnd, RelationEnd]]) -> None:
        """The most mentioned name of each group stands for the others."""
        neighbours: dict[RelationEnd, list[RelationEnd]] = defaultdict(list)
        for one, other in pairs:
            neighbours[one].append(other)
            neighbours[other].append(one)
        for start in sorted(neighbours, key=lambda end: -self._entities[end].mention_count):
            if start in self._main:
                continue
            group = [start]
            self._main[start] = self._entities[start]
            for end in group:
                for other in neighbours[end]:
                    if other not in self._main:
                        self._main[other] = self._entities[start]
                        group.append(other)
            self._aliases[start] = [self._entities[end] for end in group[1:]]

    def _named(self, end: RelationEnd) -> Entity:
        return self._main.get(end) or self._entities[end]

    def _assertions(self, relations: Sequence[Relation]) -> list[Assertion]:
        distinct: dict[tuple[RelationEnd, str, RelationEnd], Assertion] = {}
        for relation in sorted(relations, key=lambda relation: -relation.confidence):
            source, target = self._named(relation.source), self._named(relation.target)
            if relation.type == "alias-of":
                ends = (self._entities[relation.source], self._entities[relation.target])
                source, target = ends if ends[0] is not source else ends[::-1]
            elif source is target:
                continue
            evidence = next(iter(relation.evidence), None)
            assertion = Assertion(source, relation.type, target, relation.confidence, evidence)
            distinct.setdefault((end_of(source), relation.type, end_of(target)), assertion)
        counts = Counter(source for source, _, _ in distinct)

        def place(assertion: Assertion) -> tuple[int, str, str]:
            return -counts[end_of(assertion.source)], assertion.source.value, assertion.type

        return sorted(distinct.values(), key=place)

    def _party(self, entity: Entity, evidence: Span | None) -> AliasedName:
        return AliasedName(entity, self._aliases.get(end_of(entity), []), evidence)

    def _parties(self, types: Sequence[str]) -> list[AliasedName]:
        """Those that take part in a claim. Where none does, the most mentioned names."""
        evidence: dict[RelationEnd, Span | None] = {}
        for assertion in sorted(self.assertions, key=lambda assertion: -assertion.confidence):
            if assertion.type != "alias-of":
                evidence.setdefault(end_of(assertion.source), assertion.evidence)
                evidence.setdefault(end_of(assertion.target), assertion.evidence)
        names = [
            entity
            for end, entity in self._entities.items()
            if end.type in types and self._named(end) is entity
        ]
        names.sort(key=lambda entity: -entity.mention_count)
        chosen = [name for name in names if end_of(name) in evidence] or names[:_MOST_UNRELATED]
        return [self._party(name, evidence.get(end_of(name))) for name in chosen]

    def _objects_of(self, relation_type: str) -> list[AliasedName]:
        parties: dict[RelationEnd, AliasedName] = {}
        for assertion in self.assertions:
            if assertion.type == relation_type:
                party = self._party(assertion.target, assertion.evidence)
                parties.setdefault(end_of(assertion.target), party)
        return list(parties.values())

    def _by_family(self, entities: Sequence[Entity]) -> dict[str, dict[str, list[Entity]]]:
        families: dict[str, dict[str, list[Entity]]] = {}
        for entity in entities:
            if entity.verdict == "malicious":
                ends = (RelationEnd(name.type, name.value) for name in entity.indicates)
                family = next((self._named(end).value for end in ends), "")
                role = role_phrase(entity.type, entity.roles)
                families.setdefault(family, {}).setdefault(role, []).append(entity)

        def place(family: str) -> tuple[bool, int]:
            return not family, -sum(map(len, families[family].values()))

        return {family: families[family] for family in sorted(families, key=place)}
