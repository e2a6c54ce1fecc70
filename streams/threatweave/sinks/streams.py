"""Sinks that write documents' results to a stream, such as standard output."""

from typing import BinaryIO

import msgspec

from threatweave.domain.events import Enrichment
from threatweave.sinks.base import Sink
from threatweave.sinks.formats import JsonFormat
from threatweave.text.terminal import terminal_json


class JsonLinesSink(Sink[Enrichment]):
    def __init__(self, stream: BinaryIO, objects_of: JsonFormat) -> None:
        self._stream = stream
        self._objects_of = objects_of
        self._on_terminal = stream.isatty()

    def add(self, item: Enrichment) -> None:
        for _, found in self._objects_of(item, None):
            line = msgspec.json.encode(found)
            if self._on_terminal:
                line = terminal_json(line.decode()).encode()
            self._stream.write(line + b"\n")

    def flush(self) -> None:
        self._stream.flush()


class HtmlSink(Sink[Enrichment]):
    """One page for all documents. It is whole after `close`."""

    def __init__(self, stream: BinaryIO) -> None:
        from threatweave.export.html import HtmlReport

        self._stream = stream
        self._report = HtmlReport()
        stream.write(self._report.opening().encode())

    def add(self, item: Enrichment) -> None:
        self._stream.write(self._report.document(item).encode())

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        self._stream.write(self._report.ending().encode())
        self._stream.flush()
