"""Which entries a name stands for.

The galaxies disagree: one lists APT38 as an alias of Lazarus Group, another as a group of its own.
So each galaxy answers with its closest match alone, and aliases are never chained.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from threatweave.knowledge.catalogue import GalaxyEntry
from threatweave.knowledge.galaxies import ATTACK, RANSOMWARE
from threatweave.knowledge.spelling import name_key, shorter_keys

_OWN, _OWN_SHORTENED, _ALIAS, _ALIAS_SHORTENED = range(4)


def family(entity_type: str) -> str:
    """Sources draw the line between malware and tools in different places."""
    return "software" if entity_type in ("malware", "tool") else entity_type


class Linker:
    def __init__(self, entries: Iterable[GalaxyEntry]) -> None:
        self._ranks: defaultdict[tuple[str, str], dict[GalaxyEntry, int]] = defaultdict(dict)
        self._keys: dict[GalaxyEntry, list[str]] = {}
        for entry in entries:
            self._keys[entry] = [name_key(name) for name in entry.names]
            for position, name in enumerate(entry.names):
                rank = _ALIAS if position else _OWN
                self._add(entry, name_key(name), rank)
                for key in shorter_keys(name):
                    self._add(entry, key, rank + 1)

    def links(self) -> dict[tuple[str, str], list[GalaxyEntry]]:
        """For each family and key, the entries, the best first."""
        links = {place: self.entries(*place) for place in list(self._ranks)}
        for (_, key), entries in list(links.items()):
            # A ransomware gang goes by the name of its ransomware.
            if gangs := [entry for entry in entries if entry.galaxy == RANSOMWARE]:
                links.setdefault(("threat_actor", key), gangs)
        return links

    def entries(self, family_name: str, key: str) -> list[GalaxyEntry]:
        found = _closest(self._ranks.get((family_name, key), {}))
        if not found:
            return []
        answered = {_source(entry) for entry in found}
        best = next((entry for entry in found if entry.ref.source == ATTACK), found[0])
        return found + [
            entry for entry in self._counterparts(best) if _source(entry) not in answered
        ]

    def _add(self, entry: GalaxyEntry, key: str, rank: int) -> None:
        ranks = self._ranks[family(entry.type), key]
        ranks[entry] = min(rank, ranks.get(entry, rank))

    def _counterparts(self, entry: GalaxyEntry) -> list[GalaxyEntry]:
        """Entries that know this one by its own name.

        Between ATT&CK and a galaxy, the sole entry whose own name this one knows will do too. That
        holds for actors only: the aliases of malware are often antivirus labels, shared by many.
        """
        keys = self._keys[entry] if entry.type == "threat_actor" else self._keys[entry][:1]
        keys = [*keys, *shorter_keys(entry.names[0])]
        own, *aliases = (self._ranks[family(entry.type), key] for key in keys)
        # Vendors' galaxies repeat each other's disputed aliases, so they join only through ATT&CK.
        found = [
            other
            for other in _closest(own)
            if ATTACK in (_source(entry), _source(other)) or other.galaxy == "threat-actor"
        ]
        named: defaultdict[str, set[GalaxyEntry]] = defaultdict(set)
        for ranks in aliases:
            for other, rank in ranks.items():
                if rank <= _OWN_SHORTENED and ATTACK in (_source(entry), _source(other)):
                    named[_source(other)].add(other)
        answered = {_source(other) for other in found}
        return found + [
            others.pop()
            for source, others in named.items()
            if len(others) == 1 and source not in answered
        ]


def _source(entry: GalaxyEntry) -> str:
    return ATTACK if entry.ref.source == ATTACK else entry.galaxy


def _closest(ranks: Mapping[GalaxyEntry, int]) -> list[GalaxyEntry]:
    best: dict[str, int] = {}
    for entry, rank in ranks.items():
        best[_source(entry)] = min(rank, best.get(_source(entry), rank))
    closest = [entry for entry, rank in ranks.items() if rank == best[_source(entry)]]
    return sorted(closest, key=ranks.__getitem__)
