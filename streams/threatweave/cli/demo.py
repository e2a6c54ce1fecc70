"""`demo`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from threatweave.cli.transfer import complain, kind_option, progress_bar
from threatweave.domain.errors import BadInputError, ThreatweaveError

if TYPE_CHECKING:
    from rich.console import Console

    from threatweave.domain.clusters import ClusterEvent
    from threatweave.domain.documents import Kind
    from threatweave.ingest.files import Input

SAMPLES = Path(__file__).parent.parent / "samples"


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@kind_option
@click.option("--in-process", is_flag=True, help="Run the models in the worker, without Triton.")
@click.option("--sensitive", is_flag=True, help="Also find the sensitive types.")
@click.option(
    "--events", type=click.File("wb"), help="Also save every event to this file, as JSON lines."
)
def demo(
    files: tuple[str, ...],
    kind: "Kind | None",
    in_process: bool,
    sensitive: bool,
    events: BinaryIO | None,
) -> None:
    """Stream fictional samples, or your files, through the whole service.

    Starts a Kafka-protocol broker, Triton and a worker on loopback, shows the events, and stops
    them all. It ignores your settings, so it never touches a real cluster.
    """
    import msgspec
    from rich.console import Console

    from threatweave.cli.render import show
    from threatweave.cli.sandbox import sandbox
    from threatweave.cli.streaming import DemoRun
    from threatweave.enrich import EnrichOptions

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    console, encoder = Console(), msgspec.json.Encoder()
    inputs = list(_inputs(files, kind))
    enriched = entity_count = 0
    with ExitStack() as started:
        url = _start_triton(started, in_process)
        options = EnrichOptions.model_validate({"triton": {"url": url}, "sensitive": sensitive})
        run = started.enter_context(closing(DemoRun(started.enter_context(sandbox(options)))))
        with progress_bar() as progress:
            for name, result in progress.track(
                run.stream(inputs), len(inputs), description="Streaming"
            ):
                if isinstance(result, BadInputError):
                    complain(f"{name}: {result}")
                    continue
                document, entities = result
                enriched += 1
                entity_count += len(entities)
                show(console, document, entities)
                if events:
                    events.write(encoder.encode_lines([*entities, document]))
        clusters = run.clusters()
    _show_clusters(console, clusters)
    if events:
        events.write(encoder.encode_lines(clusters))
    click.echo(
        f"documents: {enriched}, entities: {entity_count}, "
        f"clusters: {len({event.cluster_id for event in clusters})}, "
        f"set aside: {len(inputs) - enriched}"
    )
    sys.exit(0 if enriched == len(inputs) else 1)


def _inputs(files: tuple[str, ...], kind: "Kind | None") -> "Iterator[Input]":
    from msgspec.structs import replace

    from threatweave.ingest.files import read_inputs

    for path in files:
        yield from read_inputs(path, kind=kind)
    for sample in (
        [] if files else [*sorted(SAMPLES.glob("report-*")), *sorted(SAMPLES.glob("page-*"))]
    ):
        is_page = sample.name.startswith("page-")
        for _, found in read_inputs(str(sample), kind="page" if is_page else "report"):
            if not isinstance(found, BadInputError):
                found = replace(found, id=sample.stem, tlp="clear")
            yield sample.name, found


def _start_triton(started: ExitStack, in_process: bool) -> str | None:
    from threatweave.serving.server import LocalTriton, why_no_triton

    reason = "--in-process was given" if in_process else why_no_triton()
    if reason is None:
        try:
            url = started.enter_context(LocalTriton()).url
        except ThreatweaveError as error:
            click.echo(str(error), err=True)
            reason = "Triton did not start"
        else:
            click.echo("runtime: triton")
            return url
    click.echo(f"runtime: in-process ({reason})")
    return None


def _show_clusters(console: "Console", clusters: "list[ClusterEvent]") -> None:
    from rich.table import Column, Table
    from rich.text import Text

    from threatweave.cli.render import plain
    from threatweave.export.defang import defang_value

    if not clusters:
        return
    columns = (Column(name, overflow="fold") for name in ("cluster", "members", "documents"))
    table = Table(*columns, title="Identity clusters", title_justify="left", show_lines=True)
    for event in sorted(clusters, key=lambda event: (-event.evidence_count, event.key)):
        members = (f"{m.type} {defang_value(m.type, m.value)}" for m in event.members)
        documents = (support.document_id for support in event.evidence)
        cells = (Text("\n").join(map(plain, lines)) for lines in (members, documents))
        table.add_row(event.cluster_id[:8], *cells)
    console.print(table)
