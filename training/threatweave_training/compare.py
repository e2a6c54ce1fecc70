"""Trains each variant of a recipe, and scores them side by side."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from threatweave import Enricher
from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import MANIFEST_FILE
from threatweave_training.evaluate import Evaluation, evaluate_corpus
from threatweave_training.fit import fit
from threatweave_training.pipeline import build_repository
from threatweave_training.recipe import load_recipe
from threatweave_training.run import Run
from threatweave_training.scores import Counts, f1_cell


def _row(variant: str, result: Evaluation, first: Evaluation) -> dict[str, str]:
    documents, first_documents = result.parts["all"], first.parts["all"]
    total = sum(documents, Counts())
    return {
        "Variant": variant,
        "Precision": f"{100 * total.precision:.1f}",
        "Recall": f"{100 * total.recall:.1f}",
        "F1": f1_cell(documents),
        "F1 against the first": "" if result is first else f1_cell(documents, first_documents),
    } | result.more


def compare(name: str, folder: Path, data_dir: Path, console: Console) -> Iterator[str]:
    """The lines of a Markdown table. Each variant's run and models stay in a folder of its name."""
    recipe, first = load_recipe(name), None
    if not (recipe.variants and recipe.test):
        raise SetupError(f"{name} needs `variants` and a `test` corpus")
    for variant in recipe.variants:
        run = Run(folder / variant, load_recipe(name, variant), data_dir)
        models = run.folder / "models"
        if run.stage < len(run.recipe.stages) or not (models / MANIFEST_FILE).exists():
            fit(run, console)
            build_repository(run, models, console)
        with Enricher(models=models, sensitive=True) as enricher:
            result, *_ = evaluate_corpus(enricher, recipe.test, "test", data_dir).values()
        row = _row(variant, result, first or result)
        if not first:
            yield f"| {' | '.join(row)} |\n{'|---' * len(row)}|"
        yield f"| {' | '.join(row.values())} |"
        first = first or result
