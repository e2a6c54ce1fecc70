"""Options and output that the commands of threatweave-train share. Nothing here loads torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave.serving.location import SHIPPED_REPOSITORY

if TYPE_CHECKING:
    from rich.console import Console

    from threatweave_training.scores import Counts

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
out_option = click.option(
    "--out", type=FOLDER, required=True, help="The model repository to write."
)
data_dir_option = click.option(
    "--data-dir",
    type=FOLDER,
    default="corpora",
    help="The corpora, a folder each. A missing one is downloaded into it.",
)
models_option = click.option(
    "--models",
    type=FOLDER,
    default=SHIPPED_REPOSITORY,
    show_default="the shipped models",
    help="The model repository to read.",
)


def new_console() -> "Console":
    from rich.console import Console

    return Console(stderr=True, log_path=False)


def print_scores(title: str, scores: Mapping[str, Sequence["Counts"]]) -> None:
    from threatweave_training.scores import Counts, f1_interval

    click.echo(title)
    for part, documents in scores.items():
        low, high = f1_interval(documents)
        click.echo(f"  {part:<26}{sum(documents, Counts())}  ({100 * low:.1f} to {100 * high:.1f})")
