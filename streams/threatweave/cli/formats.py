"""The choices of `enrich --format`, each as a sink on standard output."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from threatweave.cli.transfer import complain
from threatweave.domain.tlp import TLP_LEVELS

if TYPE_CHECKING:
    from rich.progress import Progress

    from threatweave.domain.events import Enrichment
    from threatweave.settings import Settings
    from threatweave.sinks.base import Sink

max_tlp_option = click.option(
    "--max-tlp",
    type=click.Choice(TLP_LEVELS, case_sensitive=False),
    help="Exports hold back what is marked above this. The default is amber+strict.",
)


def _table(_settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from rich.console import Console

    from threatweave.cli.render import TableSink

    shares_terminal = sys.stdout.isatty() and sys.stderr.isatty()
    return TableSink(progress.console if shares_terminal else Console())


def _html(_settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from threatweave.sinks.streams import HtmlSink

    _make_way(progress)
    return HtmlSink(sys.stdout.buffer)


def _events(_settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from threatweave.sinks.formats import native_events
    from threatweave.sinks.streams import JsonLinesSink

    _make_way(progress)
    return JsonLinesSink(sys.stdout.buffer, native_events)


def _export(name: str, settings: "Settings", progress: "Progress") -> "Sink[Enrichment]":
    from threatweave.sinks.formats import EXPORT_FORMATS
    from threatweave.sinks.streams import ExportSink

    _make_way(progress)
    return ExportSink(sys.stdout.buffer, EXPORT_FORMATS[name], settings.exports.max_tlp, complain)


def with_ceiling(settings: "Settings", max_tlp: str | None) -> "Settings":
    exports = settings.exports.model_copy(update={"max_tlp": max_tlp or settings.exports.max_tlp})
    return settings.model_copy(update={"exports": exports})


def _make_way(progress: "Progress") -> None:
    if sys.stdout.isatty():
        progress.stop()


OUTPUT_SINKS: dict[str, Callable[["Settings", "Progress"], "Sink[Enrichment]"]] = {
    "table": _table,
    "json": _events,
    **{name: partial(_export, name) for name in ("ecs", "stix", "misp")},
    "html": _html,
}
