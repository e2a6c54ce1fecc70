"""A compacted topic as the writers see it, and reading the records on it."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from threatweave.domain.errors import SetupError
from threatweave.domain.events import Event
from threatweave.domain.statements import Statement

BATCH = 5000
DAY_MS = 86_400_000
MAX_EVENT_BYTES = 512_000

Item = TypeVar("Item")
Decoded = TypeVar("Decoded", bound=Statement | Event)
KeyValue = tuple[bytes, bytes | None]
"""With no value it is a tombstone, which deletes the key."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_EVIDENCE_KEY = re.compile(rb"[a-z]+/[0-9a-f]{32}/[0-9./]+")


class LogRecord(NamedTuple):
    offset: int
    key: bytes
    value: bytes | None


class CompactedLog(Protocol):
    """One partition of a compacted topic. Both methods raise UnavailableError in an outage."""

    def read(self, offset: int, limit: int) -> tuple[list[LogRecord], bool]:
        """The next records from this offset on, and whether they reach the end."""

    def append(self, records: Sequence[KeyValue]) -> list[int]:
        """Returns their offsets once all are durable. On failure, some may have been written."""


class LogPair(NamedTuple):
    """What a writer computes from, and what it publishes."""

    evidence: CompactedLog
    events: CompactedLog


class _Versioned(msgspec.Struct):
    schema_version: int


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def from_ms(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def records_from(log: CompactedLog, offset: int = 0) -> Iterator[LogRecord]:
    """Up to the end of the log."""
    at_end = False
    while not at_end:
        records, at_end = log.read(offset, BATCH)
        yield from records
        offset = records[-1].offset + 1 if records else offset


def encoded(statement: Statement) -> tuple[bytes, bytes]:
    return statement.key.encode(), msgspec.json.encode(statement)


def is_evidence_key(key: bytes) -> bool:
    return _EVIDENCE_KEY.fullmatch(key) is not None


def read_versioned(
    value: bytes, decoder: "msgspec.json.Decoder[Decoded]", known_version: int
) -> Decoded | None:
    """None for bytes that are no record of ours. Raises SetupError for a later release's."""
    try:
        record = decoder.decode(value)
    except (ValueError, RecursionError):
        record = None
    if record is None or record.schema_version > known_version:
        _refuse_newer(value, known_version)
    return record


def _refuse_newer(value: bytes, known_version: int) -> None:
    """Skipping a later release's record could bring back what it meant to remove."""
    try:
        version = msgspec.json.decode(value, type=_Versioned).schema_version
    except (ValueError, RecursionError):
        return
    if version > known_version:
        raise SetupError(
            f"a compacted topic holds a record of format {version}, and this release reads up to"
            f" {known_version}: upgrade Threatweave"
        )


def fitting(items: list[Item], max_bytes: int) -> list[list[Item]]:
    """Cuts the items into runs of at most this much JSON. The first run can be empty."""
    if len(msgspec.json.encode(items)) <= max_bytes:
        return [items]
    runs: list[list[Item]] = [[]]
    size = 0
    for item in items:
        item_size = len(msgspec.json.encode(item)) + 1
        if size + item_size > max_bytes:
            runs.append([])
            size = 0
        runs[-1].append(item)
        size += item_size
    return runs
