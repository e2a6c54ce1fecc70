"""The threatweave-train command. Torch loads only when a command needs it."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave.cli.main import ReportingGroup
from threatweave.domain.errors import SetupError
from threatweave_training.conduct.cli import techniques
from threatweave_training.indicators.cli import indicators
from threatweave_training.linker.cli import conre
from threatweave_training.terminal import (
    FILE,
    FOLDER,
    data_dir_option,
    models_option,
    new_console,
    out_option,
    print_scores,
)
from threatweave_training.threats.cli import threats

if TYPE_CHECKING:
    from threatweave_training.datasets.examples import Split
    from threatweave_training.recipe import Recipe

_TEST_CORPORA = (
    *("annoctr", "cdtier", "cyner", "security-ner-zh", "nd-ner", "written-threats"),
    *("written-sensitive", "annoctr-reports", "tram", "written-techniques", "tags-zh"),
    *("written-topics", "report-topics-en", "report-topics-zh", "ttp-mapping"),
    *("feed-mentions-en", "feed-mentions-zh"),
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


main.add_command(threats)
main.add_command(conre)
main.add_command(indicators)
main.add_command(techniques)


@main.command()
@data_dir_option
def download(data_dir: Path) -> None:
    """Fetch each public corpus at its pinned commit."""
    from rich.progress import track

    from threatweave_training.datasets.catalogue import UPSTREAMS, corpus_folder

    for name in track(UPSTREAMS, "Downloading"):
        corpus_folder(data_dir, name)


def _train(
    recipe: "Recipe", run_dir: Path, out: Path, data_dir: Path, stages: int | None = None
) -> None:
    from threatweave_training.export.repository import refuse_overwriting
    from threatweave_training.fit import fit
    from threatweave_training.pipeline import build_repository
    from threatweave_training.run import Run

    refuse_overwriting(Path(recipe.encoder.pretrained), out)
    console = new_console()
    with console.status("Reading the corpora"):
        run = Run(run_dir, recipe, data_dir)
    fit(run, console, stages)
    if run.stage < len(recipe.stages):
        click.echo(f"Stopped after stage {run.stage} of {len(recipe.stages)}")
        return
    for name, error in build_repository(run, out, console).items():
        click.echo(f"{name}: int8 differs from torch by {error:.1%}")
    click.echo(f"Wrote {out}")


@main.command()
@click.argument("recipe")
@click.option("--variant", help="One of the recipe's variants.")
@click.option("--run", "run_dir", type=FOLDER, required=True, help="Where checkpoints are kept.")
@click.option("--stages", type=click.IntRange(min=1), help="Stop after this many, to resume later.")
@out_option
@data_dir_option
def train(
    recipe: str, variant: str | None, run_dir: Path, stages: int | None, out: Path, data_dir: Path
) -> None:
    """Train RECIPE, export it to int8, check that against torch, and calibrate it.

    RECIPE is a TOML file, or the name of one of ours, such as `shipped`. The same command resumes
    a run that was stopped.
    """
    from threatweave_training.recipe import load_recipe

    _train(load_recipe(recipe, variant), run_dir, out, data_dir, stages)


@main.command()
@click.argument("files", nargs=-1, required=True, type=FILE)
@out_option
@models_option
@click.option(
    "--run",
    "run_dir",
    type=FOLDER,
    show_default="OUT.run, until it is done",
    help="Where checkpoints are kept.",
)
@click.option("--seed", default=1, help="The same seed gives the same models.")
@click.option("--passes", type=click.IntRange(min=1), show_default="by the size of the files")
def learn(
    files: tuple[Path, ...],
    out: Path,
    models: Path,
    run_dir: Path | None,
    seed: int,
    passes: int | None,
) -> None:
    """Add the types and labels of your own BIO or JSON Lines FILES to the models.

    All that the models find already stays. The same command resumes a run that was stopped.
    """
    from threatweave_training.own import own_recipe

    scratch = out.resolve().with_name(f"{out.resolve().name}.run")
    _train(own_recipe(files, models, seed, passes), run_dir or scratch, out, Path())
    if not run_dir:
        shutil.rmtree(scratch)


@main.command()
@click.argument("recipe")
@click.option("--runs", type=FOLDER, required=True, help="Gets a folder for each variant.")
@data_dir_option
def compare(recipe: str, runs: Path, data_dir: Path) -> None:
    """Train each variant of RECIPE, and print their test scores as a Markdown table."""
    from threatweave_training.compare import compare

    for line in compare(recipe, runs, data_dir, new_console()):
        click.echo(line)


@main.command()
@click.argument("corpora", nargs=-1)
@models_option
@data_dir_option
@click.option(
    "--split", type=click.Choice(["dev", "test"]), default="test", help="Tune on dev only."
)
def evaluate(corpora: tuple[str, ...], models: Path, data_dir: Path, split: "Split") -> None:
    """Score a model repository on CORPORA (all of ours by default) or on your own files."""
    from threatweave import Enricher
    from threatweave_training.datasets.catalogue import load_corpus
    from threatweave_training.evaluate import evaluate_corpus

    with Enricher(models=models, sensitive=True) as enricher:
        if not corpora:
            corpora = tuple(name for name in _TEST_CORPORA if load_corpus(name, split, data_dir))
        for name in corpora:
            for task, (parts, more) in evaluate_corpus(enricher, name, split, data_dir).items():
                print_scores(f"{name}: {task}", parts)
                for title, figure in more.items():
                    click.echo(f"  {title.lower():<26}{figure}")


@main.command()
@click.argument("out", type=FOLDER)
@models_option
@click.option(
    "--run",
    "runs",
    type=FOLDER,
    multiple=True,
    help="A run that trained the models. It holds their unquantised weights.",
)
def fp16(out: Path, models: Path, runs: tuple[Path, ...]) -> None:
    """Write a model repository for a GPU to OUT."""
    from threatweave_training.export.fp16 import write_fp16

    if out.resolve() == models.resolve():
        raise SetupError("OUT would overwrite the int8 models: choose another folder")
    for name in write_fp16(models, out, runs):
        click.echo(f"No --run holds the unquantised {name}, so its int8 weights were widened")
    click.echo(f"Wrote {out}")
