"""Sinks that write documents' results to a stream, such as standard output."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec

from threatweave.domain.events import Enrichment
from threatweave.domain.tlp import Tlp, is_within
from threatweave.export.listing import malicious_in, view_of
from threatweave.sinks.base import Sink
from threatweave.sinks.formats import JsonFormat, Transport
from threatweave.text.terminal import terminal_json


class JsonLinesSink(Sink[Enrichment]):
    def __init__(self, stream: BinaryIO, objects_of: JsonFormat) -> None:
        self._stream = stream
        self._objects_of = objects_of
        self._on_terminal = stream.isatty()

    def add(self, item: Enrichment) -> None:
        for _, found in self._objects_of(item, Transport()):
            line = msgspec.json.encode(found)
            if self._on_terminal:
                line = terminal_json(line.decode()).encode()
            self._stream.write(line + b"\n")

    def flush(self) -> None:
        self._stream.flush()


class ExportSink(JsonLinesSink):
    """Holds back documents above the ceiling. At the end it tells what is not exported as live."""

    def __init__(
        self, stream: BinaryIO, objects_of: JsonFormat, ceiling: Tlp, tell: Callable[[str], None]
    ) -> None:
        super().__init__(stream, objects_of)
        self._ceiling = ceiling
        self._tell = tell
        self._held_back = self._expired = 0

    def add(self, item: Enrichment) -> None:
        if not is_within(item.document.tlp, self._ceiling):
            self._held_back += 1
            return
        now = datetime.now(UTC)
        self._expired += sum(not view_of(event, now).is_live(now) for event in malicious_in(item))
        super().add(item)

    def close(self) -> None:
        if self._held_back:
            self._tell(
                f"Held back {_counted(self._held_back, 'document')} marked above "
                f"TLP:{self._ceiling.upper()}. --max-tlp sets the ceiling."
            )
        if self._expired:
            self._tell(f"Not exported as live: {_counted(self._expired, 'expired indicator')}.")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
