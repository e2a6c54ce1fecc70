"""The forget list on the brokers.

Workers and commands read it from the identity evidence. The indicator evidence gets a copy of each
entry, so that each writer sees it in order with the records that it must clean.
"""

import time
from collections.abc import Sequence

import msgspec

from threatweave.domain.statements import EVIDENCE_VERSION, Forget
from threatweave.settings import Settings
from threatweave.state.compacted import CompactedLog, encoded, read_versioned
from threatweave.state.following import ListReader
from threatweave.state.forgetting import ForgetList, secret_of

_DECODER = msgspec.json.Decoder(Forget)


class ForgetReader(ListReader):
    """Its `current` list is replaced as a whole, so other threads may use it at any time."""

    NAME, TOPIC = "forget", "evidence"

    def __init__(self, settings: Settings, offset: int = 0) -> None:
        super().__init__(settings, offset)
        self._secret = secret_of(settings.clusters)
        self._records: dict[bytes, Forget] = {}
        self.current = ForgetList((), self._secret)

    def _take(self, key: bytes, value: bytes | None) -> None:
        if key.startswith(b"forget/"):
            self._records.pop(key, None)
            if value and (record := read_versioned(value, _DECODER, EVIDENCE_VERSION)):
                self._records[key] = record

    def catch_up(self, log: CompactedLog) -> None:
        """Raises SetupError if the list needs a secret that these settings lack."""
        super().catch_up(log)
        if [*self._records.values()] != self.current.records:
            forgotten = ForgetList(self._records.values(), self._secret)
            forgotten.require_secret()
            self.current = forgotten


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
    found = []
    for log in logs:
        reader = ForgetReader(settings)
        reader.catch_up(log)
        found.append(reader.current.records_of(name))
    for log, records in zip(logs, found, strict=True):
        log.append([(record.key.encode(), None) for record in records])
    return any(found)
