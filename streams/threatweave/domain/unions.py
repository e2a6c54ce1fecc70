"""Disjoint sets of names."""

from collections.abc import Iterable


class Unions:
    def __init__(self) -> None:
        self._sets: dict[str, set[str]] = {}

    def set_of(self, name: str) -> set[str]:
        return self._sets.get(name) or self._sets.setdefault(name, {name})

    def join_all(self, names: Iterable[str]) -> None:
        sets = self._sets
        joined: set[str] = set()
        for name in names:
            other = sets.get(name)
            if other is None:
                joined.add(name)
                sets[name] = joined
            elif other is not joined:
                if len(other) > len(joined):
                    joined, other = other, joined
                joined |= other
                for moved in other:
                    sets[moved] = joined

    def sets(self) -> list[set[str]]:
        return list({id(members): members for members in self._sets.values()}.values())
