"""`enrich`."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from select import select
from typing import TYPE_CHECKING, Any

import click

from threatweave.cli.formats import OUTPUT_SINKS, max_tlp_option, with_ceiling
from threatweave.cli.service import config_option
from threatweave.cli.transfer import complain, kind_option, marked_inputs, progress_bar, tlp_option
from threatweave.domain.errors import BadInputError, SetupError
from threatweave.domain.tlp import Tlp

if TYPE_CHECKING:
    from rich.progress import Progress

    from threatweave.domain.doc import Doc
    from threatweave.domain.documents import Kind
    from threatweave.enrich import Enricher, EnrichOptions


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@kind_option
@tlp_option
@click.option(
    "--format",
    "form",
    type=click.Choice(list(OUTPUT_SINKS), case_sensitive=False),
    help="The default is a table on a terminal, and JSON Lines events in a pipe.",
)
@max_tlp_option
@click.option("--rules-only", is_flag=True, help="Rules and known names alone; no model runs.")
@click.option("--fast", is_flag=True, help="The small encoder alone, with no second look.")
@click.option("--sensitive", is_flag=True, help="Also find the sensitive types.")
@click.option("--include-text", is_flag=True, help="Put the text that offsets index in the events.")
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    help="Leave out entities, labels and identities that score less.",
)
@click.option("--triton", metavar="URL", help="Run the models on this Triton (gRPC host:port).")
@click.option("--models", type=click.Path(path_type=Path), help="Another model repository.")
@config_option
def enrich(
    files: tuple[str, ...],
    kind: "Kind | None",
    tlp: Tlp | None,
    form: str | None,
    config: Path | None,
    **flags: Any,
) -> None:
    """Enrich files here, with no broker.

    A .jsonl file, or -, holds one input message a line; any other file (text, Markdown, HTML,
    PDF, Word, Excel, CSV or e-mail) is one document. A bad file or line is reported and
    skipped, and the exit status is then 1.

    \b
    threatweave enrich report.pdf
    threatweave enrich --kind page crawl.jsonl > events.jsonl
    threatweave enrich --format html report.md > report.html
    """
    from rich.markup import escape

    from threatweave.cli.render import printable
    from threatweave.enrich import Enricher
    from threatweave.settings import load_settings

    settings = with_ceiling(load_settings(config), flags.pop("max_tlp"))
    skipped = 0

    def prepared(enricher: "Enricher", progress: "Progress") -> Iterator["Doc | None"]:
        nonlocal skipped
        task = progress.add_task("Enriching", total=len(files))
        for path in files:
            for place, document in marked_inputs(path, settings, kind, tlp):
                progress.update(task, description=escape(printable(place)))
                try:
                    if isinstance(document, BadInputError):
                        raise document
                    yield enricher.prepare(document)
                except BadInputError as error:
                    skipped += 1
                    complain(f"{place}: {error}")
                # A live feed must not wait for a batch to fill.
                if path == "-" and not select([sys.stdin], [], [], 0)[0]:
                    yield None
            progress.advance(task)

    form = form or ("table" if sys.stdout.isatty() else "json")
    options = _with_flags(settings.enrich, flags)
    with Enricher(options, lazy=True) as enricher, progress_bar() as progress:
        enricher.check()
        with closing(OUTPUT_SINKS[form](settings, progress)) as sink:
            for result in enricher.complete_many(prepared(enricher, progress)):
                sink.add(result)
                sink.flush()
    sys.exit(1 if skipped else 0)


def _with_flags(options: "EnrichOptions", flags: dict[str, Any]) -> "EnrichOptions":
    from pydantic import ValidationError

    # By identity, since a floor of 0 equals False.
    given = {name: flag for name, flag in flags.items() if flag is not None and flag is not False}
    if "triton" in given:
        given["triton"] = {**dict(options.triton), "url": given["triton"]}
    try:
        return options.model_validate({**dict(options), **given})
    except ValidationError as error:
        raise SetupError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
