"""Making a topic that suits the cluster: its replicas, and the largest message that it allows."""

import logging
from collections.abc import Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.clients import REQUEST_SECONDS
from threatweave.settings import KafkaSettings

log = logging.getLogger(__name__)

SIZE = "max.message.bytes"
USUAL_REPLICAS = 3
BROKERS_DEFAULT = -1
_SMALLER_SIZES = (2**24, 2**23, 2**22, 2**21, 2**20, 10**6)
_REFUSED_CONFIG = (
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_REQUEST,
)
_OUTAGES = (
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NOT_CONTROLLER,
    # A broker hears of a new topic a moment after it is made.
    KafkaError.UNKNOWN_TOPIC_OR_PART,
)


class TopicMaker:
    def __init__(self, admin: AdminClient, cluster: ClusterMetadata, kafka: KafkaSettings) -> None:
        self._admin = admin
        broker = str(min(cluster.brokers))
        config = read_configs(admin, "broker", [broker]).get(broker, {})
        self._replicas = kafka.replication or _replicas(config, len(cluster.brokers))
        self._safety = {}
        if (
            self._replicas >= USUAL_REPLICAS
            and int(_chosen(config, "min.insync.replicas") or 0) < 2
        ):
            self._safety["min.insync.replicas"] = "2"
        largest = kafka.max_message_bytes
        if request := config.get("socket.request.max.bytes"):
            # A larger request is dropped with no answer.
            largest = min(largest, max(int(request.value) - 2**16, 2**14))
        self._sizes = [largest, *(size for size in _SMALLER_SIZES if size < largest)]

    def make(self, name: str, partitions: int, config: Mapping[str, str]) -> dict[str, str] | None:
        """Returns the configuration that it was made with, or None if another was quicker.

        Hosted services refuse large messages without saying in a fixed form what they allow, so
        ever smaller sizes are tried.
        """
        for size in self._sizes:
            sized = {**config, **self._safety, SIZE: str(size)}
            error = self._create(NewTopic(name, partitions, self._replicas, config=sized))
            if error is None:
                self._sizes = self._sizes[self._sizes.index(size) :]
                return sized
            if error.code() not in _REFUSED_CONFIG:
                break
        assert error
        if error.code() == KafkaError.TOPIC_ALREADY_EXISTS:
            return None
        if error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
            wanted = "its default" if self._replicas == BROKERS_DEFAULT else self._replicas
            raise UnavailableError(
                f"Too few brokers are up to make {name} with {wanted} replicas. Wait for them, "
                f"or set kafka.replication: {error.str()}"
            )
        raise (UnavailableError if error.code() in _OUTAGES else SetupError)(
            f"Cannot create the topic {name}: {error.str()}"
        )

    def _create(self, topic: NewTopic) -> KafkaError | None:
        (answer,) = self._admin.create_topics([topic], request_timeout=3 * REQUEST_SECONDS).values()
        try:
            answer.result()
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            return error
        return None


def _replicas(config: Mapping[str, Any], brokers: int) -> int:
    """The brokers that are up prove little, as the cluster may still be starting.

    Kafka's own default is one replica, so a default that nobody chose does not count. The topic
    of the groups' offsets then tells how large the cluster is meant to be.
    """
    if default := _chosen(config, "default.replication.factor"):
        return int(default)
    if offsets := config.get("offsets.topic.replication.factor"):
        return min(USUAL_REPLICAS, max(brokers, int(offsets.value)))
    return USUAL_REPLICAS if brokers >= USUAL_REPLICAS else BROKERS_DEFAULT


def _chosen(config: Mapping[str, Any], name: str) -> str | None:
    entry = config.get(name)
    return entry.value if entry and not entry.is_default else None


def read_configs(admin: AdminClient, kind: str, names: list[str]) -> dict[str, dict[str, Any]]:
    """The ConfigEntry objects of each topic or broker whose configuration we may read."""
    resources = [ConfigResource(kind, name) for name in names]
    answers = admin.describe_configs(resources, request_timeout=REQUEST_SECONDS) if names else {}
    configs = {}
    for resource, answer in answers.items():
        try:
            configs[resource.name] = answer.result()
        except KafkaException as failure:
            error = failure.args[0]
            trouble = f"Cannot read the configuration of the {kind} {resource.name}: {error.str()}"
            if error.code() in _OUTAGES:
                raise UnavailableError(trouble) from None
            log.warning("%s", trouble)
    return configs
