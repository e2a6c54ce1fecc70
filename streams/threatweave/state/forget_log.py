"""The forget list on the brokers.

Workers and commands read it from the identity evidence. The indicator evidence gets a copy of each
entry, so that each writer sees it in order with the records that it must clean.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress

import msgspec
from confluent_kafka import KafkaException

from threatweave.domain.errors import UnavailableError
from threatweave.domain.statements import EVIDENCE_VERSION, Forget
from threatweave.settings import Settings
from threatweave.state.compacted import CompactedLog, encoded, read_versioned, records_from
from threatweave.state.forgetting import ForgetList, secret_of
from threatweave.state.kafka_log import KafkaLog
from threatweave.telemetry.health import Health, retry

CHECK = "forget"
"""The name in the readiness probe."""

_DECODER = msgspec.json.Decoder(Forget)
_OUTAGES = (UnavailableError, KafkaException)


class ForgetReader:
    """Its `current` list is replaced as a whole, so other threads may use it at any time."""

    def __init__(self, settings: Settings, offset: int = 0) -> None:
        self._settings = settings
        self._secret = secret_of(settings.clusters)
        self._offset = offset
        self._records: dict[bytes, Forget] = {}
        self.current = ForgetList((), self._secret)

    def catch_up(self, log: CompactedLog) -> ForgetList:
        """Raises SetupError if the list needs a secret that these settings lack."""
        for offset, key, value in records_from(log, self._offset):
            if key.startswith(b"forget/"):
                self._records.pop(key, None)
                if value and (record := read_versioned(value, _DECODER, EVIDENCE_VERSION)):
                    self._records[key] = record
            self._offset = offset + 1
        if [*self._records.values()] != self.current.records:
            forgotten = ForgetList(self._records.values(), self._secret)
            forgotten.require_secret()
            self.current = forgotten
        return self.current

    def read(self, until: threading.Event | None = None) -> ForgetList:
        """Reads the identity evidence to its end, and then follows it `until` that is set."""
        with closing(KafkaLog(self._settings.kafka, self._settings.topics.evidence)) as log:
            self.catch_up(log)
            while until and not until.is_set():
                self.catch_up(log)
        return self.current

    def load(self, health: Health, stopping: threading.Event) -> None:
        """For a worker, before its first document. Waits out outages."""
        retry(self.read, health=health, name=CHECK, stopping=stopping, errors=_OUTAGES)

    def follow(self, health: Health, stopping: threading.Event) -> None:
        """For a worker's thread, after `load`. Blocks until `stopping` is set."""
        # retry gives up with this error only once `stopping` is set.
        with suppress(UnavailableError):
            while not stopping.is_set():
                try:
                    self.read(until=stopping)
                except _OUTAGES:
                    self.load(health, stopping)


def add_to_list(
    settings: Settings,
    record: Forget,
    logs: Sequence[CompactedLog],
    awaited: Sequence[CompactedLog],
    wait_seconds: float,
) -> bool:
    """True once the writer of each `awaited` log has confirmed that nothing is left."""
    offsets = {log: log.append([encoded(record)])[0] for log in logs}
    deadline = time.monotonic() + wait_seconds

    def is_confirmed(log: CompactedLog) -> bool:
        reader = ForgetReader(settings, offsets[log])
        while not any(r.applied and r.digest == record.digest for r in reader.current.records):
            if time.monotonic() >= deadline:
                return False
            reader.catch_up(log)
        return True

    return all(map(is_confirmed, awaited))


def take_off_list(settings: Settings, name: str, logs: Sequence[CompactedLog]) -> bool:
    """False if it was not on the list."""
    found = [ForgetReader(settings).catch_up(log).records_of(name) for log in logs]
    for log, records in zip(logs, found, strict=True):
        log.append([(record.key.encode(), None) for record in records])
    return any(found)
