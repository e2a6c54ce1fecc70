"""Paragraphs whose techniques experts labelled. Their licence is unclear, so they only test."""

import ast
import csv
from pathlib import Path

from threatweave_training.datasets.examples import Example, Split


def expert_test(folder: Path, split: Split) -> list[Example]:
    if split != "test":
        return []
    path = folder / "datasets" / "expert" / "expert_test.tsv"
    with path.open(encoding="utf-8", newline="") as file:
        return [
            Example(text=row["text1"], labels=frozenset(ast.literal_eval(row["labels"])))
            for row in csv.DictReader(file, delimiter="\t")
        ]
