"""The threatweave-train command. Torch loads only when a command needs it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave.cli.main import ReportingGroup
from threatweave.domain.errors import SetupError
from threatweave.inference.location import SHIPPED_REPOSITORY
from threatweave_training.linker.cli import conre

if TYPE_CHECKING:
    from threatweave_training.datasets.examples import Split
    from threatweave_training.evaluate import Scores

_FOLDER = click.Path(file_okay=False, path_type=Path)
_TEST_CORPORA = (
    *("annoctr", "cdtier", "cyner", "security-ner-zh", "nd-ner", "written-threats"),
    *("written-sensitive", "annoctr-reports", "tram", "written-techniques", "tags-zh"),
    "written-topics",
)
_data_dir = click.option(
    "--data-dir",
    type=_FOLDER,
    default="corpora",
    help="The corpora, a folder each. A missing one is downloaded into it.",
)
_models = click.option(
    "--models",
    type=_FOLDER,
    default=SHIPPED_REPOSITORY,
    show_default="the shipped models",
    help="The model repository to read.",
)


class _TrainingGroup(ReportingGroup):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            message = f"{error.name} is missing: install Threatweave with the extra `training`"
            raise click.ClickException(message) from error


@click.group(
    cls=_TrainingGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
def main() -> None:
    """Train, export and evaluate the Threatweave models."""


main.add_command(conre)


@main.command()
@_data_dir
def download(data_dir: Path) -> None:
    """Fetch each public corpus at its pinned commit."""
    from rich.progress import track

    from threatweave_training.datasets.catalogue import UPSTREAMS, corpus_folder

    for name in track(UPSTREAMS, "Downloading"):
        corpus_folder(data_dir, name)


@main.command()
@click.argument("recipe")
@click.option("--run", "run_dir", type=_FOLDER, required=True, help="Where checkpoints are kept.")
@click.option("--out", type=_FOLDER, required=True, help="The model repository to write.")
@_data_dir
def train(recipe: str, run_dir: Path, out: Path, data_dir: Path) -> None:
    """Train RECIPE, export it to int8, check that against torch, and calibrate it.

    RECIPE is a TOML file, or `shipped`. The same command resumes a run that was stopped.
    """
    from rich.console import Console

    from threatweave_training.fit import fit_reader
    from threatweave_training.pipeline import build_repository
    from threatweave_training.recipe import load_recipe
    from threatweave_training.run import open_run

    console = Console(stderr=True, log_path=False)
    with console.status("Reading the corpora"):
        run = open_run(run_dir, load_recipe(recipe), data_dir)
    fit_reader(run, console)
    for name, error in build_repository(run, out, data_dir, console).items():
        click.echo(f"{name}: int8 differs from torch by {error:.1%}")
    click.echo(f"Wrote {out}")


@main.command()
@click.argument("corpora", nargs=-1)
@_models
@_data_dir
@click.option(
    "--split", type=click.Choice(["dev", "test"]), default="test", help="Tune on dev only."
)
@click.option(
    "--owners",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Score ConRE on these labelled pages (JSON Lines), in place of the corpora.",
)
def evaluate(
    corpora: tuple[str, ...], models: Path, data_dir: Path, split: "Split", owners: Path | None
) -> None:
    """Score a model repository on CORPORA (all by default), with 95% intervals."""
    from threatweave import Enricher
    from threatweave_training.datasets.attack import load_attack
    from threatweave_training.datasets.catalogue import corpus_folder, load_corpus
    from threatweave_training.evaluate import score_labels, score_names
    from threatweave_training.linker.evaluate import score_owners

    with Enricher(models=models, sensitive=True) as enricher:
        if owners:
            _print_scores(owners.name, score_owners(enricher, owners, split))
        for name in corpora or (() if owners else _TEST_CORPORA):
            examples = load_corpus(name, split, data_dir)
            if not examples and corpora:
                raise SetupError(f"{name} has no {split} split")
            if examples and examples[0].complete_types:
                training = load_corpus(name, "train", data_dir)
                _print_scores(name, score_names(enricher, examples, training))
            elif examples:
                successors = load_attack(corpus_folder(data_dir, "attack")).successors
                _print_scores(name, score_labels(enricher, examples, successors))


def _print_scores(title: str, scores: "Scores") -> None:
    from threatweave_training.scores import Counts, f1_interval

    click.echo(title)
    for part, documents in scores.items():
        low, high = f1_interval(documents)
        click.echo(f"  {part:<26}{sum(documents, Counts())}  ({100 * low:.1f} to {100 * high:.1f})")


@main.command()
@click.argument("out", type=_FOLDER)
@_models
def fp16(out: Path, models: Path) -> None:
    """Write a model repository for a GPU to OUT."""
    from threatweave_training.export.fp16 import write_fp16

    if out.resolve() == models.resolve():
        raise SetupError("OUT would overwrite the int8 models: choose another folder")
    write_fp16(models, out)
    click.echo(f"Wrote {out}")
