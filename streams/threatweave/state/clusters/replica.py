"""A store that follows the evidence topic and the cluster topic."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from threatweave.domain.clusters import ClusterEvent, Evidence
from threatweave.domain.errors import UnavailableError
from threatweave.settings.clusters import ClusterOptions
from threatweave.state.clusters.collector import collector_paused
from threatweave.state.clusters.database import FORMAT, Database
from threatweave.state.clusters.evidence import now_ms, read_evidence, split_key
from threatweave.state.clusters.published import PublishedClusters, read_event
from threatweave.state.clusters.snapshots import POLICY_VERSION
from threatweave.state.clusters.store import EvidenceStore

BATCH = 5000
BATCHES_A_COMMIT = 10
"""Behind a backlog. A commit writes every page that was touched, however little it changed."""


class Entry(NamedTuple):
    offset: int
    key: bytes
    value: bytes | None


class Topic(Protocol):
    """One partition of a compacted topic. Both methods raise UnavailableError in an outage."""

    def read(self, offset: int, limit: int) -> tuple[list[Entry], bool]:
        """The next entries from this offset on, and whether they reach the end."""

    def append(self, records: Sequence[tuple[bytes, bytes | None]]) -> list[int]:
        """Returns their offsets once all are durable. On failure, some may have been written."""


class Topics(NamedTuple):
    evidence: Topic
    clusters: Topic


def _checksum(entry: Entry) -> str:
    return hashlib.sha256(entry.key + b"\0" + (entry.value or b"")).hexdigest()[:16]


def _made_with(options: ClusterOptions) -> list[object]:
    return [POLICY_VERSION, options.min_score, options.corroboration, options.hub_partners]


def is_resumable(database: Database, topics: Topics, options: ClusterOptions) -> bool:
    """Whether this store was built from these very topics, with these settings."""
    if database.value("PRAGMA user_version") != FORMAT:
        return False
    if database.recall("made with", _made_with(options))[1:] != _made_with(options)[1:]:
        return False
    for name, topic in topics._asdict().items():
        if last := database.recall(f"last of {name}"):
            entries, at_end = topic.read(last[0], 1)
            while not (entries or at_end):
                entries, at_end = topic.read(last[0], 1)
            if not entries or [entries[0].offset, _checksum(entries[0])] != last:
                return False
    return True


class Replica:
    """What it reads is stored in one transaction with its offset."""

    def __init__(self, database: Database, topics: Topics, options: ClusterOptions) -> None:
        self.database = database
        self.topics = topics
        self.options = options
        self.store = EvidenceStore(database, options)
        self.published = PublishedClusters(database)
        self.skipped = 0
        """Records on either topic that are not ours."""
        if database.recall("made with", [POLICY_VERSION])[0] != POLICY_VERSION:
            for table in ("mentions", "placements"):
                database.run(f"INSERT OR IGNORE INTO dirty SELECT name FROM {table}")
        database.remember("made with", _made_with(options))

    def offset(self, topic: str) -> int:
        """The next one to read."""
        return int(self.database.recall(f"last of {topic}", [-1])[0]) + 1

    def _read(self, topic: str) -> tuple[list[Entry], bool]:
        offset = self.offset(topic)
        entries, at_end = getattr(self.topics, topic).read(offset, BATCH)
        if entries and entries[0].offset < offset:
            raise UnavailableError(f"the {topic} topic has started again from an earlier offset")
        return entries, at_end

    def _follow(self, topic: str, take: Callable[[list[Entry]], None], batches: int) -> bool:
        entries, at_end = self._read(topic)
        if not entries:
            return at_end
        with self.database.transaction():
            while entries:
                with collector_paused():
                    take(entries)
                last = entries[-1]
                self.database.remember(f"last of {topic}", [last.offset, _checksum(last)])
                batches -= 1
                entries, at_end = self._read(topic) if batches and not at_end else ([], at_end)
        return at_end

    def follow_evidence(self, batches: int = BATCHES_A_COMMIT) -> bool:
        """Reads up to this many batches. True if it reached the end."""
        return self._follow("evidence", self._take_evidence, batches)

    def _take_evidence(self, entries: list[Entry]) -> None:
        changes: dict[tuple[str, int], Evidence | None] = {}
        for entry in entries:
            key = split_key(entry.key)
            record = read_evidence(entry.value) if entry.value else None
            if entry.value and (record is None or key != (record.subject, record.observed_at)):
                # Under a key of ours it acts as a tombstone, as it will after compaction.
                record = None
                self.skipped += 1
            if key:
                changes[key] = record
        self.store.apply(changes)

    def follow_clusters(self, own: frozenset[int] = frozenset()) -> tuple[bool, bool]:
        """Reads some batches. Says whether it reached the end, and if all were at `own` offsets."""
        trusted = []
        at_end = self._follow(
            "clusters",
            lambda entries: trusted.append(self._take_events(entries, own)),
            BATCHES_A_COMMIT,
        )
        return at_end, all(trusted)

    def _take_events(self, entries: list[Entry], own: frozenset[int]) -> bool:
        events: dict[str, ClusterEvent | None] = {}
        doubted: set[str] = set()
        for entry in entries:
            key = entry.key.decode(errors="replace")
            event = read_event(entry.value) if entry.value else None
            if entry.value and (event is None or event.key != key):
                event = None
                self.skipped += 1
            if (earlier := events.get(key)) and event and earlier.revision >= event.revision:
                # Two writers crossed, which shows only if both events are applied.
                self.published.apply(events, doubted, now_ms())
                events = {}
            events[key] = event
            if entry.offset not in own:
                doubted.add(key)
        self.published.apply(events, doubted, now_ms())
        return not doubted

    def sweep(self) -> bool:
        self.store.forgotten.require_secret()
        if self.database.recall("swept to") is None:
            return True
        with self.database.transaction():
            return self.store.sweep()

    def catch_up(self) -> None:
        while not self.follow_clusters()[0]:
            pass
        while not self.follow_evidence():
            pass
        while not self.sweep():
            pass
        self.store.indexer.index()
