"""The two identity topics, as the cluster writer and the commands read and write them."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import msgspec
from confluent_kafka import KafkaError, TopicPartition

from threatweave.domain.clusters import ClusterEvent
from threatweave.domain.errors import UnavailableError
from threatweave.export.stix import cluster_bundles
from threatweave.kafka.clients import reader
from threatweave.kafka.publisher import Publisher, Record, record_limit
from threatweave.settings import KafkaSettings, Settings
from threatweave.state.clusters.replica import Entry, Topics
from threatweave.telemetry.health import Health

PATIENCE_SECONDS = 30.0
CHECK = "clusters"
"""The writer's name in the readiness probe."""


class KafkaTopic:
    """Partition 0, whatever the topic has: clusters need all the evidence in one order."""

    def __init__(
        self, kafka: KafkaSettings, name: str, publisher: Publisher, wait_seconds: float
    ) -> None:
        self._name = name
        self._publisher = publisher
        self._wait_seconds = wait_seconds
        self._consumer = reader(kafka, **{"enable.partition.eof": True})
        self._position: int | None = None
        self._at_end = False
        self._silent_seconds = 0.0

    def read(self, offset: int, limit: int) -> tuple[list[Entry], bool]:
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
        entries = []
        reached_end = False
        for message in [first, *self._consumer.consume(limit - 1, 0)]:
            error = message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise UnavailableError(f"Cannot read {self._name}: {error.str()}")
            self._at_end = error is not None
            reached_end |= self._at_end
            if not error:
                entries.append(Entry(message.offset() or 0, message.key() or b"", message.value()))
        if entries:
            self._position = entries[-1].offset + 1
        return entries, reached_end

    def append(self, records: Sequence[tuple[bytes, bytes | None]]) -> list[int]:
        if not records:
            return []
        return self._publisher.publish(
            [Record(self._name, key, value, partition=0) for key, value in records]
        )

    def close(self) -> None:
        self._consumer.close()


class ClusterTopic(KafkaTopic):
    """With the STIX export on, each event is also published as a grouping."""

    def __init__(self, settings: Settings, publisher: Publisher, wait_seconds: float) -> None:
        super().__init__(settings.kafka, settings.topics.clusters, publisher, wait_seconds)
        self._settings = settings

    def append(self, records: Sequence[tuple[bytes, bytes | None]]) -> list[int]:
        # The groupings go first: after a crash, only what the cluster topic lacks is sent again.
        if self._settings.exports.stix and records:
            self._publisher.publish(list(self._groupings(records)))
        return super().append(records)

    def _groupings(self, records: Sequence[tuple[bytes, bytes | None]]) -> Iterator[Record]:
        limit = record_limit(self._settings.kafka)
        for key, value in records:
            if value:
                event = msgspec.json.decode(value, type=ClusterEvent)
                for bundle in cluster_bundles(event, limit - len(key)):
                    yield Record(self._settings.topics.stix, key, msgspec.json.encode(bundle))


@contextmanager
def open_topics(settings: Settings, health: Health | None = None) -> Iterator[Topics]:
    kafka, names = settings.kafka, settings.topics
    with (
        closing(Publisher(kafka, health, PATIENCE_SECONDS, CHECK)) as publisher,
        # An idle writer sleeps on the evidence, and only glances at the clusters.
        closing(KafkaTopic(kafka, names.evidence, publisher, 0.25)) as evidence,
        closing(ClusterTopic(settings, publisher, 0.01)) as clusters,
    ):
        yield Topics(evidence, clusters)
