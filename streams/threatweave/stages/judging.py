"""Calls a model that judges the rows of a table."""

from collections.abc import Sequence

import numpy as np

from threatweave.domain.readings import Floats
from threatweave.serving.models import Models
from threatweave.serving.protocol import MAX_BATCH_ROWS


def judge(models: Models, model: str, tables: Sequence[Floats]) -> list[Floats]:
    """The chances for each table, which must have rows.

    No request mixes tables: a product's last bits vary with its number of rows, and a document's
    result must not depend on its batch.
    """
    parts = [np.split(table, range(MAX_BATCH_ROWS, len(table), MAX_BATCH_ROWS)) for table in tables]
    if not parts:
        return []
    answers = models.runtime.run(model, ({"facts": part} for each in parts for part in each))
    return [np.concatenate([next(answers)["chances"] for _ in each]) for each in parts]
