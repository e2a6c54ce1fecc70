"""The first contact with the brokers: check the login, and make or check the topics."""

import logging
import re
import time
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata  # type: ignore[attr-defined]

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.clients import REQUEST_SECONDS, client_config, oauth_token, ssl_context
from threatweave.kafka.creation import SIZE, TopicMaker, read_configs
from threatweave.settings import KafkaSettings, Settings

log = logging.getLogger(__name__)

DEAD_LETTER_RETENTION_MS = 30 * 24 * 3600 * 1000
COMPACTED = {
    "cleanup.policy": "compact",
    # Kafka never compacts the segment being written, so these bound how long a forgotten
    # identifier stays on the brokers.
    "segment.ms": str(24 * 3600 * 1000),
    "max.compaction.lag.ms": str(24 * 3600 * 1000),
    "delete.retention.ms": str(7 * 24 * 3600 * 1000),
}
# A handshake also fails when a broker restarts under it, which is no wrong setting.
_DROPPED = re.compile(
    r"Disconnected|reset by peer|Broker transport failure|Timed out|unexpected eof"
)

# With TLS 1.3 this comes after the handshake, as a broken connection.
_REFUSED_CERTIFICATE = re.compile(r"alert (.*certificate|unknown ca)")


class TopicState(NamedTuple):
    name: str
    partitions: int
    max_message_bytes: int | None
    """None where the broker does not say."""
    created: bool


def wanted_topics(settings: Settings) -> dict[str, dict[str, str]]:
    """Each topic of a worker, and what it is made with besides its size and its replicas."""
    topics = settings.topics
    plain = [*topics.inputs, topics.entities, topics.documents]
    plain += [topics.ecs] * settings.exports.ecs + [topics.stix] * settings.exports.stix
    return {name: {} for name in plain} | {
        # The brokers' clock puts the crawls of a document in order, whatever its producers' say.
        **{name: {"message.timestamp.type": "LogAppendTime"} for name in topics.inputs},
        topics.dead_letters: {"retention.ms": str(DEAD_LETTER_RETENTION_MS)},
        topics.evidence: COMPACTED,
        topics.clusters: COMPACTED,
        topics.indicator_evidence: COMPACTED,
        topics.indicators: COMPACTED,
    }


def connect(kafka: KafkaSettings) -> tuple[AdminClient, ClusterMetadata]:
    """Raises SetupError for a refused login or certificate, UnavailableError for silence."""
    ssl_context(kafka.tls)
    if kafka.sasl and kafka.sasl.mechanism == "OAUTHBEARER":
        oauth_token(kafka.sasl)
    errors: list[KafkaError] = []
    config: dict[str, Any] = {"error_cb": errors.append, "log_level": 0}
    admin = AdminClient(client_config(kafka) | config)
    for timeout in (1.0, 2.0, REQUEST_SECONDS - 3):
        try:
            return admin, admin.list_topics(timeout=timeout)
        except KafkaException:
            admin.poll(0)
        for error in errors:
            setting = {KafkaError._AUTHENTICATION: "sasl", KafkaError._SSL: "tls"}.get(error.code())
            if _REFUSED_CERTIFICATE.search(error.str()):
                raise SetupError(f"Check kafka.tls.cert_file: {error.str()}")
            if setting and not _DROPPED.search(error.str()):
                raise SetupError(f"Check kafka.{setting}: {error.str()}")
    cause = next((e.str() for e in errors if e.code() != KafkaError._ALL_BROKERS_DOWN), "no answer")
    raise UnavailableError(f"Cannot reach kafka.brokers ({kafka.brokers}): {cause}")


def ensure_topics(
    settings: Settings, *, create: bool, only: list[str] | None = None
) -> list[TopicState]:
    """Makes the missing topics, if `create`. A topic that exists is never changed.

    Without `only`, they are those of a worker.
    """
    admin, cluster = connect(settings.kafka)
    wanted = wanted_topics(settings)
    if only is not None:
        wanted[settings.topics.replays] = {"cleanup.policy": "compact"}
        wanted = {name: config for name, config in wanted.items() if name in only}
    missing = [name for name in wanted if name not in cluster.topics]
    if missing and not create:
        raise SetupError(
            f"No topic {', '.join(missing)}, or no right to see it: run `threatweave topics`"
        )
    configs: dict[str, dict[str, str]] = {}
    if missing:
        maker = TopicMaker(admin, cluster, settings.kafka)
        for name in missing:
            partitions = 1 if "cleanup.policy" in wanted[name] else settings.kafka.partitions
            if config := maker.make(name, partitions, wanted[name]):
                configs[name] = config
        cluster = _once_known(admin, missing)
    # The demo's broker has no controller, and would never answer.
    if cluster.controller_id in cluster.brokers:
        others = [name for name in wanted if name not in configs]
        for name, entries in read_configs(admin, "topic", others).items():
            configs[name] = {key: entry.value for key, entry in entries.items()}
    states = []
    for name, wish in wanted.items():
        config = configs.get(name, {})
        if "cleanup.policy" in wish and config.get("cleanup.policy", "compact") != "compact":
            raise SetupError(f"Set cleanup.policy=compact on {name}, or its records will expire")
        limit = int(config.get(SIZE) or 0) or None
        states.append(
            TopicState(name, len(cluster.topics[name].partitions), limit, name in missing)
        )
    return states


def sized_for(kafka: KafkaSettings, topics: list[TopicState]) -> KafkaSettings:
    """Lowers the message limit to what all of these topics take."""
    for topic in topics:
        if topic.max_message_bytes and topic.max_message_bytes < kafka.max_message_bytes:
            log.warning("%s limits records to %d bytes", topic.name, topic.max_message_bytes)
            kafka = kafka.model_copy(update={"max_message_bytes": topic.max_message_bytes})
    return kafka


def _once_known(admin: AdminClient, names: list[str]) -> ClusterMetadata:
    """Brokers hear of a new topic a moment after the controller has made it."""
    deadline = time.monotonic() + 3 * REQUEST_SECONDS
    while time.monotonic() < deadline:
        with suppress(KafkaException):
            cluster = admin.list_topics(timeout=REQUEST_SECONDS)
            if cluster.topics.keys() >= set(names):
                return cluster
        time.sleep(0.05)
    raise UnavailableError(f"The brokers do not yet list the new topics {', '.join(names)}")
