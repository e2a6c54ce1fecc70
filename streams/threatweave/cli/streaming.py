"""Streams documents through a sandbox, and gathers what comes out."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

import msgspec
from confluent_kafka import OFFSET_BEGINNING

from threatweave.cli.sandbox import Sandbox
from threatweave.domain.clusters import ClusterEvent, name_of
from threatweave.domain.documents import Document
from threatweave.domain.errors import BadInputError, UnavailableError
from threatweave.domain.events import DocumentEvent, EntityEvent
from threatweave.kafka.clients import partitions_of, reader
from threatweave.kafka.transfer import Sender, dead_letter_summary, input_record, record_of
from threatweave.state.clusters.batch import clusters_of

# The sandbox's broker drops a partition's oldest records past about 5 MB.
BYTES_IN_FLIGHT = 2**19
SILENCE_SECONDS = 900

Found = tuple[DocumentEvent, list[EntityEvent]]


class DemoRun:
    def __init__(self, box: Sandbox) -> None:
        self._box = box
        self._topics = topics = box.settings.topics
        self._sender = Sender(box.settings)
        self._consumer = reader(box.settings.kafka)
        names = [topics.entities, topics.documents, topics.dead_letters]
        names += [topics.evidence, topics.clusters]
        self._consumer.assign(partitions_of(self._consumer, names, OFFSET_BEGINNING))
        self._heard = time.monotonic()
        self._entities: defaultdict[str, dict[str, EntityEvent]] = defaultdict(dict)
        self._endings: dict[str, DocumentEvent | BadInputError] = {}
        self._evidence: list[bytes] = []
        self._clusters: dict[str, ClusterEvent] = {}
        self._enriched = 0

    def close(self) -> None:
        self._consumer.close()

    def stream(
        self, inputs: Iterable[tuple[str, Document | BadInputError]]
    ) -> Iterator[tuple[str, Found | BadInputError]]:
        """One result for each input, under its name."""
        flying: deque[tuple[str, str, int]] = deque()
        for name, document in inputs:
            try:
                if isinstance(document, BadInputError):
                    raise document
                record = input_record(document, self._box.settings)
                # Results are matched by id, so two documents with one id must not fly together.
                while flying and (
                    record.size + sum(size for *_, size in flying) > BYTES_IN_FLIGHT
                    or any(document.id == other for _, other, _ in flying)
                ):
                    yield self._land(*flying.popleft()[:2])
                self._sender.send(record)
            except BadInputError as error:
                yield name, error
                continue
            self._sender.flush()
            flying.append((name, document.id, record.size))
        for name, document_id, _ in flying:
            yield self._land(name, document_id)

    def clusters(self) -> list[ClusterEvent]:
        """The live clusters, once the writer has published all that the evidence implies."""
        while len(self._evidence) < self._enriched:
            self._listen()
        expected = clusters_of(self._evidence)
        while True:
            members: defaultdict[str, set[str]] = defaultdict(set)
            live = [event for event in self._clusters.values() if event.members]
            for event in live:
                members[event.cluster_id].update(map(name_of, event.members))
            if set(map(frozenset, members.values())) == expected and not self._listen(1.0):
                return live
            self._listen()

    def _land(self, name: str, document_id: str) -> tuple[str, Found | BadInputError]:
        while document_id not in self._endings:
            self._listen()
        ending = self._endings.pop(document_id)
        if isinstance(ending, BadInputError):
            return name, ending
        while len(self._entities[document_id]) < ending.entity_count:
            self._listen()
        self._enriched += 1
        return name, (ending, list(self._entities.pop(document_id).values()))

    def _listen(self, seconds: float = 0.1) -> bool:
        self._box.check()
        message = self._consumer.poll(seconds)
        if message is None or message.error():
            if time.monotonic() - self._heard > SILENCE_SECONDS:
                raise UnavailableError(f"The worker gave nothing for {SILENCE_SECONDS} seconds")
            return False
        self._heard = time.monotonic()
        record, topics = record_of(message), self._topics
        key = (record.key or b"").decode()
        if record.value is None:
            self._clusters.pop(key, None)
        elif record.topic == topics.entities:
            entity = msgspec.json.decode(record.value, type=EntityEvent)
            self._entities[key][entity.event_id] = entity
        elif record.topic == topics.documents:
            self._endings[key] = msgspec.json.decode(record.value, type=DocumentEvent)
        elif record.topic == topics.evidence:
            self._evidence.append(record.value)
        elif record.topic == topics.clusters:
            self._clusters[key] = msgspec.json.decode(record.value, type=ClusterEvent)
        else:
            self._endings[key] = BadInputError(str(dead_letter_summary(record)["message"]))
        return True
