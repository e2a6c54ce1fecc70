"""Sums, means and maxima over the rows that belong together, such as the mentions of one name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.readings import Floats
from threatweave.text.marks import Indices

_NEARLY_ZERO = 1e-3


class Groups:
    """`owners` has each row's group. Values may have one column or several."""

    def __init__(self, owners: Indices, count: int) -> None:
        self.owners = owners
        self.sizes = np.bincount(owners, minlength=count)

    def __len__(self) -> int:
        return len(self.sizes)

    def sum(self, values: NDArray[Any]) -> Floats:
        sums = np.zeros((len(self), *values.shape[1:]), np.float32)
        np.add.at(sums, self.owners, values.astype(np.float32))
        return sums

    def mean(self, values: NDArray[Any], weights: NDArray[Any] | None = None) -> Floats:
        """Zero for a group with no weight."""
        if weights is None:
            sums, totals = self.sum(values), self.sizes.astype(np.float32)
        else:
            sums, totals = self.sum((values.T * weights).T), self.sum(weights)
        mean: Floats = (sums.T / np.maximum(totals, 1e-9)).T
        return mean

    def max(self, values: NDArray[Any], least: float = 0.0) -> Floats:
        highest = np.full((len(self), *values.shape[1:]), least, np.float32)
        np.maximum.at(highest, self.owners, values.astype(np.float32))
        return highest

    def ranks(self, values: NDArray[Any]) -> Indices:
        """Each row's place in its group, from 0 for the highest value. Earlier rows win ties."""
        order = np.lexsort((-values, self.owners))
        ranks = np.empty(len(order), np.intp)
        ranks[order] = np.arange(len(order)) - (np.cumsum(self.sizes) - self.sizes).repeat(
            self.sizes
        )
        return ranks


def log_odds(chances: NDArray[Any]) -> Floats:
    clipped = chances.clip(_NEARLY_ZERO, 1 - _NEARLY_ZERO)
    odds: Floats = np.log(clipped / (1 - clipped)).astype(np.float32)
    return odds
