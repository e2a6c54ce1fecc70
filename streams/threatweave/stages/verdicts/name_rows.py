"""What the model reads of a value and a name, to say whether the value belongs to it."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from threatweave.domain.entities import HASH_TYPES
from threatweave.knowledge.spelling import name_key
from threatweave.stages.verdicts.features import FeatureRow, magnitude
from threatweave.stages.verdicts.guard import site_of
from threatweave.stages.verdicts.mentions import Presentation, Zone
from threatweave.stages.verdicts.records import ValueRecord
from threatweave.stages.verdicts.ties import Suspect, Suspects

# A heading or a number at the start of a line: in a digest, the next story.
_BREAK = re.compile(
    r"\n[ *]*+(?:#|[(（]?(?:\d{1,2}|[一二三四五六七八九十])(?:[.、)）](?!\d)|[ *]*\n))"
)
_AROUND = 1200
_MOST_NEAR = 6


class _Place(NamedTuple):
    """Of a mention. The values of one list share it, unless a name stands between them."""

    start: int
    setting: str
    list_length: int
    zones: tuple[tuple[Zone, tuple[str, ...]], ...]


class NameRows:
    """The rows of one document's malicious values."""

    def __init__(self, text: str, suspects: Suspects, malicious: Iterable[ValueRecord]) -> None:
        self._suspects, self._length = suspects, len(text)
        self._breaks = [match.start() for match in _BREAK.finditer(text)]
        self._prominence = cache(self._prominence_of)
        self._rows = cache(self._rows_at)
        self._on_site: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._list_lengths: Counter[int] = Counter()
        self._in_rows: defaultdict[int, set[str]] = defaultdict(set)
        """For each table, the names in its rows."""
        for record in malicious:
            for weighed in record.telling:
                start, zones = weighed.mention.list_start, suspects.in_zones(weighed.mention)
                self._list_lengths[start] += 1
                self._in_rows[start].update(zones.get("row", ()))
                for names in list(zones.values())[:1]:
                    self._on_site[site_of(*record.key)][names[0]] = None

    def __call__(self, record: ValueRecord) -> dict[Suspect, FeatureRow]:
        """A row for each name that the value might belong to."""
        kind, value = record.key
        places = tuple(self._place_of(weighed.mention) for weighed in record.telling)
        on_site = tuple(islice(self._on_site[site_of(kind, value)], _MOST_NEAR))
        sort = "hash" if kind in HASH_TYPES else kind if kind == "email" else "host"
        rows = self._rows(sort, places, on_site)
        return {
            suspect: FeatureRow((*row.facts, "spelled in it")) if key and key in value else row
            for suspect, key, row in rows
            if not self._is_of_other_rows(suspect, record)
        }

    def _is_of_other_rows(self, suspect: Suspect, record: ValueRecord) -> bool:
        """In a table that gives each row its own name, another row's name is not this one's."""
        mentions = [weighed.mention for weighed in record.telling]
        tables = (self._in_rows[each.list_start] for each in mentions if each.line.cells)
        if suspect.is_in_title or not any(len(t) > 1 and suspect.value in t for t in tables):
            return False
        zones = (pair for each in mentions for pair in self._suspects.in_zones(each).items())
        # The line after a row is the next row.
        return not any(suspect.value in names for zone, names in zones if zone != "closing")

    def _place_of(self, mention: Presentation) -> _Place:
        start = mention.finding.start
        if mention.is_listed:
            start = max(mention.list_start, self._suspects.last_start(start) + 1)
        zones = tuple(self._suspects.in_zones(mention).items())
        length = magnitude(self._list_lengths[mention.list_start] // 8, 3)
        return _Place(start, f"{mention.line.section} {mention.is_listed}", length, zones)

    def _rows_at(
        self, sort: str, places: tuple[_Place, ...], on_site: tuple[str, ...]
    ) -> list[tuple[Suspect, str, FeatureRow]]:
        """Each with the name as an address would spell it, if it is long enough to tell."""
        suspects = self._suspects
        local = [name for place in places for _, names in place.zones for name in names]
        around = [Counter(suspects.around(place.start, _AROUND)) for place in places]
        near = sum(around, Counter(local)).most_common(_MOST_NEAR)
        shared = [f"name of a {sort}", *(f"name in {place.setting}" for place in places)]
        shared += [f"name in a list of {place.list_length} {bool(local)}" for place in places]
        rows = []
        for name in dict.fromkeys([*dict(near), *suspects.subjects, *on_site[:2]]):
            suspect = suspects.by_value[name]
            facts = ["name", *shared, *self._prominence(name), *self._relatedness(name, local)]
            for place, counts in zip(places, around, strict=True):
                facts += (*self._in_zones(suspect, place), *self._distances(suspect, place.start))
                is_most = counts[name] == max(counts.values(), default=0)
                facts.append(f"around {magnitude(counts[name], 3)} most {is_most}")
            if on_site:
                facts.append(f"on its site {name in on_site}")
            rows.append(
                (suspect, name_key(name) if len(name) > 3 else "", FeatureRow(tuple(facts)))
            )
        return rows

    def _prominence_of(self, name: str) -> list[str]:
        suspects = self._suspects
        suspect = suspects.by_value[name]
        peers = suspects.of_kind[suspect.kind][:8]
        rivals = [each for each in peers if each is not suspect]
        count, top = len(suspect.starts), max((len(each.starts) for each in rivals), default=0)
        spreads = [_spread(each, self._length) for each in (suspect, *rivals)]
        return [
            f"is {suspect.types[0]}",
            f"is {suspect.kind} titled {suspect.is_in_title}",
            f"rank {peers.index(suspect) if suspect in peers[:3] else 3}",
            f"count {magnitude(count, 5)}",
            f"lead over rivals {max(-3, min(magnitude(count, 9) - magnitude(top, 9), 3))}",
            f"rivals {magnitude(sum(len(each.starts) > 1 for each in rivals), 3)}",
            f"peers {magnitude(len(suspects.of_kind[suspect.kind]) // 3, 4)} {suspect.is_in_title}",
            f"titled rivals {min(sum(each.is_in_title for each in rivals), 2)}",
            f"first at {magnitude(suspect.starts[0] // 400, 4)}",
            f"spread {spreads[0]} titled {suspect.is_in_title}",
            f"rivals' spread {max(spreads[1:], default=None)}",
            *(
                f"subject {kind} {bool(ranked and ranked[0].is_in_title)}"
                for kind, ranked in suspects.of_kind.items()
            ),
        ]

    def _in_zones(self, suspect: Suspect, place: _Place) -> Iterator[str]:
        is_nearest, by_value = True, self._suspects.by_value
        for zone, names in place.zones:
            peers = [name for name in names if by_value[name].kind == suspect.kind]
            if suspect.value in peers:
                yield f"in {zone}"
                is_first = peers[0] == suspect.value
                yield f"nearest zone {is_nearest} first {is_first} of {min(len(peers), 3)}"
            else:
                yield f"{'rival' if peers else 'other kind'} in {zone}"
            is_nearest &= not peers

    def _distances(self, suspect: Suspect, position: int) -> Iterator[str]:
        starts = suspect.starts
        place = bisect_left(starts, position)
        sides = {"last": starts[max(place - 1, 0) : place], "next": starts[place : place + 1]}
        for side, found in sides.items():
            if not found:
                yield f"{side} none"
                continue
            start, end = sorted((found[0], position))
            breaks = bisect_left(self._breaks, end) - bisect_left(self._breaks, start)
            others = len(set(self._suspects.between(start + 1, end)))
            yield f"{side} distance {magnitude((end - start) // 100, 6)}"
            if side == "last" and suspect.is_in_title:
                yield f"titled, with breaks {magnitude(breaks, 2)} next {place < len(starts)}"
            yield f"{side} breaks {magnitude(breaks, 3)} others {magnitude(others, 2)}"

    def _relatedness(self, name: str, local: list[str]) -> Iterator[str]:
        by_value = self._suspects.by_value
        for relation, other in self._suspects.links[name][:20]:
            yield f"{relation} any"
            if other in local:
                yield f"{relation} a near name"
            if other in by_value and by_value[other].is_in_title:
                yield f"{relation} a titled name"


def _spread(suspect: Suspect, length: int) -> int:
    """In how many sixths of the text it stands. A digest's names keep to their own stories."""
    return len({6 * start // length for start in suspect.starts})
