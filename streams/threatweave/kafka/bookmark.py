"""How far `replay` has come in the dead letters.

A group's offsets would expire after seven days, long before the letters do. So the place is a
record in a compacted topic, which never expires.
"""

from collections.abc import Mapping
from contextlib import closing

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicCollection

from threatweave.domain.errors import UnavailableError
from threatweave.kafka.clients import REQUEST_SECONDS, partitions_of, read_to_end, reader
from threatweave.kafka.publisher import Publisher, Record
from threatweave.kafka.topics import connect, ensure_topics
from threatweave.settings import Settings


class Bookmark:
    """`name` tells one kind of replay from another."""

    def __init__(self, settings: Settings, name: str) -> None:
        self._kafka, self._topic = settings.kafka, settings.topics.replays
        (state,) = ensure_topics(settings, create=self._kafka.create_topics, only=[self._topic])
        # By its id, since a topic that is deleted and made again starts its offsets afresh.
        self._key = f"{name}/{_topic_id(settings)}".encode()
        self.offsets = {} if state.created else self._read()
        """The next offset of each partition that has been replayed."""

    def move(self, offsets: Mapping[int, int], publisher: Publisher) -> None:
        self.offsets |= offsets
        publisher.publish([Record(self._topic, self._key, msgspec.json.encode(self.offsets))])

    def _read(self) -> dict[int, int]:
        latest = None
        with closing(reader(self._kafka, **{"enable.partition.eof": True})) as consumer:
            partitions = partitions_of(consumer, [self._topic], OFFSET_BEGINNING)
            for message in read_to_end(consumer, partitions):
                if message.key() == self._key:
                    latest = message.value()
        return msgspec.json.decode(latest, type=dict[int, int]) if latest else {}


def _topic_id(settings: Settings) -> str:
    admin, _ = connect(settings.kafka)
    letters = TopicCollection([settings.topics.dead_letters])
    (answer,) = admin.describe_topics(letters, request_timeout=REQUEST_SECONDS).values()
    try:
        return str(answer.result().topic_id)
    except KafkaException as error:
        raise UnavailableError(f"Kafka did not answer: {error.args[0].str()}") from None
