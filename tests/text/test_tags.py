from itertools import pairwise, product

import numpy as np
import pytest

from threatweave.text.tags import bio_constraints, decode_spans


def path_score(emissions, transitions, tags):
    moves = sum(transitions[a, b] for a, b in pairwise([0, *tags, 0]))
    return moves + sum(emissions[step, tag] for step, tag in enumerate(tags))


@pytest.mark.parametrize("seed", range(5))
def test_a_spans_odds_sum_over_every_path_that_holds_it(seed):
    rng = np.random.default_rng(seed)
    emissions = rng.normal(size=(3, 4, 5)).astype(np.float32) * 2
    transitions = rng.normal(size=(5, 5)).astype(np.float32) + bio_constraints(2)
    lengths = np.array([4, 1, 3], dtype=np.int32)
    spans = list(decode_spans(emissions, lengths, transitions))
    assert spans
    for row, first, last, kind, log_odds in spans:
        begin, weights = 1 + 2 * kind, {True: 0, False: 0}
        for path in product(range(5), repeat=lengths[row]):
            holds = path[first : last + 1] == (begin, *[begin + 1] * (last - first))
            holds &= path[last + 1 : last + 2] != (begin + 1,)
            weights[holds] += np.exp(path_score(emissions[row], transitions, path))
        assert log_odds == pytest.approx(np.log(weights[True] / weights[False]), abs=1e-4)


def test_clear_tags_give_their_spans_and_no_other():
    emissions = 9 * np.eye(5, dtype=np.float32)[np.array([[0] * 5, [1, 2, 1, 0, 3]])]
    spans = decode_spans(emissions, np.array([5, 5], np.int32), bio_constraints(2))
    assert sorted(span[:4] for span in spans) == [(1, 0, 1, 0), (1, 2, 2, 0), (1, 4, 4, 1)]


def test_a_score_for_an_impossible_tag_costs_no_confidence():
    emissions = np.array([[[0, 9, 0, 0, 30]]], dtype=np.float32)
    (span,) = decode_spans(emissions, np.array([1], np.int32), bio_constraints(2))
    assert span.log_odds > 8
