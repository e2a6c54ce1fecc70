"""What `send`, `tail` and `replay` do with the brokers."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import cast

import msgspec
from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    OFFSET_STORED,
    Message,
)

from threatweave.domain.documents import Document
from threatweave.domain.errors import BadInputError, UnavailableError
from threatweave.ingest.limits import MAX_MESSAGE_BYTES, refuse_past
from threatweave.kafka.bookmark import Bookmark
from threatweave.kafka.clients import partitions_of, read_for_ever, read_to_end, reader
from threatweave.kafka.dead_letters import CONNECT, PART, REASON, Restorer
from threatweave.kafka.publisher import Headers, Publisher, Record, record_limit
from threatweave.kafka.topics import connect, ensure_topics, sized_for
from threatweave.settings import Settings

PATIENCE_SECONDS = 30
BATCH_BYTES = 2**20
UNTIL_END = {"enable.partition.eof": True}


def input_record(document: Document, settings: Settings) -> Record:
    """Every known field is written out, so that no default of the worker's profile changes one."""
    fields = {k: v for k, v in msgspec.structs.asdict(document).items() if v is not None}
    topic = settings.topics.reports if document.kind == "report" else settings.topics.pages
    value = msgspec.json.encode(fields)
    refuse_past(MAX_MESSAGE_BYTES, len(value), what="the message", unit="bytes")
    return Record(topic, document.id.encode(), value)


def record_of(message: Message) -> Record:
    headers = cast(Headers, message.headers() or ())
    return Record(message.topic() or "", message.key(), message.value(), headers)


class Sender:
    """Writes to the raw topics, a batch at a time."""

    def __init__(self, settings: Settings) -> None:
        inputs = list(settings.topics.inputs)
        topics = ensure_topics(settings, create=settings.kafka.create_topics, only=inputs)
        kafka = sized_for(settings.kafka, topics)
        self._limit = record_limit(kafka)
        self._publisher = Publisher(kafka, patience=PATIENCE_SECONDS)
        self._waiting: list[Record] = []
        self._waiting_bytes = 0
        self.confirmed = 0

    def send(self, record: Record) -> None:
        refuse_past(self._limit, record.size, what="for its topic, the message", unit="bytes")
        self._waiting.append(record)
        self._waiting_bytes += record.size
        if self._waiting_bytes >= BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        self.confirmed += len(self._publisher.publish(self._waiting))
        self._waiting, self._waiting_bytes = [], 0


def tail(
    settings: Settings, topics: Sequence[str], *, from_start: bool, follow: bool
) -> Generator[bytes, None, None]:
    """Each record as one line of JSON. It joins no group and commits nothing."""
    connect(settings.kafka)
    with closing(reader(settings.kafka, **({} if follow else UNTIL_END))) as consumer:
        partitions = partitions_of(consumer, topics, OFFSET_BEGINNING if from_start else OFFSET_END)
        for message in (read_for_ever if follow else read_to_end)(consumer, partitions):
            if message.topic() == settings.topics.dead_letters:
                yield msgspec.json.encode(dead_letter_summary(record_of(message)))
            elif (value := message.value()) is not None:
                yield _json_line(value)


def dead_letter_summary(letter: Record) -> dict[str, object]:
    headers = {name: (value or b"").decode(errors="replace") for name, value in letter.headers}
    place = {name: headers.get(CONNECT + name, "") for name in ("partition", "offset")}
    return {
        "type": "dead_letter",
        "reason": headers.get(REASON),
        "message": headers.get(CONNECT + "exception.message"),
        "topic": headers.get(CONNECT + "topic"),
        **{name: int(value) if value.isdecimal() else None for name, value in place.items()},
        "part": headers.get(PART),
        "key": letter.key and letter.key.decode(errors="replace"),
        "bytes": len(letter.value or b""),
    }


def _json_line(value: bytes) -> bytes:
    text = value.decode(errors="replace")
    try:
        return msgspec.json.format(text, indent=-1).encode()
    except (msgspec.DecodeError, RecursionError):
        return msgspec.json.encode(text)


def replay(
    settings: Settings, *, reason: str | None, again: bool, dry_run: bool
) -> Iterator[BadInputError | None]:
    """Sends dead letters back. Yields None for each, or why it could not go.

    A bookmark for each `reason` remembers how far earlier runs came. It never moves past a
    letter that did not go, nor past the first part of an incomplete one.
    """
    sender = Sender(settings)
    group = f"{settings.kafka.group}.replay.{reason or 'all'}"
    topic = settings.topics.dead_letters
    restorers: defaultdict[int, Restorer] = defaultdict(Restorer)
    resume: dict[int, int] = {}
    held: set[int] = set()
    with closing(reader(settings.kafka, **UNTIL_END, **{"group.id": group})) as consumer:
        partitions = partitions_of(consumer, [topic], OFFSET_BEGINNING)
        bookmark = Bookmark(settings, group)
        if not again:
            for place in partitions:
                # Release 0.2 kept its place in this group's offsets.
                place.offset = bookmark.offsets.get(place.partition, OFFSET_STORED)
        for message in read_to_end(consumer, partitions):
            partition, letter = message.partition() or 0, record_of(message)
            if reason is None or dead_letter_summary(letter)["reason"] == reason:
                try:
                    if original := restorers[partition].restore(letter):
                        if original.topic not in settings.topics.inputs:
                            raise BadInputError("it came from a topic that these settings lack")
                        if not dry_run:
                            sender.send(original)
                        yield None
                except BadInputError as error:
                    held.add(partition)
                    yield BadInputError(f"{topic}/{partition}/{message.offset()}: {error}")
            if partition not in held and not restorers[partition].incomplete:
                resume[partition] = (message.offset() or 0) + 1
        sender.flush()
        if resume and not dry_run:
            try:
                bookmark.move(resume, Publisher(settings.kafka, patience=PATIENCE_SECONDS))
            except UnavailableError as error:
                raise UnavailableError(
                    f"Replayed, but the next run will repeat it: {error}"
                ) from None
