"""A store that follows an evidence topic, and the topic of events that is computed from it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from threatweave.domain.errors import UnavailableError
from threatweave.domain.events import SCHEMA_VERSION, Event
from threatweave.domain.statements import EVIDENCE_VERSION, Statement
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.collector import collector_paused
from threatweave.state.compacted import (
    BATCH,
    CompactedLog,
    KeyValue,
    LogPair,
    LogRecord,
    is_evidence_key,
    read_versioned,
)
from threatweave.state.database import Database, Layouts
from threatweave.state.store import EvidenceStore
from threatweave.telemetry.metrics import Metrics, WriterMeters

BATCHES_A_COMMIT = 10
"""Behind a backlog. A commit writes every page that was touched, however little it changed."""

Snapshot = TypeVar("Snapshot", bound=Event)


@dataclass
class Differences:
    """What one step has to write."""

    changes: Sequence[tuple[str, Event | None]] = ()
    """Keys of the events' topic, each with its event or tombstone."""
    settled: Sequence[str] = ()
    """The names that are right after that."""
    notes: Sequence[Statement] = ()
    """For the evidence topic, ahead of the changes."""


class Replica(ABC, Generic[Snapshot]):
    """What it reads is stored in one transaction with its offset.

    A subclass says what follows from the evidence. It marks as dirty every name whose event may
    have to change, and `differences` gives the events for such names.
    """

    NAME: ClassVar[str]
    """Of the events' topic in the settings, of the readiness check, and of the writer's group."""
    EVIDENCE: ClassVar[str]
    """Of the evidence topic in the settings."""
    EVENT_TYPE: ClassVar[Any]
    LAYOUTS: ClassVar[Layouts]
    RULES: ClassVar[str]
    """A new version has every event checked again."""

    store: EvidenceStore
    retention_days: float

    def __init__(self, database: Database, logs: LogPair, settings: Settings) -> None:
        self.database = database
        self.logs = logs
        self.skipped = 0
        """Records on either topic that are not ours."""
        self._logs = {"evidence": logs.evidence, self.NAME: logs.events}
        if database.recall("made with", [self.RULES])[0] != self.RULES:
            self._mark_all()
        database.remember("made with", [self.RULES, *self._options(settings)])

    @staticmethod
    @abstractmethod
    def _options(settings: Settings) -> list[object]:
        """The settings that the store's content depends on."""

    @abstractmethod
    def _mark_all(self) -> None:
        """Marks as dirty every name that has evidence or an event."""

    @abstractmethod
    def _store_events(self, events: dict[str, Snapshot | None], doubted: set[str]) -> None:
        """Keeps each key's event or tombstone, and marks the names of the `doubted` keys."""

    @abstractmethod
    def _key_and_revision(self, event: Snapshot) -> tuple[str, int]: ...

    def index(self) -> None:
        """Finishes what was put off while reading evidence. Call it outside a transaction."""

    @abstractmethod
    def pass_time(self, now: int, limit: int) -> list[str]:
        """Marks the names that have aged, and returns keys that are due for a tombstone."""

    @abstractmethod
    def differences(self, dirty: list[str], now: int, max_event_bytes: int) -> Differences: ...

    def take_back(self, leaving: list[str], now: int, max_event_bytes: int) -> Differences:
        """Undoes what workers have exported for the evidence records that are about to go."""
        return Differences()

    def revise_exports(self, write: Callable[[Differences], None]) -> bool:
        """Brings some more of what workers have exported up to date. True if all of it is."""
        return True

    @staticmethod
    def exports(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
        """What goes to other topics along with these events."""
        return iter(())

    @staticmethod
    def evidence_exports(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
        """What goes to other topics along with these records of the evidence topic."""
        return iter(())

    @staticmethod
    @abstractmethod
    def meters(metrics: Metrics) -> WriterMeters: ...

    @abstractmethod
    def label(self, event: Snapshot) -> str:
        """What the meters count this event as."""

    @abstractmethod
    def totals(self) -> Sequence[int]:
        """The values for the meters' totals. It may read the whole store."""

    @classmethod
    def can_resume(cls, database: Database, logs: LogPair, settings: Settings) -> bool:
        """Whether this store was built from these very topics, with these settings."""
        if not database.is_current:
            return False
        if (made_with := database.recall("made with")) and made_with[1:] != cls._options(settings):
            return False
        return all(
            _still_holds(log, *last)
            for name, log in zip(("evidence", cls.NAME), logs, strict=True)
            if (last := database.recall(f"last of {name}"))
        )

    @property
    def offsets(self) -> tuple[int, int]:
        """The next to read: of the evidence, and of the events."""
        return self._offset("evidence"), self._offset(self.NAME)

    def _offset(self, name: str) -> int:
        return int(self.database.recall(f"last of {name}", [-1])[0]) + 1

    def _read(self, name: str) -> tuple[list[LogRecord], bool]:
        offset = self._offset(name)
        records, at_end = self._logs[name].read(offset, BATCH)
        if records and records[0].offset < offset:
            raise UnavailableError(f"the {name} topic has started again from an earlier offset")
        return records, at_end

    def _follow(self, name: str, take: Callable[[list[LogRecord]], None], batches: int) -> bool:
        records, at_end = self._read(name)
        if not records:
            return at_end
        with self.database.transaction():
            while records:
                with collector_paused():
                    take(records)
                last = records[-1]
                self.database.remember(f"last of {name}", [last.offset, _checksum(last)])
                batches -= 1
                records, at_end = self._read(name) if batches and not at_end else ([], at_end)
        return at_end

    def follow_evidence(self, batches: int = BATCHES_A_COMMIT) -> bool:
        """Reads up to this many batches. True if it reached the end."""
        return self._follow("evidence", self._take_evidence, batches)

    def _take_evidence(self, records: list[LogRecord]) -> None:
        decoder = msgspec.json.Decoder(self.store.RECORD_TYPE)
        changes: dict[str, Statement | None] = {}
        for _, key, value in records:
            statement = read_versioned(value, decoder, EVIDENCE_VERSION) if value else None
            if value and (statement is None or statement.key.encode() != key):
                # Under a key of ours it acts as a tombstone, as it will after compaction.
                statement = None
                self.skipped += 1
            if is_evidence_key(key):
                changes[key.decode()] = statement
        self.store.apply(changes)

    def follow_events(self, own: frozenset[int] = frozenset()) -> tuple[bool, bool]:
        """Reads some batches. Says whether it reached the end, and if all were at `own` offsets."""
        trusted = []
        at_end = self._follow(
            self.NAME,
            lambda records: trusted.append(self._take_events(records, own)),
            BATCHES_A_COMMIT,
        )
        return at_end, all(trusted)

    def _take_events(self, records: list[LogRecord], own: frozenset[int]) -> bool:
        decoder = msgspec.json.Decoder(self.EVENT_TYPE)
        events: dict[str, Snapshot | None] = {}
        revisions: dict[str, int] = {}
        doubted: set[str] = set()
        for offset, raw_key, value in records:
            key = raw_key.decode(errors="replace")
            event = read_versioned(value, decoder, SCHEMA_VERSION) if value else None
            own_key, revision = self._key_and_revision(event) if event else (None, 0)
            if value and own_key != key:
                event = None
                self.skipped += 1
            if event and events.get(key) and revisions[key] >= revision:
                # Two writers crossed, which shows only if both events are stored in turn.
                self._store_events(events, doubted)
                events = {}
            events[key], revisions[key] = event, revision
            if offset not in own:
                doubted.add(key)
        self._store_events(events, doubted)
        return not doubted

    def sweep(self) -> bool:
        self.store.forgotten.require_secret()
        if self.database.recall("swept to") is None:
            return True
        with self.database.transaction():
            return self.store.sweep()

    def catch_up(self) -> None:
        while not self.follow_events()[0]:
            pass
        while not self.follow_evidence():
            pass
        while not self.sweep():
            pass
        self.index()


def _checksum(record: LogRecord) -> str:
    return hashlib.sha256(record.key + b"\0" + (record.value or b"")).hexdigest()[:16]


def _still_holds(log: CompactedLog, offset: int, checksum: str) -> bool:
    records, at_end = log.read(offset, 1)
    while not (records or at_end):
        records, at_end = log.read(offset, 1)
    return bool(records) and (records[0].offset, _checksum(records[0])) == (offset, checksum)
