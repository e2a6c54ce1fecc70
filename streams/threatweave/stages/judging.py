"""Calls a model that judges the rows of a table."""

from collections.abc import Iterable, Iterator

import numpy as np

from threatweave.domain.readings import Floats
from threatweave.serving.models import Models
from threatweave.serving.protocol import MAX_BATCH_ROWS


def judge(models: Models, model: str, tables: Iterable[Floats]) -> list[Floats]:
    """The chances for each table, which must have rows. A table is taken only when it is due.

    Small tables share a request, since a call costs far more than the rows of a short post.
    """
    sizes: list[int] = []

    def parts() -> Iterator[Floats]:
        for table in tables:
            sizes.append(len(table))
            for start in range(0, len(table), MAX_BATCH_ROWS):
                yield table[start : start + MAX_BATCH_ROWS]

    requests = ({"facts": facts} for facts in _together(parts()))
    chances = [answer["chances"] for answer in models.runtime.run(model, requests)]
    return np.split(np.concatenate(chances), np.cumsum(sizes)[:-1]) if chances else []


def _together(parts: Iterable[Floats]) -> Iterator[Floats]:
    waiting: list[Floats] = []
    rows = 0
    for part in parts:
        if rows + len(part) > MAX_BATCH_ROWS:
            yield np.concatenate(waiting)
            waiting, rows = [], 0
        waiting.append(part)
        rows += len(part)
    if waiting:
        yield np.concatenate(waiting)
