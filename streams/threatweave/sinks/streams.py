"""Sinks that write documents' results to a stream, such as standard output."""

from collections import deque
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
        from threatweave.export.html import html_report

        self._stream = stream
        self._waiting: deque[Enrichment | None] = deque()
        self._pieces = html_report(iter(self._waiting.popleft, None))
        stream.write(next(self._pieces).encode())

    def add(self, item: Enrichment) -> None:
        self._waiting.append(item)
        self._stream.write(next(self._pieces).encode())

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        self._waiting.append(None)
        self._stream.write(next(self._pieces).encode())
        self._stream.flush()
