"""Checks that keep readiness and lag true while no message is moving."""

import threading
from collections.abc import Callable, Collection

from confluent_kafka import KafkaException, TopicPartition

from threatweave.domain.errors import UnavailableError
from threatweave.kafka.clients import REQUEST_SECONDS, reader
from threatweave.settings import KafkaSettings
from threatweave.telemetry.health import Health, retry
from threatweave.telemetry.metrics import Metrics

CHECK_SECONDS = 5.0

Place = tuple[str, int]


def keep_checking(
    check: Callable[[], None], name: str, health: Health, stopping: threading.Event
) -> None:
    while not stopping.wait(CHECK_SECONDS):
        retry(check, health=health, name=name, stopping=stopping)


class LagMeter:
    """Asks the brokers, since a consumer that has stopped fetching no longer sees the end."""

    def __init__(
        self, kafka: KafkaSettings, metrics: Metrics, assignment: Callable[[], Collection[Place]]
    ) -> None:
        self._client = reader(kafka, **{"group.id": kafka.group})
        self._lag = metrics.lag
        self._assignment = assignment
        self._shown: set[Place] = set()

    def measure(self) -> None:
        places = {(topic, partition) for topic, partition in self._assignment()}
        for place in self._shown - places:
            self._lag.remove(*place)
        self._shown = places
        client = self._client
        client.poll(0)
        try:
            if not places:
                client.list_topics(timeout=REQUEST_SECONDS)
                return
            for topic in {topic for topic, _ in places}:
                # Or the client would go on asking a partition's former leader.
                client.list_topics(topic, timeout=REQUEST_SECONDS)
            for at in client.committed([TopicPartition(*p) for p in places], REQUEST_SECONDS):
                first, end = client.get_watermark_offsets(at, REQUEST_SECONDS)
                self._lag.labels(at.topic, at.partition).set(max(0, end - max(at.offset, first)))
        except KafkaException as error:
            raise UnavailableError(f"Kafka did not answer: {error.args[0].str()}") from None
