"""Precision, recall and F1; and the fit of a score to the chance of being right."""

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np

from threatweave.inference.bundle import Calibration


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


def f1_interval(documents: Sequence[Counts], draws: int = 1000) -> tuple[float, float]:
    """The 95% bootstrap interval of micro-F1, over documents."""
    table = np.array([(2 * counts.right, counts.found + counts.wanted) for counts in documents])
    sums = table[np.random.default_rng(0).integers(len(table), size=(draws, len(table)))].sum(
        axis=1
    )
    low, high = np.quantile(sums[:, 0] / sums[:, 1].clip(1), [0.025, 0.975])
    return float(low), float(high)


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
    f1 = answers[order].cumsum() / (np.arange(1, len(order) + 1) + (wanted or answers.sum()))
    return Calibration(
        *(round(float(value), 4) for value in (*weights, chances[order[f1.argmax()]]))
    )
