"""What the `indicators` model reads: facts and words, each as the number of a bucket.

A bundle's weights depend on every string of the rows, and on the lexicons behind them. After a
change, train the model again.
"""

import zlib
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threatweave.serving.protocol import Tensors
from threatweave.stages.verdicts.records import ValueRecord, WeighedMention

FACT_BUCKETS, WORD_BUCKETS = 2**13, 2**16
FACT_COLUMNS, WORD_COLUMNS = 112, 256

_MOST_MENTIONS = 4


class FeatureRow(NamedTuple):
    facts: list[str]
    """What the rules made of it. The model learns how these combine."""
    words: list[str]
    """Each only adds its own weight."""


def as_tensors(rows: Sequence[FeatureRow]) -> Tensors:
    return {
        "facts": _buckets([row.facts for row in rows], FACT_BUCKETS, FACT_COLUMNS),
        "words": _buckets([row.words for row in rows], WORD_BUCKETS, WORD_COLUMNS),
    }


def _buckets(rows: Sequence[list[str]], count: int, columns: int) -> NDArray[np.int32]:
    """Bucket 0 is padding. What does not fit is left out, so the weightiest should come first."""
    table = np.zeros((len(rows), columns), np.int32)
    for place, row in enumerate(rows):
        distinct = islice(dict.fromkeys(row), columns)
        numbers = [1 + zlib.crc32(each.encode(errors="replace")) % (count - 1) for each in distinct]
        table[place, : len(numbers)] = numbers
    return table


def telling_mentions(record: ValueRecord) -> list[WeighedMention]:
    """The first few and the last, which is often the one in the list of indicators."""
    return record.mentions[: _MOST_MENTIONS - 1] + record.mentions[_MOST_MENTIONS - 1 :][-1:]


def magnitude(number: float) -> int:
    """0, 1, 2 or 3, 4 to 7 and so on."""
    return int(number).bit_length()
