"""Scores a document's names and relations against its labels.

Malware and tool count as one type, and so do `uses` and `delivers`. An optional label is neither a
hit nor a miss, a second entity for one name is an error, and a relation holds for all aliases.
"""

from collections.abc import Iterable

from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.events import Relation
from threatweave.domain.unions import Unions
from threatweave.knowledge.linking import family
from threatweave.knowledge.spelling import name_key, shorter_keys
from threatweave_training.datasets.articles import ArticleLabels
from threatweave_training.scores import Counts

Fact = tuple[str, str, str]


class AnswerKey:
    def __init__(self, labels: ArticleLabels) -> None:
        self._names = {name.name: name for name in labels.names}
        spellings = [(form, r.target) for r in labels.relations for form in (r.target, *r.forms)]
        spellings += [(form, name.name) for name in labels.names for form in name.forms]
        self._things = {key: thing for form, thing in spellings for key in shorter_keys(form)}
        self._things |= {name_key(form): thing for form, thing in spellings}
        self._aliases = Unions()
        for relation in labels.relations:
            if relation.type == "alias-of":
                self._aliases.join_all((relation.source, relation.target))
        facts = [(self._fact(r.source, r.type, r.target), r.optional) for r in labels.relations]
        self._stated = {fact for fact, is_optional in facts if not is_optional}
        self._open = {fact for fact, _ in facts} - self._stated

    def _thing(self, value: str) -> str:
        keys = (name_key(value), *shorter_keys(value))
        return next((self._things[key] for key in keys if key in self._things), keys[0])

    def _is_optional(self, thing: str) -> bool:
        return thing in self._names and self._names[thing].optional

    def _fact(self, source: str, kind: str, target: str) -> Fact:
        if kind == "alias-of":
            ends = self._thing(source), self._thing(target)
            return min(ends), kind, max(ends)
        kind = "uses" if kind == "delivers" else kind
        return self.first_alias(source), kind, self.first_alias(target)

    def first_alias(self, value: str) -> str:
        """The same for all spellings and aliases of a name."""
        return min(self._aliases.set_of(self._thing(value)))

    def is_name(self, value: str) -> bool | None:
        """None where either answer will do."""
        thing = self._thing(value)
        return None if self._is_optional(thing) else thing in self._names

    def types_of(self, value: str) -> tuple[str, ...]:
        name = self._names.get(self._thing(value))
        return name.types if name else ()

    def holds(self, source: str, kind: str, target: str) -> bool | None:
        fact = first, _, second = self._fact(source, kind, target)
        if fact in self._stated:
            return True
        if fact in self._open or self._is_optional(first) or self._is_optional(second):
            return None
        return None if kind == "alias-of" and second in self._aliases.set_of(first) else False

    def name_counts(self, entities: Iterable[tuple[str, str]]) -> Counts:
        """`entities` are types and values."""
        right, wrong = set[tuple[str, str]](), 0
        for entity_type, value in entities:
            if entity_type in THREAT_NAME_TYPES and (is_name := self.is_name(value)) is not None:
                entry = thing, kind = self._thing(value), family(entity_type)
                if is_name and kind in map(family, self._names[thing].types) and entry not in right:
                    right.add(entry)
                else:
                    wrong += 1
        found = len({thing for thing, _ in right})
        return Counts(found, found + wrong, sum(not n.optional for n in self._names.values()))

    def relation_counts(self, relations: Iterable[Relation]) -> Counts:
        said = {
            self._fact(*triple): self.holds(*triple)
            for triple in ((r.source.value, r.type, r.target.value) for r in relations)
        }
        same = Unions()
        for first, kind, second in said:
            if kind == "alias-of":
                same.join_all((first, second))
        right = sum(
            (first, kind, second) in said or (kind == "alias-of" and second in same.set_of(first))
            for first, kind, second in self._stated
        )
        return Counts(right, right + list(said.values()).count(False), len(self._stated))
