"""The choices of `enrich --format`, each as a sink on standard output."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

    from threatweave.domain.events import Enrichment
    from threatweave.settings import Settings
    from threatweave.sinks.base import Sink


def _table(_settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from rich.console import Console

    from threatweave.cli.render import TableSink

    shares_terminal = sys.stdout.isatty() and sys.stderr.isatty()
    return TableSink(progress.console if shares_terminal else Console())


def _html(_settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from threatweave.sinks.streams import HtmlSink

    _make_way(progress)
    return HtmlSink(sys.stdout.buffer)


def _json_lines(name: str, _settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from threatweave.sinks.formats import JSON_FORMATS
    from threatweave.sinks.streams import JsonLinesSink

    _make_way(progress)
    return JsonLinesSink(sys.stdout.buffer, JSON_FORMATS[name])


def _make_way(progress: "Progress") -> None:
    if sys.stdout.isatty():
        progress.stop()


OUTPUT_SINKS: dict[str, Callable[["Settings", "Progress"], "Sink[Enrichment]"]] = {
    "table": _table,
    **{name: partial(_json_lines, name) for name in ("json", "ecs", "stix")},
    "html": _html,
}
