"""A list that a process keeps in memory, from the records of an evidence topic."""

import threading
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from typing import ClassVar

from confluent_kafka import KafkaException

from threatweave.domain.errors import UnavailableError
from threatweave.settings import Settings
from threatweave.state.compacted import CompactedLog, records_from
from threatweave.state.kafka_log import KafkaLog
from threatweave.telemetry.health import Health, retry

_OUTAGES = (UnavailableError, KafkaException)


class ListReader(ABC):
    NAME: ClassVar[str]
    """In the readiness probe."""
    TOPIC: ClassVar[str]
    """Its name in the settings."""

    def __init__(self, settings: Settings, offset: int = 0) -> None:
        self._settings = settings
        self._offset = offset

    @abstractmethod
    def _take(self, key: bytes, value: bytes | None) -> None: ...

    def catch_up(self, log: CompactedLog) -> None:
        for offset, key, value in records_from(log, self._offset):
            self._take(key, value)
            self._offset = offset + 1

    def read(self, until: threading.Event | None = None) -> None:
        """Reads the topic to its end, and then follows it `until` that is set."""
        topic = getattr(self._settings.topics, self.TOPIC)
        with closing(KafkaLog(self._settings.kafka, topic)) as log:
            self.catch_up(log)
            while until and not until.is_set():
                self.catch_up(log)

    def load(self, health: Health, stopping: threading.Event) -> None:
        """Before the list's first use. Waits out outages."""
        retry(self.read, health=health, name=self.NAME, stopping=stopping, errors=_OUTAGES)

    def follow(self, health: Health, stopping: threading.Event) -> None:
        """For a thread of its own, after `load`. Blocks until `stopping` is set."""
        # retry gives up with this error only once `stopping` is set.
        with suppress(UnavailableError):
            while not stopping.is_set():
                try:
                    self.read(until=stopping)
                except _OUTAGES:
                    self.load(health, stopping)
