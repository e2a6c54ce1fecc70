"""Easy data augmentation (EDA) of the sentences with a rare label, on their pieces."""

import random
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from msgspec.structs import replace
from torch import Tensor, nn

from threatweave.text.windows import SPECIAL_PIECES, cut_windows
from threatweave_training.targets import TrainingRow

_ALTERED_SHARE = 0.1


def alter(ids: list[int], synonym: Callable[[int], int], rng: random.Random) -> list[int]:
    """One of: synonyms in place, synonyms inserted, swaps and deletions."""
    ids, change = ids.copy(), rng.choice(("replace", "insert", "swap", "delete"))
    for _ in range(max(1, round(_ALTERED_SHARE * len(ids)))):
        here, there = rng.randrange(len(ids)), rng.randrange(len(ids))
        if change == "replace":
            ids[here] = synonym(ids[here])
        elif change == "insert":
            ids.insert(there, synonym(ids[here]))
        elif change == "swap":
            ids[here], ids[there] = ids[there], ids[here]
        elif len(ids) > 1:
            del ids[here]
    return ids


def with_altered_copies(
    rows: Sequence[TrainingRow], table: Tensor, copies: int
) -> list[TrainingRow]:
    """A label is rare below the median count. A piece's synonym is its nearest in `table`."""
    directions = nn.functional.normalize(table.cpu())

    @cache
    def synonym(piece: int) -> int:
        nearness = directions @ directions[piece]
        nearness[[piece, *range(len(SPECIAL_PIECES))]] = -1
        return int(nearness.argmax())

    counts = Counter(label for row in rows for label in row.example.labels or ())
    usual = statistics.median(counts.values()) if counts else 0
    added = []
    for window, example, source in rows:
        if any(counts[label] < usual for label in example.labels or ()):
            # Every pass gets the same copies, which a frozen encoder then reads only once.
            rng = random.Random(example.text)
            untagged = replace(example, spans=(), complete_types=frozenset())
            for _ in range(copies):
                ids = np.array(alter(window.ids[1:-1].tolist(), synonym, rng), dtype=np.int32)
                copy = next(cut_windows(ids, np.zeros((len(ids), 2), dtype=np.int32)))
                added.append(TrainingRow(copy, untagged, source))
    return [*rows, *added]
