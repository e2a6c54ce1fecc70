"""Precision, recall and F1; and the fit of a score to the chance of being right."""

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from threatweave.serving.bundle import Calibration

_DRAWS = 1000
_NEAR_TIE = 0.01


@dataclass(frozen=True)
class Counts:
    right: int = 0
    found: int = 0
    wanted: int = 0

    @classmethod
    def of(cls, found: Set[Hashable], wanted: Set[Hashable]) -> Self:
        return cls(len(found & wanted), len(found), len(wanted))

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.right + other.right, self.found + other.found, self.wanted + other.wanted
        )

    @property
    def precision(self) -> float:
        return self.right / max(1, self.found)

    @property
    def recall(self) -> float:
        return self.right / max(1, self.wanted)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(1, self.found + self.wanted)

    def __str__(self) -> str:
        shares = (100 * self.precision, 100 * self.recall, 100 * self.f1)
        return "P {:.1f}  R {:.1f}  F1 {:.1f}".format(*shares) + f"  n {self.wanted}"


Scores = dict[str, list[Counts]]
"""For each part of a task, the counts of each document."""


def _redrawn_f1(documents: Sequence[Counts]) -> NDArray[np.float64]:
    """Micro-F1 of each bootstrap draw. Lists of one length get the same draws."""
    table = np.array([(2 * counts.right, counts.found + counts.wanted) for counts in documents])
    sums = table[np.random.default_rng(0).integers(len(table), size=(_DRAWS, len(table)))].sum(1)
    f1: NDArray[np.float64] = sums[:, 0] / sums[:, 1].clip(1)
    return f1


def _interval(draws: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.quantile(draws, [0.025, 0.975])
    return float(low), float(high)


def f1_interval(documents: Sequence[Counts]) -> tuple[float, float]:
    """The 95% bootstrap interval of micro-F1, over documents."""
    return _interval(_redrawn_f1(documents))


def f1_gap_interval(documents: Sequence[Counts], others: Sequence[Counts]) -> tuple[float, float]:
    """The same for the difference between two systems on the same documents."""
    return _interval(_redrawn_f1(documents) - _redrawn_f1(others))


def f1_cell(documents: list[Counts], others: list[Counts] | None = None) -> str:
    """F1, or its lead over the others, with the 95% interval."""
    f1, sign = sum(documents, Counts()).f1 - sum(others or [], Counts()).f1, "+" if others else ""
    low, high = f1_gap_interval(documents, others) if others else f1_interval(documents)
    return f"{100 * f1:{sign}.1f} ({100 * low:{sign}.1f} to {100 * high:{sign}.1f})"


def multi_label_scores(found: Sequence[Set[str]], wanted: Sequence[Set[str]]) -> dict[str, str]:
    """Over the labels that some document wants. Accuracy asks for a document's exact set."""
    pairs = list(zip(found, wanted, strict=True))
    by_label = [
        sum((Counts.of(some & {label}, right & {label}) for some, right in pairs), Counts())
        for label in set().union(*wanted)
    ] or [Counts()]
    wrong = sum(counts.found + counts.wanted - 2 * counts.right for counts in by_label)
    shares = {
        "Macro precision": fmean(counts.precision for counts in by_label),
        "Macro recall": fmean(counts.recall for counts in by_label),
        "Macro F1": fmean(counts.f1 for counts in by_label),
        "Accuracy": fmean(some == right for some, right in pairs),
    }
    hamming = {"Hamming loss": f"{wrong / len(by_label) / len(pairs):.4f}"}
    return {name: f"{100 * share:.1f}" for name, share in shares.items()} | hamming


def fit_calibration(
    scores: Sequence[float], right: Sequence[bool], wanted: int | None = None
) -> Calibration:
    """Platt scaling, and the threshold with the best F1. `wanted` also counts the unscored."""
    if len(set(right)) < 2:
        return Calibration()
    inputs, answers = np.column_stack([scores, np.ones(len(scores))]), np.array(right, dtype=float)
    weights = np.zeros(2)
    for _ in range(30):
        chances = (1 + np.tanh(inputs @ weights / 2)) / 2
        curvature = (inputs.T * chances * (1 - chances)) @ inputs + np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (answers - chances) - weights)
    order = np.argsort(-chances)
    ranks = np.arange(1, len(order) + 1)
    f1 = 2 * answers[order].cumsum() / (ranks + (wanted or answers.sum()))
    # Halfway to the next case: at the last one itself, rounding would decide whether it counts.
    cuts = (chances[order] + chances[order[ranks.clip(max=len(order) - 1)]]) / 2
    # Luck picks among near ties. For true chances, the best cut is half of the best F1.
    good = cuts[f1 >= f1.max() - _NEAR_TIE]
    threshold = good[abs(good - f1.max() / 2).argmin()]
    return Calibration(*(round(float(value), 4) for value in (*weights, threshold)))
