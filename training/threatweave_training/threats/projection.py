"""Lays an article's labels, which name spellings, onto the places where those stand in its text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.knowledge import KnownNames
from threatweave.text.columns import TARGET_TYPES, link_of
from threatweave.text.words import inside_a_word
from threatweave_training.datasets.articles import ArticleLabels, LabelledName

_KIND_AFTER_A_NAME = re.compile(r"(?<=[A-Za-z0-9])(?:(?: [a-z]{3,})+| ?[\u4e00-\u9fff]+)$")
_ACTING = {link_of("uses"), link_of("targets")}
_USING = {link_of("uses"), link_of("delivers")}
_TRAIT_OF_RELATION = {
    "targets": "is_hit",
    "originates-from": "is_origin",
    "exploits": "is_exploited",
}


class Stretch(NamedTuple):
    """A labelled place in a text."""

    start: int
    end: int
    kind: Literal["name", "target", "flaw"]
    thing: str | None
    """Who or what stands here. None where the labels leave that open."""
    traits: dict[str, bool]
    """Those that the labels settle."""


class Projection(NamedTuple):
    stretches: list[Stretch]
    links: dict[tuple[str, str], dict[int, bool | None]] | None
    """By source and target, then by kind. What is left out is false. None: nobody labelled any."""


def project(labels: ArticleLabels, doc: Doc, text: str, known: KnownNames) -> Projection:
    """`text` is the document as the models read it."""
    links = _links(labels)
    acting = {source for (source, _), kinds in links.items() if kinds.keys() & _ACTING}
    used = {target for (_, target), kinds in links.items() if kinds.keys() & _USING}
    names: list[Stretch] = []
    for name in labels.names:
        traits = {each: each in name.types for each in THREAT_NAME_TYPES}
        traits |= {"is_used": name.name in used, "acts": name.name in acting}
        for start, end, is_sure in places_of(text, _bare_forms(name)):
            thing = name.name if is_sure and not name.optional else None
            names.append(Stretch(start, end, "name", thing, traits))
    # A well-known name that has no label was more likely overlooked than rejected.
    doubted = [(hit.start, hit.end) for hit in known.find(text) if not hit.ambiguous]
    doubted += [(start, end) for start, end, _ in places_of(text, labels.asides)]
    names = _apart([*sorted(names, key=_length, reverse=True), *map(_open_name, doubted)])
    targets = _apart([*names, *sorted(_targets(labels, text), key=_length)])[len(names) :]
    exploited = {r.target.upper() for r in labels.relations if r.type == "exploits"}
    flaws = [
        Stretch(f.start, f.start + 1, "flaw", f.value, {"is_exploited": f.value in exploited})
        for f in doc.findings
        if f.type == "cve"
    ]
    # Unnamed attackers get no relation, so their victims have no label.
    is_labelled = any(not name.optional for name in labels.names)
    if not is_labelled:
        targets, flaws = [Stretch(0, len(text), "target", None, {})], []
    return Projection([*names, *targets, *flaws], links)


def _open_name(place: tuple[int, int]) -> Stretch:
    return Stretch(*place, "name", None, {})


def _length(stretch: Stretch) -> int:
    return stretch.end - stretch.start


def _apart(stretches: Iterable[Stretch]) -> list[Stretch]:
    """Of two that overlap, the earlier in the list."""
    kept, taken = [], set[int]()
    for stretch in stretches:
        if taken.isdisjoint(places := range(stretch.start, stretch.end)):
            taken.update(places)
            kept.append(stretch)
    return kept


def _bare_forms(name: LabelledName) -> set[str]:
    """Without a common noun at the end: `Lumma Stealer` stays, `LockBit ransomware` does not."""
    forms = {form if form.islower() else _KIND_AFTER_A_NAME.sub("", form) for form in name.forms}
    return {
        form
        for form in forms
        if not any(
            form.startswith(other) and (rest := form[len(other) :]) and rest == rest.lower()
            for other in forms
            if not re.search(r"\d", form[len(other) :])
        )
    }


def places_of(text: str, forms: Iterable[str]) -> Iterator[tuple[int, int, bool]]:
    """Start, end, and whether it is surely the name: `play` need not be `Play`."""
    for form in sorted(forms):
        for match in re.finditer(r"\s{0,3}".join(map(re.escape, form.split())), text, re.I):
            if not any(inside_a_word(text, place) for place in match.span()):
                yield *match.span(), match[0] == form or not match[0].islower()


def _targets(labels: ArticleLabels, text: str) -> Iterator[Stretch]:
    by_target = defaultdict(list)
    for relation in labels.relations:
        if relation.forms and relation.type in ("targets", "originates-from"):
            by_target[relation.target].append(relation)
    for target, relations in by_target.items():
        held = {_TRAIT_OF_RELATION[relation.type] for relation in relations}
        traits = {trait: trait in held for trait in ("is_hit", "is_origin")}
        given = "location" if traits["is_origin"] else relations[0].target_type
        traits |= {each: each == given for each in TARGET_TYPES if given}
        is_open = all(relation.optional for relation in relations)
        for start, end, is_sure in places_of(text, {f for r in relations for f in r.forms}):
            # Headlines capitalise a sector, but `us` is no country.
            if is_sure or end - start > 3:
                yield Stretch(start, end, "target", None if is_open else target, traits)


def _links(labels: ArticleLabels) -> dict[tuple[str, str], dict[int, bool | None]]:
    """A relation is stated once, and holds for the aliases of both ends."""
    aliases = {name.name: {name.name} for name in labels.names}
    for relation in labels.relations:
        ends = (relation.source, relation.target)
        if relation.type == "alias-of" and not relation.optional and aliases.keys() >= set(ends):
            joined = aliases[relation.source] | aliases[relation.target]
            aliases |= dict.fromkeys(joined, joined)
    links: dict[tuple[str, str], dict[int, bool | None]] = defaultdict(dict)
    for relation in sorted(labels.relations, key=lambda each: not each.optional):
        for source in aliases.get(relation.source, ()):
            for target in aliases.get(relation.target, {relation.target}) - {source}:
                answer = None if relation.optional else True
                links[source, target][link_of(relation.type)] = answer
                if relation.type == "alias-of":
                    links[target, source][link_of(relation.type)] = answer
    return links
