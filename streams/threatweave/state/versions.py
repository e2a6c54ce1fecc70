"""Which version of a document, or of an analyst's statement, is the current one.

The later timestamp wins, and of two equal ones the later offset. But a producer's clock can be
wrong, so where producers set the timestamps, the offset alone decides within each partition.
"""

from collections import defaultdict
from collections.abc import Collection

from threatweave.domain.events import stable_id
from threatweave.domain.statements import Arrival, Statement
from threatweave.state.compacted import DAY_MS, now_ms

VersionParts = list[Statement]
"""The records of one version, in order. Nearly always there is one."""


def document_subject(kind: str, source: str | None, document_id: str, url: str | None) -> str:
    """Two feeds may number their documents alike. With no source, the URL tells them apart."""
    if source or not url or document_id in (url, stable_id("url", url)):
        return f"{kind}/{stable_id(source, document_id)}"
    return f"{kind}/{stable_id(source, document_id, url)}"


def observed_at(arrival: Arrival | None) -> int:
    """The message's own time, so that a redelivery gives the same record.

    It may be a day ahead: a fast clock still puts its own messages in order, and the time at
    which a worker happens to finish them does not.
    """
    now, stamped = now_ms(), arrival.timestamp if arrival else None
    return stamped if stamped and 0 < stamped < now + DAY_MS else now


def after(earlier: Collection[Statement]) -> int:
    """Now, unless this machine's clock is behind that of the analyst who spoke last."""
    return max([now_ms(), *(record.observed_at + 1 for record in earlier)])


def current_and_superseded(records: Collection[Statement]) -> tuple[VersionParts, list[Statement]]:
    """Of one subject's records, those that count, and those that never can again.

    The rest wait: for their other parts, or because the current version lies in another partition,
    where a later one with an earlier timestamp may yet replace it.
    """
    if len(records) == 1:
        return [record for record in records if record.parts == 1], []
    parts: dict[object, VersionParts] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.part):
        parts[record.observed_at, record.arrival, record.parts].append(record)
    whole = [version for version in parts.values() if len(version) == version[0].parts]
    latest = {_lane(v[0]): v for v in sorted(whole, key=lambda version: _turn(version[0]))}
    superseded = [
        record
        for record in records
        if _lane(record) in latest and _turn(record) < _turn(latest[_lane(record)][0])
    ]
    return max(latest.values(), key=lambda version: _time(version[0]), default=[]), superseded


def _lane(record: Statement) -> tuple[str, int] | None:
    """The partition whose offsets order this record. None if its time can be trusted."""
    arrival = record.arrival
    return (arrival.topic, arrival.partition) if arrival and not arrival.is_broker_time else None


def _turn(record: Statement) -> tuple[int, tuple[int, int, str]]:
    """Its place among the records of its lane."""
    return _offset(record) if _lane(record) else 0, _time(record)


def _time(record: Statement) -> tuple[int, int, str]:
    return record.observed_at, _offset(record), f"{record.arrival}{record.parts}"


def _offset(record: Statement) -> int:
    return record.arrival.offset if record.arrival else -1
