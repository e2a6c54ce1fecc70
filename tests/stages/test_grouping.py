from itertools import combinations

import pytest

from threatweave.stages.owners.grouping import group_by_owner


def test_one_confident_pair_does_not_chain_two_groups():
    scores = dict.fromkeys(combinations(range(4), 2), 0.1) | {
        (0, 1): 0.99,
        (2, 3): 0.98,
        (1, 2): 0.9,
    }
    assert group_by_owner(scores, 0.5) == [([0, 1], 0.99), ([2, 3], 0.98)]


def test_a_doubtful_pair_joins_when_the_others_agree():
    (group,) = group_by_owner({(0, 1): 0.9, (1, 2): 0.8, (0, 2): 0.4}, 0.5)
    assert group == ([0, 1, 2], pytest.approx(0.7))


def test_unscored_pairs_do_not_count_against_a_long_list():
    scores = {(n, n + 1): 0.9 for n in range(99)}
    assert [group.members for group in group_by_owner(scores, 0.5)] == [list(range(100))]


def test_nothing_below_the_threshold_is_grouped():
    assert group_by_owner({(0, 1): 0.49}, 0.5) == []
