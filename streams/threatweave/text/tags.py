"""BIO tags, and the spans that a CRF's scores decode to. Tag 0 is O; then B and I of each type."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.readings import Floats, Ints

Chances = NDArray[np.float64]

FORBIDDEN = -1e4
_LEAST_CHANCE = 0.05
_LOUDEST = 50
_TINY = 1e-300


class TaggedSpan(NamedTuple):
    row: int
    first: int
    last: int
    type_index: int
    log_odds: float


def begin_tag(type_index: int) -> int:
    return 1 + 2 * type_index


def bio_constraints(type_count: int) -> Floats:
    """Transition scores, from row to column, that let an I follow only its own type."""
    constraints = np.zeros((begin_tag(type_count),) * 2, dtype=np.float32)
    for begin in range(1, len(constraints), 2):
        constraints[:, begin + 1] = FORBIDDEN
        constraints[begin : begin + 2, begin + 1] = 0
    return constraints


def _posteriors(emissions: Floats, lengths: Ints, moves: Chances) -> tuple[Chances, Chances]:
    """By step, tag and row: each tag's chance, and the weight of all that follows from it.

    A path comes from O, returns to O, and stays there in the padding.
    """
    rows, steps, tag_count = emissions.shape
    onward = np.ones((steps + 1, tag_count, rows))
    onward[:steps] = emissions.clip(-_LOUDEST, _LOUDEST).transpose(1, 2, 0)
    np.exp(onward[:steps], out=onward[:steps])
    shortest = lengths.min()
    onward[shortest:, 1:] *= np.arange(shortest, steps + 1)[:, None, None] < lengths
    # On the way back this holds what each tag can reach, and on the way forth its chance.
    chances = np.empty_like(onward)
    for step in range(steps, -1, -1):
        here = onward[step]
        if step < steps:
            here *= chances[step + 1]
        here *= 1 / np.add.reduce(here)
        np.matmul(moves, here, out=chances[step])
    np.maximum(chances, _TINY, out=chances)
    previous, backwards = np.eye(tag_count, 1), moves.T.copy()
    for here, reach in zip(onward, chances, strict=True):
        previous = np.multiply(backwards @ (previous / reach), here, out=reach)
    return chances, onward


def decode_spans(emissions: Floats, lengths: Ints, transitions: Floats) -> Iterator[TaggedSpan]:
    """The likeliest spans that do not overlap, each with its exact odds under the CRF.

    Unlike the single best path, this gives a confidence that a threshold can trade against recall.
    """
    moves = np.exp(transitions, dtype=float)
    chances, onward = _posteriors(emissions, lengths, moves)
    begins = chances[:, 1::2] > _LEAST_CHANCE
    firsts, types, rows = np.unravel_index(np.flatnonzero(begins), begins.shape)
    tags, insides = 2 * types + 1, 2 * types + 2
    alive, best, lasts = chances[firsts, tags, rows], np.zeros(len(rows)), firsts.copy()
    # Most spans are short, so each round follows only those that a longer one could still beat.
    growing = np.arange(len(rows))
    for width in range(1, len(onward)):
        if not len(growing):
            break
        steps = firsts[growing] + width
        following = onward[np.minimum(steps, len(onward) - 1), :, rows[growing]] * moves[tags]
        goes_on = following[np.arange(len(growing)), insides] / following.sum(axis=1).clip(_TINY)
        ends_here, alive = alive * (1 - goes_on), alive * goes_on
        better = ends_here > best[growing]
        best[growing[better]], lasts[growing[better]] = ends_here[better], steps[better] - 1
        hopeful = alive > best[growing]
        growing, alive, insides = growing[hopeful], alive[hopeful], insides[hopeful]
        tags = insides

    order = np.lexsort((types, rows, firsts, -best))
    taken = [bytearray(len(onward)) for _ in lengths]
    columns = (column[order].tolist() for column in (rows, firsts, lasts, types, best))
    for row, first, last, type_index, chance in zip(*columns, strict=True):
        if chance > _LEAST_CHANCE and taken[row].find(1, first, last + 1) < 0:
            taken[row][first : last + 1] = b"\1" * (last + 1 - first)
            chance = min(chance, 1 - 1e-6)
            yield TaggedSpan(row, first, last, type_index, math.log(chance / (1 - chance)))
