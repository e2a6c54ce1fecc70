"""Publishing that returns only when the broker has confirmed every record."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from msgspec import Struct

from threatweave.domain.errors import BadInputError, UnavailableError
from threatweave.kafka.clients import client_config
from threatweave.settings import KafkaSettings
from threatweave.telemetry.health import FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, Health

log = logging.getLogger(__name__)

Headers = Sequence[tuple[str, bytes | None]]

# More than Kafka adds to one record, with compression that gains nothing.
FRAMING_BYTES = 1024
SLOW_SECONDS = 5.0


class Record(Struct, frozen=True):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    partition: int = -1
    timestamp: int = 0
    """Milliseconds since 1970; 0 is now."""

    @property
    def size(self) -> int:
        size = len(self.key or b"") + len(self.value or b"")
        for name, value in self.headers:
            size += len(name.encode()) + len(value or b"") + 10
        return size


def record_limit(kafka: KafkaSettings) -> int:
    """The largest `Record.size` that is sure to be taken."""
    return kafka.max_message_bytes - FRAMING_BYTES - kafka.max_message_bytes // 1000


class Publisher:
    """An idempotent producer with acks=all, for one writer at a time.

    With no `patience` (seconds) it waits out any outage or refusal, with readiness off.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        health: Health | None = None,
        patience: float | None = None,
        name: str = "publishing",
    ) -> None:
        self._limit = record_limit(kafka)
        self._health = health or Health()
        self._patience = patience
        self._name = name
        self._closed = threading.Event()
        self._config = client_config(kafka) | {
            "enable.idempotence": True,
            "acks": "all",
            "compression.type": kafka.compression,
            # The partitions that Java clients would choose for the same keys.
            "partitioner": "murmur2_random",
            "message.timeout.ms": 0,
            "batch.size": min(2**19, self._limit),
            "queue.buffering.max.messages": 0,
        }
        self._producer = Producer(self._config)

    def publish(self, records: Sequence[Record]) -> list[int]:
        """Returns each record's offset.

        After a refusal, all records from the first refused one go again, to keep their order.
        """
        if any(record.size > self._limit for record in records):
            raise BadInputError(
                f"A record is larger than the {self._limit} bytes that kafka.max_message_bytes "
                "and the topics allow",
                "too_large",
            )
        started = time.monotonic()
        pause = FIRST_PAUSE_SECONDS
        offsets: list[int] = []
        while len(offsets) < len(records):
            error = self._send(records[len(offsets) :], offsets, started)
            if error is None:
                break
            trouble = f"Kafka refused a record for {records[len(offsets)].topic}: {error.str()}"
            # A refusal leaves a gap in the producer's sequence, and some errors end it for good.
            self._producer = Producer(self._config)
            self._wait_on(trouble, started)
            self._closed.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        self._health.report(self._name, True)
        return offsets

    def poll(self) -> None:
        """Serves the client's log and renews its OAuth token while there is nothing to publish."""
        # A fatal error comes up again in the next publish, which deals with it.
        with suppress(KafkaException):
            self._producer.poll(0)

    def close(self) -> None:
        """Makes a waiting `publish` give up."""
        self._closed.set()

    def _send(
        self, records: Sequence[Record], offsets: list[int], started: float
    ) -> KafkaError | None:
        """Adds the offsets up to the first refusal, and returns that refusal."""
        answers: dict[int, int | KafkaError] = {}

        def delivered(index: int, error: KafkaError | None, message: Message) -> None:
            answers[index] = error or message.offset() or 0

        for index, record in enumerate(records):
            try:
                self._producer.produce(
                    record.topic,
                    record.value,
                    record.key,
                    record.partition,
                    on_delivery=partial(delivered, index),
                    headers=list(record.headers),
                    timestamp=record.timestamp,
                )
            except KafkaException as refusal:
                answers[index] = refusal.args[0]
            except BufferError:
                answers[index] = KafkaError(KafkaError._QUEUE_FULL)
        while len(answers) < len(records):
            with suppress(KafkaException):
                if self._producer.flush(SLOW_SECONDS):
                    self._wait_on("Kafka has not confirmed a delivery", started)
        for _, answer in sorted(answers.items()):
            if isinstance(answer, KafkaError):
                return answer
            offsets.append(answer)
        return None

    def _wait_on(self, trouble: str, started: float) -> None:
        self._health.report(self._name, False)
        waited = time.monotonic() - started
        if self._closed.is_set() or (self._patience is not None and waited >= self._patience):
            # Or they would still go out with the next call.
            self._producer.purge(in_flight=False)
            raise UnavailableError(trouble)
        log.warning("%s; still trying", trouble)
