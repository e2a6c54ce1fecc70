"""What the `indicators` model reads: facts and words, each as the number of a bucket.

A bundle's weights depend on every string of the rows. After a change, train the model again.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple
from zlib import crc32

import numpy as np

from threatweave.domain.readings import Ints
from threatweave.serving.protocol import Tensors

FACT_BUCKETS, WORD_BUCKETS = 2**13, 2**16
FACT_COLUMNS, WORD_COLUMNS = 112, 256


class FeatureRow(NamedTuple):
    facts: tuple[str, ...]
    """What the rules made of it. The model learns how these combine."""
    words: tuple[str, ...] = ()
    """Each only adds its own weight."""


def as_tensors(rows: Sequence[FeatureRow]) -> Tensors:
    return {
        "facts": _buckets([row.facts for row in rows], FACT_BUCKETS, FACT_COLUMNS),
        "words": _buckets([row.words for row in rows], WORD_BUCKETS, WORD_COLUMNS),
    }


def _buckets(rows: Sequence[tuple[str, ...]], count: int, columns: int) -> Ints:
    """Bucket 0 is padding. What does not fit is left out, so the weightiest should come first."""
    kept = [list(islice(dict.fromkeys(row), columns)) for row in rows]
    strings = "\0".join("\0".join(row) for row in kept if row).encode(errors="replace")
    numbers = np.fromiter(map(crc32, strings.split(b"\0") if strings else ()), np.int64)
    table = np.zeros((len(rows), columns), np.int32)
    table[np.arange(columns) < np.array([[len(row)] for row in kept])] = 1 + numbers % (count - 1)
    return table


def magnitude(number: float, most: int) -> int:
    """0, 1, 2 or 3, 4 to 7 and so on."""
    return min(int(number).bit_length(), most)
