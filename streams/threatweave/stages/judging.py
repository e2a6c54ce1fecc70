"""Calls a model that judges the rows of a table."""

from collections.abc import Iterable, Iterator

import numpy as np

from threatweave.domain.readings import Floats
from threatweave.serving.models import Models
from threatweave.serving.protocol import MAX_BATCH_ROWS, Tensors


def judge(models: Models, model: str, tables: Iterable[Floats]) -> list[Floats]:
    """The chances for each table, which must have rows. A table is taken only when it is due.

    No request mixes tables: a product's last bits vary with its number of rows, and a document's
    result must not depend on its batch.
    """
    sizes: list[int] = []

    def requests() -> Iterator[Tensors]:
        for table in tables:
            sizes.append(len(table))
            for start in range(0, len(table), MAX_BATCH_ROWS):
                yield {"facts": table[start : start + MAX_BATCH_ROWS]}

    chances = [answer["chances"] for answer in models.runtime.run(model, requests())]
    return np.split(np.concatenate(chances), np.cumsum(sizes)[:-1]) if chances else []
