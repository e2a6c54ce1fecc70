"""How each name of a document stands to an indicator: near it, over its list, or as the subject."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES, Finding, Indicated
from threatweave.stages.verdicts.mentions import Presentation, Zone
from threatweave.stages.verdicts.phrases import words_of

# The most specific first.
_KINDS = {"malware": "software", "tool": "software", "campaign": "actor", "threat_actor": "actor"}
_ZONES: tuple[Zone, ...] = (
    *("before", "after", "row", "column"),
    *("stanza", "lead", "heading", "closing"),
)
_LINKS = ("uses", "delivers", "alias-of", "attributed-to")
_SUBJECTS_OF_A_KIND = 3
_MOST_NAMES = 12
RULE_CONFIDENCE = 0.8


@dataclass(slots=True, eq=False)
class Suspect:
    """One name, with what holds for it in the whole document."""

    value: str
    types: tuple[str, ...]
    kind: str
    confidence: float
    starts: list[int]
    is_in_title: bool

    def indicated(self, chance: float) -> Indicated:
        return Indicated(self.types[0], self.value, round(min(chance, self.confidence), 3))


class Suspects:
    """The threats' names of one document, the most prominent first."""

    def __init__(self, doc: Doc) -> None:
        mentions = sorted(
            (name for name in doc.names if name.type in THREAT_NAME_TYPES), key=lambda n: n.start
        )
        self._starts = [name.start for name in mentions]
        self._values = [name.value for name in mentions]
        self._in_zones: dict[int, dict[Zone, tuple[str, ...]]] = {}
        grouped = defaultdict(list)
        for name in mentions:
            grouped[name.value].append(name)
        title = (doc.reference.title or doc.text[:200].lstrip().partition("\n")[0]).casefold()
        found = (_suspect(mentions, doc.text, title) for mentions in grouped.values())
        ranked = sorted(found, key=lambda each: (not each.is_in_title, -len(each.starts)))
        self.by_value = {each.value: each for each in ranked}
        self.of_kind = {
            kind: [each for each in ranked if each.kind == kind] for kind in ("software", "actor")
        }
        self.subjects = [
            each.value
            for peers in self.of_kind.values()
            for each in peers[:_SUBJECTS_OF_A_KIND]
            # Of several families that are each named once, none is the subject.
            if each.is_in_title or len(each.starts) > 1 or len(peers) == 1
        ]
        self.links: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        """For each name, how it is related and to which name."""
        for relation in doc.relations:
            source, target = relation.source.value, relation.target.value
            if relation.type in _LINKS:
                self.links[source].append((relation.type, target))
                reverse = relation.type if relation.type == "alias-of" else f"{relation.type} me"
                self.links[target].append((reverse, source))

    def between(self, start: int, end: int) -> list[str]:
        """The first few."""
        first = bisect_left(self._starts, start)
        return self._values[first : min(bisect_left(self._starts, end), first + _MOST_NAMES)]

    def around(self, position: int, reach: int) -> list[str]:
        """The few on each side."""
        first, place, last = (bisect_left(self._starts, position + n) for n in (-reach, 0, reach))
        return self._values[max(first, place - _MOST_NAMES) : min(last, place + _MOST_NAMES)]

    def last_start(self, position: int) -> int:
        place = bisect_left(self._starts, position)
        return self._starts[place - 1] if place else -1

    def in_zones(self, mention: Presentation) -> dict[Zone, tuple[str, ...]]:
        """The names in each zone that has any, the nearest first."""
        if (found := self._in_zones.get(mention.finding.start)) is None:
            found = self._in_zones[mention.finding.start] = {}
            for zone in _ZONES if self._starts else ():
                order = 1 if zone in ("after", "closing") else -1
                names: list[str] = []
                for start, end, words in mention.zones[zone]:
                    names += self.between(start, end)[::order] if words else ()
                if names:
                    found[zone] = tuple(dict.fromkeys(names))[:_MOST_NAMES]
        return found

    def of_rows(self, mentions: Iterable[Presentation]) -> set[str]:
        """Each family or actor that has a cell of the value's row to itself."""
        cells = (cell for mention in mentions for cell in mention.zones["row"] if cell.words)
        return {
            name
            for start, end, words in cells
            for name in self.between(start, end)[:1]
            if self.by_value[name].types[0] != "tool" and words == words_of(name)
        }

    def by_rule(self, mentions: list[Presentation]) -> tuple[Indicated, ...]:
        """The one name of each kind in the nearest zone with any; else a sole subject."""
        chosen = []
        for kind, ranked in self.of_kind.items():
            zones = (names for each in mentions for names in self.in_zones(each).values())
            own = ([n for n in names if self.by_value[n].kind == kind] for names in zones)
            titled = [each.value for each in ranked[:2] if each.is_in_title]
            names = next(filter(None, own), titled if len(titled) == 1 else [])
            if len(names) == 1:
                chosen.append(self.by_value[names[0]].indicated(RULE_CONFIDENCE))
        return tuple(chosen)


def _suspect(mentions: list[Finding], text: str, title: str) -> Suspect:
    spellings = {text[name.start : name.end].casefold() for name in mentions}
    types = tuple(each for each in _KINDS if any(name.type == each for name in mentions))
    return Suspect(
        value=mentions[0].value,
        types=types,
        kind=_KINDS[types[0]],
        confidence=max(name.confidence for name in mentions),
        starts=sorted({name.start for name in mentions}),
        is_in_title=any(spelling in title for spelling in spellings),
    )
