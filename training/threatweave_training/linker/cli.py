"""The `conre` commands of threatweave-train. Torch loads only when a command needs it."""

from pathlib import Path
from typing import Literal

import click

from threatweave_training.terminal import (
    FILE,
    data_dir_option,
    models_option,
    new_console,
    out_option,
    print_scores,
)


@click.group()
def conre() -> None:
    """Train and score ConRE, the same-owner model."""


@conre.command()
@click.argument("files", nargs=-1, type=FILE)
@out_option
@models_option
@data_dir_option
@click.option("--alone", is_flag=True, help="Leave out our pages. For hundreds of your own.")
@click.option("--seed", default=1, help="The same seed gives the same models.")
def learn(
    files: tuple[Path, ...], out: Path, models: Path, data_dir: Path, alone: bool, seed: int
) -> None:
    """Retrain ConRE on our pages and any of your own. The other models stay as they are.

    FILES are JSON Lines, a page a line, or .txt files of pages with slots.
    """
    from threatweave_training.linker.own import learn_linker

    if alone and not files:
        raise click.UsageError("--alone needs FILES")
    learn_linker(files, models, out, data_dir, seed=seed, alone=alone, console=new_console())
    click.echo(f"Wrote {out}")


@conre.command()
@click.argument("files", nargs=-1, type=FILE)
@models_option
@click.option(
    "--split",
    type=click.Choice(["dev", "test"]),
    show_default="all lines",
    help="Score only the odd lines (dev) or the even ones (test).",
)
def evaluate(files: tuple[Path, ...], models: Path, split: str | None) -> None:
    """Score ConRE on labelled pages in JSON Lines FILES, and on the MISP galaxy's ransom notes."""
    from threatweave import Enricher
    from threatweave_training.linker.evaluate import ransom_notes, score_notes, score_owners
    from threatweave_training.scores import Counts

    with Enricher(models=models) as enricher:
        for path in files:
            print_scores(path.name, score_owners(enricher, path, split))
        notes = score_notes(enricher, ransom_notes())
    total, whole = sum(notes, Counts()), sum(note.right == note.wanted for note in notes)
    click.echo(
        f"MISP ransom notes\n  recall {100 * total.recall:.1f} of {total.wanted} pairs; "
        f"{whole} of {len(notes)} notes are one group"
    )


@conre.command()
@models_option
@data_dir_option
@click.option("--split", type=click.Choice(["dev", "test"]), default="dev")
def contacts(models: Path, data_dir: Path, split: Literal["dev", "test"]) -> None:
    """Score ConRE on the real pages that we labelled."""
    from threatweave import Enricher
    from threatweave_training.linker.contacts import contact_pages
    from threatweave_training.linker.evaluate import score_contacts

    pages = contact_pages(split, data_dir)
    with Enricher(models=models) as enricher:
        print_scores(f"{len(pages)} real pages", score_contacts(enricher, pages))


@conre.command()
@click.argument("recipe", default="conre")
def compare(recipe: str) -> None:
    """Train the paper's variants and baselines, and print their F1 as a Markdown table."""
    from threatweave_training.linker.paper.compare import compare

    for line in compare(recipe, new_console()):
        click.echo(line)
