"""Reads the topics for one destination, and commits only what the destination has confirmed."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.domain.events import SCHEMA_VERSION
from threatweave.domain.indicators import IndicatorEvent
from threatweave.domain.tlp import Tlp, is_within
from threatweave.export.stix_core import StixObject, marking_of
from threatweave.kafka.clients import reader
from threatweave.kafka.topics import connect, ensure_topics
from threatweave.settings import Settings
from threatweave.sinks.delivery.mirror import Fate, Mirror, Revision, StixRecord
from threatweave.state.compacted import read_versioned
from threatweave.state.indicators.revoked_ids import RevokedIds
from threatweave.state.kafka_log import KafkaLog
from threatweave.telemetry.health import Health, retry

log = logging.getLogger(__name__)

BATCH_RECORDS = 5000
POLL_SECONDS = 0.25
_EVENTS = msgspec.json.Decoder(IndicatorEvent)
_FORBIDDEN = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


class _StixRecord(msgspec.Struct):
    objects: list[StixObject]


class Follower:
    """Each destination has its own consumer group. A second process in it waits as a standby."""

    def __init__(
        self, settings: Settings, mirror: Mirror[Any], ceiling: Tlp, health: Health
    ) -> None:
        self._settings = settings
        self._mirror = mirror
        self._delivery = mirror.delivery
        self._ceiling = ceiling
        self._health = health
        self._unread: set[tuple[str, int]] | None = None
        """The partitions whose end has not been seen. None until the group has assigned any."""
        self._rewound: set[tuple[str, int]] = set()
        self._has_had_turn = False

    def run(self, *, from_beginning: bool, follow: bool) -> None:
        """Until `stopping` is set, or without `follow` until all that the topics hold is sent."""
        kafka, name, stopping = self._settings.kafka, self._delivery.name, self._delivery.stopping
        topics = self._patiently("kafka", self._topics) if follow else self._topics()
        config = {
            "group.id": f"{kafka.group}.deliver.{name}",
            "enable.partition.eof": True,
            "session.timeout.ms": round(kafka.session_seconds * 1000),
            "heartbeat.interval.ms": round(kafka.session_seconds * 100),
            # Through an outage we keep our turn, or a late retry could undo a standby's work.
            "max.poll.interval.ms": 24 * 3600 * 1000,
        }
        with closing(reader(kafka, **config)) as consumer, ExitStack() as stack:
            read_revocations = self._revocations(stack, topics)
            consumer.subscribe(topics, on_assign=partial(self._assigned, from_beginning))
            while not stopping.is_set() and (follow or self._unread != set()):
                records = [
                    m for m in consumer.consume(BATCH_RECORDS, POLL_SECONDS) if self._is_record(m)
                ]
                if records:
                    self._patiently("kafka", read_revocations)
                fates = Counter(map(self._take, records))
                self._patiently(name, self._mirror.flush)
                if records:
                    _commit(consumer)
                    self._delivery.tally.update(fates)
                    log.info("Delivered", extra={str(fate): n for fate, n in fates.items()})
        if not follow and self._unread == set() and not self._has_had_turn:
            raise UnavailableError(
                f"Another `deliver {name}` of this kafka.group is at work. Stop it, and try again."
            )

    def _patiently(self, name: str, action: Callable[[], Any]) -> Any:
        return retry(action, health=self._health, name=name, stopping=self._delivery.stopping)

    def _topics(self) -> list[str]:
        settings, names = self._settings, self._settings.topics
        ensure_topics(settings, create=settings.kafka.create_topics, only=[names.indicators])
        if not self._mirror.takes_bundles:
            return [names.indicators]
        if names.stix in connect(settings.kafka)[1].topics:
            return [names.indicators, names.stix]
        log.warning("No topic %s, so indicators go without reports: set exports.stix", names.stix)
        return [names.indicators]

    def _revocations(self, stack: ExitStack, topics: list[str]) -> Callable[[], None]:
        """What brings the list of revoked ids up to date, if the STIX topic is read."""
        names = self._settings.topics
        if names.stix not in topics:
            return lambda: None
        ensure_topics(
            self._settings,
            create=self._settings.kafka.create_topics,
            only=[names.indicator_evidence],
        )
        self._delivery.revoked = revoked = RevokedIds(self._settings)
        evidence = KafkaLog(self._settings.kafka, names.indicator_evidence)
        return partial(revoked.catch_up, stack.enter_context(closing(evidence)))

    def _assigned(self, rewind: bool, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            if rewind and (partition.topic, partition.partition) not in self._rewound:
                partition.offset = OFFSET_BEGINNING
        consumer.assign(partitions)
        self._unread = {(partition.topic, partition.partition) for partition in partitions}
        self._rewound |= self._unread
        self._has_had_turn |= (self._settings.topics.indicators, 0) in self._unread
        self._health.serving = True
        log.info("Ready" if partitions else "Standing by")

    def _is_record(self, message: Message) -> bool:
        if not (error := message.error()):
            return True
        if error.code() == KafkaError._PARTITION_EOF and self._unread:
            self._unread.discard((message.topic() or "", message.partition() or 0))
        elif error.code() in _FORBIDDEN:
            raise SetupError(f"Kafka refuses to be read: {error.str()}")
        elif error.fatal():
            raise UnavailableError(f"Cannot read from Kafka: {error.str()}")
        elif error.code() != KafkaError._PARTITION_EOF:
            log.warning("Kafka: %s", error.str())
        return False

    def _take(self, message: Message) -> Fate:
        is_stix = message.topic() == self._settings.topics.stix
        try:
            return self._take_bundle(message) if is_stix else self._take_revision(message)
        except (msgspec.DecodeError, UnicodeError):
            return _unreadable(message)

    def _take_revision(self, message: Message) -> Fate:
        if (value := message.value()) is None:
            self._mirror.add(Revision((message.key() or b"").decode(), None))
            return "removed"
        if (event := read_versioned(value, _EVENTS, SCHEMA_VERSION)) is None:
            return _unreadable(message)
        if (view := event.view(self._ceiling)) is None:
            return "held_back"
        self._mirror.add(Revision(view.indicator.key, view))
        return "listed" if view.is_live(datetime.now(UTC)) else "removed"

    def _take_bundle(self, message: Message) -> Fate:
        if value := message.value():
            objects = msgspec.json.decode(value, type=_StixRecord).objects
            if not is_within(marking_of(objects), self._ceiling):
                return "held_back"
            self._mirror.add(StixRecord(objects))
        return "bundles"


def _unreadable(message: Message) -> Fate:
    place = {"topic": message.topic(), "offset": message.offset()}
    log.error("Skipped a record that cannot be read", extra=place)
    return "unreadable"


def _commit(consumer: Consumer) -> None:
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as error:
        log.warning("A batch may be sent again, as its commit failed: %s", error.args[0].str())
