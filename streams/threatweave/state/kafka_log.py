"""The compacted topics on the brokers, as the writers and the commands read and write them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, TopicPartition

from threatweave.domain.errors import UnavailableError
from threatweave.kafka.clients import reader
from threatweave.kafka.publisher import Publisher, Record
from threatweave.kafka.topics import ensure_topics
from threatweave.settings import KafkaSettings, Settings
from threatweave.state.compacted import KeyValue, LogPair, LogRecord
from threatweave.state.replica import Replica
from threatweave.telemetry.health import Health

PATIENCE_SECONDS = 30.0
# An idle writer sleeps on the evidence, and only glances at its events.
SLEEP_SECONDS, GLANCE_SECONDS = 0.25, 0.01


class KafkaLog:
    """Partition 0, whatever the topic has: a writer needs all of it in one order.

    `exports` gives the records for other topics that go with those of this one.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        name: str,
        publisher: Publisher | None = None,
        wait_seconds: float = SLEEP_SECONDS,
        exports: Callable[[Sequence[KeyValue]], Iterable[Record]] = lambda _: (),
    ) -> None:
        self._name = name
        self._publisher = publisher or Publisher(kafka, patience=PATIENCE_SECONDS)
        self._wait_seconds = wait_seconds
        self._exports = exports
        self._consumer = reader(kafka, **{"enable.partition.eof": True})
        self._position: int | None = None
        self._at_end = False
        self._silent_seconds = 0.0

    def read(self, offset: int, limit: int) -> tuple[list[LogRecord], bool]:
        if offset != self._position:
            self._consumer.assign([TopicPartition(self._name, 0, offset)])
            self._position, self._at_end = offset, False
        self._publisher.poll()
        first = self._consumer.poll(self._wait_seconds)
        if first is None:
            self._silent_seconds += 0 if self._at_end else self._wait_seconds
            if self._silent_seconds > PATIENCE_SECONDS:
                raise UnavailableError(f"Kafka sends nothing from {self._name}")
            return [], self._at_end
        self._silent_seconds = 0
        records = []
        reached_end = False
        for message in [first, *self._consumer.consume(limit - 1, 0)]:
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise UnavailableError(f"Cannot read {self._name}: {error.str()}")
            self._at_end = error is not None
            reached_end |= self._at_end
            if not error:
                records.append(
                    LogRecord(message.offset() or 0, message.key() or b"", message.value())
                )
        if records:
            self._position = records[-1].offset + 1
        return records, reached_end

    def append(self, records: Sequence[KeyValue]) -> list[int]:
        if not records:
            return []
        # The exports go first: after a crash, only what this topic lacks is sent again.
        self._publisher.publish(list(self._exports(records)))
        return self._publisher.publish(
            [Record(self._name, key, value, partition=0) for key, value in records]
        )

    def close(self) -> None:
        self._consumer.close()


def topic_names(settings: Settings, kind: type[Replica[Any]]) -> list[str]:
    """Of the evidence, and of the events."""
    return [getattr(settings.topics, name) for name in (kind.EVIDENCE, kind.NAME)]


@contextmanager
def open_logs(
    settings: Settings, kind: type[Replica[Any]], health: Health | None = None
) -> Iterator[LogPair]:
    kafka = settings.kafka
    exports, noted = partial(kind.exports, settings), partial(kind.evidence_exports, settings)
    evidence_topic, events_topic = topic_names(settings, kind)
    with (
        closing(Publisher(kafka, health, PATIENCE_SECONDS, kind.NAME)) as publisher,
        closing(KafkaLog(kafka, evidence_topic, publisher, exports=noted)) as evidence,
        closing(KafkaLog(kafka, events_topic, publisher, GLANCE_SECONDS, exports)) as events,
    ):
        yield LogPair(evidence, events)


@contextmanager
def connected(settings: Settings, kind: type[Replica[Any]]) -> Iterator[LogPair]:
    """For a command. Raises SetupError, with the remedy, if one of the topics is missing."""
    ensure_topics(settings, create=False, only=topic_names(settings, kind))
    with open_logs(settings, kind) as logs:
        yield logs
