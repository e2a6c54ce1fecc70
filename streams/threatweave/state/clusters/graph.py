"""An index of the current evidence: which pages group which identifiers, and which are hubs."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Protocol

from msgspec import Struct

from threatweave.domain.clusters import Clue
from threatweave.domain.tlp import Tlp
from threatweave.state.clusters.hubs import SAMPLE
from threatweave.state.database import ANY_OF, Database


class Sighting(Struct, array_like=True, omit_defaults=True, gc=False):
    """One page's group."""

    subject: str
    document_id: str
    score: float
    wording: str
    tlp: Tlp
    models: int
    clues: tuple[Clue, ...] = ()


class Claim(Struct, eq=False, gc=False):
    """That these identifiers share an owner, and the pages that say so."""

    members: list[str]
    linked: set[str]
    """The members that are not hubs."""
    sightings: list[Sighting]
    wordings: set[str]

    @property
    def score(self) -> float:
        return max(sighting.score for sighting in self.sightings)


def supports(members_named: int, group: list[str]) -> bool:
    """A group is evidence of a cluster if it names two members, or one and nothing else."""
    return members_named >= min(2, len(group))


class ClaimGraph(Protocol):
    """What the rules ask of the pages."""

    def claims(self, name: str) -> list[Claim]: ...

    def hubs_among(self, names: Iterable[str]) -> set[str]: ...

    def companions(self, name: str) -> list[str] | None:
        """What stands in most of a hub's groups. None if the name is no hub."""


class Graph:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.hubs: dict[str, list[str]] = dict(
            database.select(
                tuple[str, list[str]], "SELECT json_array(name, json(companions)) item FROM hubs"
            )
        )
        """Each hub's companions."""
        self.models = lru_cache(256)(self._versions)
        self._claims: dict[int, Claim] = {}
        self._claims_by_name: dict[str, list[Claim]] = {}

    def drop_cache(self) -> None:
        self._claims.clear()
        self._claims_by_name.clear()

    def claims(self, name: str) -> list[Claim]:
        """The claims that link this identifier, in the order of sampling: none for a hub."""
        if name not in self._claims_by_name:
            self.load([name])
        return self._claims_by_name[name]

    def hubs_among(self, names: Iterable[str]) -> set[str]:
        return self.hubs.keys() & names

    def companions(self, name: str) -> list[str] | None:
        return self.hubs.get(name)

    def marked_claims(self, name: str, levels: list[Tlp], limit: int | None) -> list[Claim]:
        """The first claims that name even a hub, of those that a page of these markings makes."""
        claims = self._database.select(
            int,
            "SELECT claim item FROM mentions WHERE name = ? AND EXISTS (SELECT 1 FROM sightings"
            f" WHERE claim = mentions.claim AND json_extract(body, '$[4]') IN {ANY_OF})"
            " ORDER BY 1 LIMIT ?",
            name,
            levels,
            limit or -1,
        )
        self._load_claims(claims)
        return [self._claims[claim] for claim in claims]

    def supporting_claims(self, members: frozenset[str]) -> list[Claim]:
        claims: set[Claim] = set().union(*map(self.claims, members))
        if len(hubs := self.hubs_among(members)) > 1:
            claims.update(self.sampled_claims(sorted(hubs), naming=2))
        return [c for c in claims if supports(len(members.intersection(c.members)), c.members)]

    def samples(self, names: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """The claims by which each of these is judged to be a hub or not."""
        return dict(
            self._database.select(
                tuple[str, tuple[int, ...]],
                "SELECT json_array(value, json((SELECT json_group_array(claim) FROM ("
                f"SELECT claim FROM mentions WHERE name = wanted.value ORDER BY 1 LIMIT {SAMPLE}"
                ")))) item FROM json_each(?) wanted",
                sorted(names),
            )
        )

    def sampled_claims(self, hubs: list[str], *, naming: int = 1) -> list[Claim]:
        """Of the claims that these hubs were judged by, those that name this many of them."""
        claims = self._database.select(
            int,
            "SELECT sampled.value item FROM json_each(?) sampled WHERE (SELECT count(*)"
            " FROM json_each(?) hub CROSS JOIN mentions"
            " ON name = hub.value AND claim = sampled.value) >= ?",
            sorted(set().union(*self.samples(hubs).values())),
            hubs,
            naming,
        )
        self._load_claims(claims)
        return [self._claims[claim] for claim in claims]

    def load(self, names: Iterable[str]) -> set[str]:
        """Reads these identifiers' claims in one go, and returns their unread partners."""
        wanted = set(names).difference(self._claims_by_name)
        mentions = self._database.select(
            tuple[str, list[int]],
            "SELECT '[' || json_quote(value) || ',['"
            " || ifnull((SELECT group_concat(claim) FROM mentions WHERE name = value), '')"
            " || ']]' item FROM json_each(?)",
            sorted(wanted.difference(self.hubs)),
        )
        partners = self._load_claims(claim for _, claims in mentions for claim in claims)
        self._claims_by_name.update({name: [] for name in wanted if name in self.hubs})
        for name, claims in mentions:
            self._claims_by_name[name] = [*map(self._claims.__getitem__, sorted(claims))]
        return partners.difference(self._claims_by_name)

    def _load_claims(self, claims: Iterable[int]) -> set[str]:
        """Returns the identifiers that the new ones link."""
        rows = self._database.select(
            tuple[int, list[str], list[Sighting]],
            "SELECT (SELECT '[' || claim || ',' || members || ',[' || group_concat(body) || ']]'"
            " FROM sightings WHERE claim = value) item FROM json_each(?)",
            sorted(set(claims).difference(self._claims)),
        )
        partners: set[str] = set()
        for claim, members, sightings in rows:
            linked = set(members).difference(self.hubs)
            self._claims[claim] = Claim(members, linked, sightings, {s.wording for s in sightings})
            partners |= linked
        return partners

    def _versions(self, digests: frozenset[int]) -> dict[str, str]:
        """Each model's versions among these sightings' pages."""
        versions = defaultdict(set)
        for digest in digests:
            for model, version in self._database.recall(f"models/{digest}").items():
                versions[model].add(version)
        return {model: ",".join(sorted(versions[model])) for model in sorted(versions)}
