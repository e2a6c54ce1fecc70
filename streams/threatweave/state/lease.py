"""Choosing the one writer: whoever Kafka gives partition 0 of its evidence topic.

Kafka cannot stop a writer that has lost the partition from publishing. The lease makes that rare,
and the next writer corrects whatever got through.
"""

import json

from confluent_kafka import OFFSET_END, Consumer, KafkaError, TopicPartition

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.clients import reader
from threatweave.settings import Settings

_REFUSALS = (KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.INVALID_SESSION_TIMEOUT)
REPORT_SECONDS = 1


class Lease:
    def __init__(self, settings: Settings, role: str, evidence_topic: str) -> None:
        session_ms = int(settings.clusters.takeover_seconds * 1000)
        self.has_joined = False
        self._is_held = False
        self._unsettled_seconds = 0
        # A sound rebalance waits one session at most, for a member that has died.
        self._patience_seconds = 2 * settings.clusters.takeover_seconds
        self._group = f"{settings.kafka.group}-{role}"
        self._consumer = reader(
            settings.kafka,
            **{
                "group.id": self._group,
                # The role stays with the worker that has the store when others come and go.
                "partition.assignment.strategy": "cooperative-sticky",
                "session.timeout.ms": session_ms,
                "heartbeat.interval.ms": min(session_ms // 6, 2000),
                # librdkafka retries a join for ever and in silence. Only its statistics tell.
                "statistics.interval.ms": REPORT_SECONDS * 1000,
                "stats_cb": self._note_state,
            },
        )
        self._consumer.subscribe([evidence_topic], on_assign=self._gain, on_revoke=self._lose)

    def is_held(self, wait_seconds: float = 0) -> bool:
        """Call it every few minutes at least, or Kafka takes this worker for hung.

        Raises UnavailableError while the group does not settle, since then nobody may be writing.
        """
        message = self._consumer.poll(wait_seconds)
        if message is not None and (error := message.error()):
            raise (SetupError if error.code() in _REFUSALS else UnavailableError)(
                f"Cannot stay in the group {self._group} (see clusters.takeover_seconds):"
                f" {error.str()}"
            )
        if self._unsettled_seconds > self._patience_seconds:
            raise UnavailableError(
                f"The group {self._group} has chosen no writer in {self._unsettled_seconds} s"
            )
        return self._is_held

    def close(self) -> None:
        self._consumer.close()

    def _note_state(self, statistics: str) -> None:
        group = json.loads(statistics)["cgrp"]
        is_settled = (group["state"], group["join_state"]) == ("up", "steady")
        self._unsettled_seconds = 0 if is_settled else self._unsettled_seconds + REPORT_SECONDS

    def _gain(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
            self._is_held |= partition.partition == 0
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.has_joined = True

    def _lose(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._is_held &= all(partition.partition != 0 for partition in partitions)
