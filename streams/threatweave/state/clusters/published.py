"""The store's copy of the cluster topic: what consumers have been told."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from operator import attrgetter

import msgspec
from msgspec import Struct

from threatweave.domain.clusters import ClusterEvent, name_of
from threatweave.domain.tlp import Tlp
from threatweave.state.database import ANY_OF, Database, to_json


class PublishedPart(Struct, array_like=True, gc=False):
    """What we keep of the last event under one key."""

    key: str
    revision: int
    since: int
    tlp: Tlp
    digest: str
    members: list[str]
    merged_into: str | None
    known_by: list[str] | None = None

    @property
    def number(self) -> int:
        return int(self.key.partition("/")[2] or 0)


class PublishedCluster(Struct, eq=False):
    """A cluster as the topic has it. After a crash its parts can be of different revisions."""

    id: str
    parts: list[PublishedPart]
    members: frozenset[str]
    latest: PublishedPart


def content_digest(event: ClusterEvent) -> str:
    """Differs when consumers need a new revision."""
    content = (event.members, event.member_count, event.evidence, event.evidence_count)
    # New rules that leave a cluster as it was are no reason to publish it again.
    models = event.models | {"clusters": "1"}
    encoded = msgspec.json.encode((content, event.analyst_links, event.tlp, models, *event.leads))
    return hashlib.blake2b(encoded, digest_size=8).hexdigest()


class PublishedClusters:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_name: dict[str, list[PublishedCluster]] = {}
        self._by_id: dict[str, PublishedCluster] = {}

    def apply(self, events: Mapping[str, ClusterEvent | None], doubted: set[str], now: int) -> None:
        """Takes the latest event, or tombstone, for each key.

        The `doubted` keys were written by someone else, or by us before a crash: their members
        are marked, to be checked against the evidence.
        """
        self.drop_cache()
        old = {
            part.key: part
            for part in self._database.select(
                PublishedPart,
                f"SELECT body item FROM published WHERE key IN {ANY_OF}",
                sorted(events),
            )
        }
        rows, lost, gained = [], [], []
        dirty: set[str] = set()
        for key, event in events.items():
            before = set(old[key].members) if key in old else set()
            members = [name_of(member) for member in event.members] if event else []
            lost += [(name, key) for name in before.difference(members)]
            gained += [(name, key) for name in members if name not in before]
            if key in doubted:
                dirty.update(before, members)
            if event is not None:
                part = _part(event, members, old.get(key))
                size = None if event.part else event.member_count
                rows.append((key, size, None if members else now, to_json(part)))
        removed = [key for key, event in events.items() if event is None]
        self._database.run(f"DELETE FROM published WHERE key IN {ANY_OF}", removed)
        self._database.run_on_rows(
            "INSERT INTO published VALUES {} ON CONFLICT (key) DO UPDATE"
            " SET size = excluded.size, retired_at = excluded.retired_at, body = excluded.body",
            rows,
        )
        self._database.delete("placements", "name, key", lost)
        self._database.run_on_rows("INSERT OR IGNORE INTO placements VALUES {}", sorted(gained))
        self._database.mark_dirty(dirty)

    def drop_cache(self) -> None:
        self._by_name.clear()
        self._by_id.clear()

    def holding(self, name: str) -> list[PublishedCluster]:
        """One cluster at most, unless a writer stopped half-way."""
        if name not in self._by_name:
            self.load([name])
        return self._by_name[name]

    def load(self, names: Iterable[str]) -> None:
        wanted = sorted(set(names).difference(self._by_name))
        placements = self._database.select(
            tuple[str, str],
            "SELECT json_array(name, substr(key, 1, instr(key || '/', '/') - 1)) item"
            " FROM (SELECT value FROM json_each(?)) CROSS JOIN placements ON name = value",
            wanted,
        )
        self._load_ids({cluster_id for _, cluster_id in placements}.difference(self._by_id))
        self._by_name.update({name: [] for name in wanted})
        for name, cluster_id in placements:
            self._by_name[name].append(self._by_id[cluster_id])

    def with_id(self, cluster_id: str) -> PublishedCluster | None:
        self._load_ids([cluster_id])
        return self._by_id.get(cluster_id)

    def _load_ids(self, cluster_ids: Iterable[str]) -> None:
        parts = defaultdict(list)
        for part in self._database.select(
            PublishedPart,
            "SELECT body item FROM json_each(?) wanted CROSS JOIN published"
            " ON published.key >= wanted.value AND published.key < wanted.value || '0'",
            sorted(cluster_ids),
        ):
            parts[part.key.partition("/")[0]].append(part)
        for cluster_id, own in parts.items():
            members = frozenset(chain.from_iterable([part.members for part in own]))
            latest = max(own, key=attrgetter("revision"))
            self._by_id[cluster_id] = PublishedCluster(cluster_id, own, members, latest)

    def retired_before(self, time: int, limit: int) -> list[str]:
        return self._database.select(
            str,
            "SELECT json_quote(key) item FROM published WHERE retired_at < ? LIMIT ?",
            time,
            limit,
        )

    def totals(self) -> tuple[int, int]:
        """The number of clusters, and the size of the largest."""
        count, largest = self._database.run(
            "SELECT count(*), max(size) FROM published WHERE size > 0"
        ).fetchone()
        return count, largest or 0


def _part(event: ClusterEvent, members: list[str], previous: PublishedPart | None) -> PublishedPart:
    revision, digest = event.revision, content_digest(event)
    if previous and previous.revision >= revision and previous.digest != digest:
        # Two writers crossed, so consumers that go by revision disagree with those that go by
        # order. A digest that nothing matches makes us publish once more, above both.
        revision, digest = previous.revision, ""
    known_by = None if event.known_by is msgspec.UNSET else [*map(name_of, event.known_by)]
    return PublishedPart(
        event.key, revision, event.since, event.tlp, digest, members, event.merged_into, known_by
    )
