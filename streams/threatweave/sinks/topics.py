"""The worker's sink: Kafka topics."""

from msgspec import Struct

from threatweave.kafka.publisher import Publisher, Record
from threatweave.sinks.base import Sink


class DocumentRecords(Struct, kw_only=True):
    """All that one input message gives. It is plain bytes, so another process can make it."""

    findings: list[Record] = []
    closing: list[Record]
    """The document event, or the dead letter."""


class TopicSink(Sink[DocumentRecords]):
    """Closing records go second, so that a document event proves that the rest has arrived."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._waiting: list[DocumentRecords] = []

    def add(self, item: DocumentRecords) -> None:
        self._waiting.append(item)

    def flush(self) -> None:
        documents, self._waiting = self._waiting, []
        self._publisher.publish([record for item in documents for record in item.findings])
        self._publisher.publish([record for item in documents for record in item.closing])

    def close(self) -> None:
        """Also makes a flush in another thread give up."""
        self._publisher.close()
