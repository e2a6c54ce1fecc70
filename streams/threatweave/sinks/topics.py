"""The worker's sink: Kafka topics."""

from collections.abc import Callable, Iterable, Iterator

import cramjam
import msgspec
from msgspec import Struct

from threatweave.kafka.publisher import Publisher, Record
from threatweave.sinks.base import Sink

PACK_BYTES = 2**23


class DocumentRecords(Struct, kw_only=True):
    """All that one input message gives. It is plain bytes, so another process can make it."""

    packs: list[bytes] = []
    """The first findings of a large document, compressed."""
    findings: list[Record] = []
    closing: list[Record]
    """The document event, or the dead letter."""


def packed(records: Iterable[Record]) -> tuple[list[bytes], list[Record]]:
    """Full packs, and the rest. A feed's records repeat, so a pack is many times smaller."""
    packs, rest, size = [], [], 0
    for record in records:
        rest.append(record)
        size += record.size
        if size >= PACK_BYTES:
            packs.append(bytes(cramjam.zstd.compress(msgspec.msgpack.encode(rest), level=1)))
            rest, size = [], 0
    return packs, rest


def _rounds(documents: list[DocumentRecords]) -> Iterator[list[Record]]:
    """All findings in their order, with one pack unpacked at a time."""
    waiting: list[Record] = []
    for document in documents:
        for pack in document.packs:
            yield waiting + msgspec.msgpack.decode(cramjam.zstd.decompress(pack), type=list[Record])
            waiting = []
        waiting += document.findings
    yield waiting


class TopicSink(Sink[DocumentRecords]):
    """Closing records go second, so that a document event proves that the rest has arrived.

    `revise` gets each finding at the last moment, with what has become known since it was made.
    """

    def __init__(
        self, publisher: Publisher, revise: Callable[[Record], Record] = lambda record: record
    ) -> None:
        self._revise = revise
        self._publisher = publisher
        self._waiting: list[DocumentRecords] = []

    def add(self, item: DocumentRecords) -> None:
        self._waiting.append(item)

    def flush(self) -> None:
        documents, self._waiting = self._waiting, []
        for findings in _rounds(documents):
            self._publisher.publish([*map(self._revise, findings)])
        self._publisher.publish([record for item in documents for record in item.closing])

    def close(self) -> None:
        """Also makes a flush in another thread give up."""
        self._publisher.close()
