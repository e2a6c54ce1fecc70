"""The `threats` commands of threatweave-train. Torch loads only when a command needs it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave_training.terminal import (
    FOLDER,
    data_dir_option,
    models_option,
    new_console,
    out_option,
    print_scores,
)

if TYPE_CHECKING:
    from threatweave_training.datasets.examples import Split


@click.group()
def threats() -> None:
    """Train and score the models of threats' names and their relations."""


@threats.command("train")
@click.argument("recipe", default="threats")
@click.option("--run", "run_dir", type=FOLDER, required=True, help="Where checkpoints are kept.")
@out_option
@models_option
@data_dir_option
@click.option("--keep-readers", is_flag=True, help="Train only the judges, which takes minutes.")
def train_threats(
    recipe: str, run_dir: Path, out: Path, models: Path, data_dir: Path, keep_readers: bool
) -> None:
    """Train the scout, the second look and both judges, and add them to the other models.

    The same command resumes a run that was stopped.
    """
    from threatweave_training.export.repository import refuse_overwriting
    from threatweave_training.recipe import read_recipe
    from threatweave_training.threats.build import add_threat_models
    from threatweave_training.threats.recipe import ThreatsRecipe
    from threatweave_training.threats.run import ThreatsRun

    refuse_overwriting(models, out)
    run = ThreatsRun(run_dir, read_recipe(ThreatsRecipe, recipe), models, data_dir, new_console())
    add_threat_models(run, out, keep_readers=keep_readers)
    click.echo(f"Wrote {out}")


@threats.command("second-look")
@click.argument("recipe", default="threats")
@click.option("--run", "run_dir", type=FOLDER, required=True, help="Where checkpoints are kept.")
@models_option
@data_dir_option
def train_second_look(recipe: str, run_dir: Path, models: Path, data_dir: Path) -> None:
    """Train the second look ahead of `threats train`, which finds it in the same --run.

    It needs only a draft with the same tokenizer, so it can be trained beside the encoder.
    """
    from threatweave_training.recipe import read_recipe
    from threatweave_training.threats.recipe import ThreatsRecipe
    from threatweave_training.threats.run import ThreatsRun

    run = ThreatsRun(run_dir, read_recipe(ThreatsRecipe, recipe), models, data_dir, new_console())
    run.second_look(run.steps(run.recipe.second_look))
    click.echo(f"The second look is in {run_dir}")


@threats.command("evaluate")
@click.argument(
    "corpus", type=click.Choice(["articles", "cdtier-relations", "ctinexus"]), default="articles"
)
@models_option
@data_dir_option
@click.option(
    "--split", type=click.Choice(["dev", "test"]), default="test", help="Tune on dev only."
)
@click.option("--fast", is_flag=True, help="Leave out the second look.")
def evaluate_threats(corpus: str, models: Path, data_dir: Path, split: "Split", fast: bool) -> None:
    """Score relations from raw text, beside two baselines. On our articles, score names too."""
    from threatweave import Enricher
    from threatweave_training.datasets.articles import labelled_articles
    from threatweave_training.datasets.catalogue import corpus_folder
    from threatweave_training.datasets.relation_corpora import cdtier_relations, ctinexus
    from threatweave_training.threats.evaluate import score_articles
    from threatweave_training.threats.public_scores import score_cdtier, score_ctinexus

    if (corpus, split) == ("ctinexus", "dev"):
        raise click.UsageError("ctinexus is a test only: it has no dev split")
    with Enricher(models=models, fast=fast) as enricher:
        if corpus == "articles":
            tables = score_articles(enricher, labelled_articles(split, data_dir))
        elif corpus == "ctinexus":
            tables = {corpus: score_ctinexus(enricher, ctinexus(corpus_folder(data_dir, corpus)))}
        else:
            sentences = cdtier_relations(corpus_folder(data_dir, corpus), split)
            tables = {corpus: score_cdtier(enricher, sentences)}
    for title, scores in tables.items():
        print_scores(title, scores)
