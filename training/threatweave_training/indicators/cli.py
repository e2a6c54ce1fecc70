"""The `indicators` commands of threatweave-train. Torch loads only when a command needs it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from threatweave_training.terminal import data_dir_option, models_option, new_console, out_option

if TYPE_CHECKING:
    from threatweave_training.datasets.examples import Split


@click.group()
def indicators() -> None:
    """Train and score the model of verdicts, roles and what a value indicates."""


@indicators.command("train")
@out_option
@models_option
@data_dir_option
@click.option("--seed", default=1, help="The same seed gives the same models.")
def train_indicators(out: Path, models: Path, data_dir: Path, seed: int) -> None:
    """Train the model, and add it to the others, which stay as they are."""
    from threatweave_training.indicators.build import learn_indicators

    learn_indicators(models, out, data_dir, seed, new_console())
    click.echo(f"Wrote {out}")


@indicators.command("evaluate")
@models_option
@data_dir_option
@click.option(
    "--split", type=click.Choice(["dev", "test"]), default="dev", help="Tune on dev only."
)
@click.option("--rules-only", is_flag=True, help="Score the rules, with no model.")
@click.option("--labelled-names", is_flag=True, help="Take names and relations from the labels.")
def evaluate_indicators(
    models: Path, data_dir: Path, split: "Split", rules_only: bool, labelled_names: bool
) -> None:
    """Score verdicts, roles and `indicates` on the labelled articles, from their raw text."""
    from threatweave.enrich import EnrichOptions
    from threatweave_training.datasets.articles import labelled_articles
    from threatweave_training.indicators.evaluate import score_articles

    options = EnrichOptions(models=models, rules_only=rules_only)
    articles = labelled_articles(split, data_dir)
    for (language, task), tally in score_articles(articles, options, labelled_names).items():
        click.echo(f"{language}  {task:<12}{tally}")
