"""The first contact with the brokers: check the login, and make or check the topics."""

import logging
import re
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ClusterMetadata, ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.clients import REQUEST_SECONDS, client_config, oauth_token, ssl_context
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


class TopicState(NamedTuple):
    name: str
    partitions: int
    max_message_bytes: int | None
    """None where the broker does not say."""
    created: bool


def wanted_topics(settings: Settings) -> dict[str, dict[str, str]]:
    """Each topic in use, and the configuration that it is made with."""
    topics = settings.topics
    plain = [*topics.inputs, topics.entities, topics.documents]
    plain += [topics.ecs] * settings.exports.ecs + [topics.stix] * settings.exports.stix
    sized = {"max.message.bytes": str(settings.kafka.max_message_bytes)}
    return dict.fromkeys(plain, sized) | {
        topics.dead_letters: sized | {"retention.ms": str(DEAD_LETTER_RETENTION_MS)},
        topics.evidence: sized | COMPACTED,
        topics.clusters: sized | COMPACTED,
        topics.indicator_evidence: sized | COMPACTED,
        topics.indicators: sized | COMPACTED,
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
            if setting and not _DROPPED.search(error.str()):
                raise SetupError(f"Check kafka.{setting}: {error.str()}")
    cause = next((e.str() for e in errors if e.code() != KafkaError._ALL_BROKERS_DOWN), "no answer")
    raise UnavailableError(f"Cannot reach kafka.brokers ({kafka.brokers}): {cause}")


def ensure_topics(
    settings: Settings, *, create: bool, only: list[str] | None = None
) -> list[TopicState]:
    """Makes the missing topics, if `create`. A topic that exists is never changed."""
    admin, cluster = connect(settings.kafka)
    wanted = {k: v for k, v in wanted_topics(settings).items() if only is None or k in only}
    partitions = {name: len(topic.partitions) for name, topic in cluster.topics.items()}
    missing = [name for name in wanted if name not in partitions]
    if missing and not create:
        raise SetupError(
            f"No topic {', '.join(missing)}, or no right to see it: run `threatweave topics`"
        )
    for name in missing:
        partitions[name] = _create(admin, settings, name, wanted[name], len(cluster.brokers))
    # The demo's broker has no controller, and would never answer.
    configs = _describe(admin, list(wanted)) if cluster.controller_id in cluster.brokers else {}
    states = []
    for name, wish in wanted.items():
        config = configs.get(name, {})
        if "cleanup.policy" in wish and config.get("cleanup.policy", "compact") != "compact":
            raise SetupError(f"Set cleanup.policy=compact on {name}, or its records will expire")
        limit = int(config.get("max.message.bytes") or 0) or None
        states.append(TopicState(name, partitions[name], limit, name in missing))
    return states


def sized_for(kafka: KafkaSettings, topics: list[TopicState]) -> KafkaSettings:
    """Lowers the message limit to what all of these topics take."""
    for topic in topics:
        if topic.max_message_bytes and topic.max_message_bytes < kafka.max_message_bytes:
            log.warning("%s limits records to %d bytes", topic.name, topic.max_message_bytes)
            kafka = kafka.model_copy(update={"max_message_bytes": topic.max_message_bytes})
    return kafka


def _create(
    admin: AdminClient, settings: Settings, name: str, config: dict[str, str], brokers: int
) -> int:
    partitions = 1 if "cleanup.policy" in config else settings.kafka.partitions
    replication = settings.kafka.replication or min(3, brokers)
    if replication >= 3:
        config = config | {"min.insync.replicas": "2"}
    topic = NewTopic(name, partitions, replication, config=config)
    try:
        admin.create_topics([topic], request_timeout=3 * REQUEST_SECONDS)[name].result()
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise (UnavailableError if _is_outage(error) else SetupError)(
                f"Cannot create the topic {name}: {error.str()}"
            ) from None
    return partitions


def _describe(admin: AdminClient, names: list[str]) -> dict[str, dict[str, Any]]:
    resources = [ConfigResource("topic", name) for name in names]
    configs = {}
    for resource, answer in admin.describe_configs(
        resources, request_timeout=REQUEST_SECONDS
    ).items():
        try:
            configs[resource.name] = {key: entry.value for key, entry in answer.result().items()}
        except KafkaException as failure:
            trouble = f"Cannot read the configuration of {resource.name}: {failure.args[0].str()}"
            if _is_outage(failure.args[0]):
                raise UnavailableError(trouble) from None
            log.warning("%s", trouble)
    return configs


def _is_outage(error: KafkaError) -> bool:
    return error.code() in (
        KafkaError._TIMED_OUT,
        KafkaError._TRANSPORT,
        KafkaError.REQUEST_TIMED_OUT,
        KafkaError.NOT_CONTROLLER,
    )
