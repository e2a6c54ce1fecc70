"""`send`, `tail` and `replay`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from select import select
from typing import TYPE_CHECKING, get_args

import click

from threatweave.cli.service import config_option
from threatweave.domain.errors import BadInputError, Reason
from threatweave.domain.tlp import TLP_LEVELS, Tlp, strictest
from threatweave.text.terminal import terminal_json

if TYPE_CHECKING:
    from rich.progress import Progress

    from threatweave.domain.documents import Kind
    from threatweave.ingest.files import Input
    from threatweave.settings import Settings

kind_option = click.option(
    "--kind",
    type=click.Choice(["report", "page"]),
    help="For documents that do not say. The default is report.",
)


def _marking(_context: click.Context, _option: click.Parameter, value: str | None) -> Tlp | None:
    from threatweave.ingest.fields import parse_tlp

    try:
        return None if value is None else parse_tlp(value)
    except BadInputError as error:
        raise click.BadParameter(str(error)) from None


tlp_option = click.option(
    "--tlp",
    metavar=f"[{'|'.join(TLP_LEVELS)}]",
    callback=_marking,
    help="Mark every document. A stricter marking of its own still wins.",
)


def marked_inputs(
    path: str, settings: "Settings", kind: "Kind | None", tlp: Tlp | None
) -> Iterator["Input"]:
    """A line may name its own kind, so which profile marks it is known only once it is read."""
    from msgspec.structs import replace

    from threatweave.ingest.files import read_inputs

    profile = settings.input.for_kind(kind or "report").model_copy(update={"tlp": None})
    for place, document in read_inputs(path, kind=kind, profile=profile):
        if not isinstance(document, BadInputError):
            levels = [level for level in (document.tlp, tlp) if level]
            marking = strictest(levels) if levels else settings.input.for_kind(document.kind).tlp
            document = replace(document, tlp=marking)
        yield place, document


def progress_bar() -> "Progress":
    """On stderr, and only on a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )


def complain(message: str) -> None:
    from threatweave.cli.render import printable

    print(printable(message), file=sys.stderr)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@kind_option
@tlp_option
@config_option
def send(files: tuple[str, ...], kind: "Kind | None", tlp: Tlp | None, config: Path | None) -> None:
    """Publish files to the raw topics.

    A .jsonl file, or -, holds one input message a line; any other file is one document. A bad
    file or line is reported and skipped, and the exit status is then 1.
    """
    from threatweave.kafka.transfer import Sender, input_record
    from threatweave.settings import load_settings

    settings = load_settings(config)
    sender = Sender(settings)
    skipped = 0
    with progress_bar() as progress:
        for path in progress.track(files, description="Sending"):
            for place, document in marked_inputs(path, settings, kind, tlp):
                try:
                    if isinstance(document, BadInputError):
                        raise document
                    sender.send(input_record(document, settings))
                except BadInputError as error:
                    skipped += 1
                    complain(f"{place}: {error}")
                # A live feed must not wait for a batch to fill.
                if path == "-" and not select([sys.stdin], [], [], 0)[0]:
                    sender.flush()
        sender.flush()
    click.echo(f"Sent {sender.confirmed}, skipped {skipped}")
    sys.exit(1 if skipped else 0)


@click.command()
@click.argument("names", nargs=-1, metavar="[TOPIC]...")
@click.option("--from-beginning", is_flag=True, help="Start at the oldest record, not the newest.")
@click.option("--no-follow", is_flag=True, help="Print all that the topics hold now, and stop.")
@click.option("-n", "--count", type=click.IntRange(min=1), help="Stop after this many records.")
@config_option
def tail(
    names: tuple[str, ...],
    from_beginning: bool,
    no_follow: bool,
    count: int | None,
    config: Path | None,
) -> None:
    """Print events as JSON lines, as they arrive.

    TOPIC is a topic's name, or one of entities, documents, clusters (the default is these
    three), indicators, dead-letters, ecs, stix, reports, pages and evidence. A dead letter is
    shown by its reason and origin.
    """
    from threatweave.kafka import transfer
    from threatweave.settings import load_settings

    settings = load_settings(config)
    known = settings.topics.model_dump()
    names = names or ("entities", "documents", *["clusters"] * settings.clusters.enabled)
    topics = list(dict.fromkeys(known.get(name.replace("-", "_"), name) for name in names))
    on_terminal = sys.stdout.isatty()
    lines = transfer.tail(
        settings, topics, from_start=from_beginning or no_follow, follow=not no_follow
    )
    with closing(lines):
        for line in islice(lines, count):
            click.echo(terminal_json(line.decode()) if on_terminal else line)


@click.command()
@click.option("--reason", type=click.Choice(get_args(Reason)), help="Only letters of this reason.")
@click.option("--again", is_flag=True, help="Also those that an earlier run has sent.")
@click.option("--dry-run", is_flag=True, help="Count them, and send nothing.")
@config_option
def replay(reason: str | None, again: bool, dry_run: bool, config: Path | None) -> None:
    """Send dead letters back to the topics that they came from.

    Each goes with its original key, headers, bytes and timestamp. The next run starts where
    this one ended.
    """
    from threatweave.kafka import transfer
    from threatweave.settings import load_settings

    sent = failed = 0
    results = transfer.replay(load_settings(config), reason=reason, again=again, dry_run=dry_run)
    with progress_bar() as progress:
        for error in progress.track(results, description="Replaying"):
            if error:
                failed += 1
                complain(str(error))
            else:
                sent += 1
    click.echo(f"{'Would replay' if dry_run else 'Replayed'} {sent}, skipped {failed}")
    sys.exit(1 if failed else 0)
