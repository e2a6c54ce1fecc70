"""How each name of a document stands to an indicator: near it, over its list, or as the subject."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES, Finding, Indicated
from threatweave.stages.verdicts.lines import Passage
from threatweave.stages.verdicts.mentions import Presentation, Zone

# The most specific first.
_KINDS = {"malware": "software", "tool": "software", "campaign": "actor", "threat_actor": "actor"}
_ZONES: tuple[Zone, ...] = (
    "before",
    "after",
    "row",
    "column",
    "stanza",
    "lead",
    "heading",
    "closing",
)
_LINKS = ("uses", "delivers", "alias-of", "attributed-to")
_SUBJECTS_OF_A_KIND = 3
_NAMES_BEFORE = 3
_NEAR_CHARACTERS = 1000
_MOST_CANDIDATES = 12
_RULE_CONFIDENCE = 0.8


class Suspect(NamedTuple):
    """One name, with what holds for it in the whole document."""

    value: str
    types: tuple[str, ...]
    confidence: float
    mentions: int
    is_in_title: bool
    first: int

    @property
    def kind(self) -> str:
        return _KINDS[self.types[0]]

    def indicated(self, chance: float) -> Indicated:
        return Indicated(self.types[0], self.value, round(min(chance, self.confidence), 3))


class Suspects:
    """The threats' names of one document, the most prominent first."""

    def __init__(self, doc: Doc) -> None:
        self._mentions = sorted(
            (name for name in doc.names if name.type in THREAT_NAME_TYPES), key=lambda n: n.start
        )
        self._starts = [name.start for name in self._mentions]
        grouped = defaultdict(list)
        for name in self._mentions:
            grouped[name.value].append(name)
        title = (doc.reference.title or doc.text[:200].lstrip().partition("\n")[0]).casefold()
        found = (_suspect(mentions, doc.text, title) for mentions in grouped.values())
        ranked = sorted(found, key=lambda each: (not each.is_in_title, -each.mentions, each.first))
        self.by_value = {each.value: each for each in ranked}
        self.of_kind = {
            kind: [each for each in ranked if each.kind == kind] for kind in ("software", "actor")
        }
        self._subjects = [
            each.value
            for peers in self.of_kind.values()
            for each in peers[:_SUBJECTS_OF_A_KIND]
            # Of several families that are each named once, none is the subject.
            if each.is_in_title or each.mentions > 1 or len(peers) == 1
        ]
        self.links: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        """For each name, how it is related and to which name."""
        for relation in doc.relations:
            source, target = relation.source.value, relation.target.value
            if relation.type in _LINKS:
                self.links[source].add((relation.type, target))
                reverse = relation.type if relation.type == "alias-of" else f"{relation.type} me"
                self.links[target].add((reverse, source))

    def in_zones(self, mention: Presentation) -> dict[Zone, list[str]]:
        """The names in each zone that has any, the nearest first."""
        found = {}
        for zone in _ZONES:
            order = 1 if zone in ("after", "closing") else -1
            names = [name for each in mention.zones[zone] for name in self._within(each)[::order]]
            if names:
                found[zone] = list(dict.fromkeys(names))[:_MOST_CANDIDATES]
        return found

    def before(self, position: int) -> dict[str, int]:
        """The last few names before a position, the nearest first, each with its distance."""
        place = bisect_left(self._starts, position)
        found: dict[str, int] = {}
        for name in reversed(self._mentions[max(0, place - 4 * _NAMES_BEFORE) : place]):
            if len(found) < _NAMES_BEFORE:
                found.setdefault(name.value, position - name.end)
        return found

    def candidates(self, mentions: Iterable[Presentation]) -> list[Suspect]:
        """The names near a value, and those that stand out in the whole document."""
        near: Counter[str] = Counter()
        for mention in mentions:
            near.update(name for names in self.in_zones(mention).values() for name in names)
            earlier = self.before(mention.finding.start)
            near.update(name for name, distance in earlier.items() if distance < _NEAR_CHARACTERS)
        nearest = (name for name, _ in near.most_common(_MOST_CANDIDATES // 2))
        return [self.by_value[value] for value in dict.fromkeys([*nearest, *self._subjects])]

    def by_rule(self, mentions: list[Presentation]) -> tuple[Indicated, ...]:
        """The one name of each kind in the nearest zone with any; else a sole subject."""
        chosen = []
        for kind, ranked in self.of_kind.items():
            zones = (names for each in mentions for names in self.in_zones(each).values())
            own = ([n for n in names if self.by_value[n].kind == kind] for names in zones)
            titled = [each.value for each in ranked[:2] if each.is_in_title]
            names = next(filter(None, own), titled if len(titled) == 1 else [])
            if len(names) == 1:
                chosen.append(self.by_value[names[0]].indicated(_RULE_CONFIDENCE))
        return tuple(chosen)

    def _within(self, passage: Passage) -> list[str]:
        first, last = (bisect_left(self._starts, place) for place in passage[:2])
        return [name.value for name in self._mentions[first : min(last, first + _MOST_CANDIDATES)]]


def _suspect(mentions: list[Finding], text: str, title: str) -> Suspect:
    spellings = {text[name.start : name.end].casefold() for name in mentions}
    return Suspect(
        value=mentions[0].value,
        types=tuple(each for each in _KINDS if any(name.type == each for name in mentions)),
        confidence=max(name.confidence for name in mentions),
        mentions=len({name.start for name in mentions}),
        is_in_title=any(spelling in title for spelling in spellings),
        first=mentions[0].start,
    )
