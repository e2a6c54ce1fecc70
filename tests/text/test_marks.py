import numpy as np
import pytest

from threatweave.domain.readings import Marks
from threatweave.text.columns import LINK_COLUMNS, MARK_COLUMNS, NAME_TAGS
from threatweave.text.groups import Groups
from threatweave.text.marks import Tokens, joined, link_vectors, span_chances, was_read
from threatweave.text.windows import cut_windows

TAGS = {"O": (1, 0, 0), "B": (0.1, 0.9, 0), "I": (0.1, 0, 0.9), "i": (0.7, 0, 0.3)}


def windows_of(count):
    """Token n is character n, and has the id n."""
    places = np.arange(count, dtype=np.int32)
    return list(cut_windows(places, np.column_stack([places, places + 1])))


def marks_of(tags):
    chances = np.zeros((len(tags), MARK_COLUMNS), np.float32)
    chances[:, NAME_TAGS] = [TAGS[tag] for tag in tags]
    return Marks(chances, np.zeros(len(tags), bool), np.zeros((0, LINK_COLUMNS), np.float32))


def test_neighbouring_names_are_apart_and_a_doubtful_end_gives_two_spans():
    spans = Tokens(windows_of(8)).spans(marks_of("OBIBOBiO"), NAME_TAGS)
    assert set(spans) == {(1, 3), (3, 4), (5, 7), (5, 6)}


def test_only_the_right_bounds_are_exact():
    firsts, stops = np.array([[1, 1, 2, 1], [4, 3, 4, 5]])
    exact, within = span_chances(marks_of("OBIIO"), NAME_TAGS, firsts, stops)
    assert exact == pytest.approx([0.9, 0.09, 0, 0])
    assert within == pytest.approx([0.9, 0.9, 0.9, 0.675])


def test_each_token_of_a_long_sentence_keeps_its_own_links():
    windows, parts = windows_of(300), []
    for window in windows:
        body = window.ids[1:-1]
        links = np.tile(body[body % 7 == 0, None], LINK_COLUMNS).astype(np.float32)
        parts.append(Marks(marks_of("O" * len(body)).chances, body % 7 == 0, links))
    marks, tokens = joined(windows, [*parts[:-1], None]), np.arange(300)
    vectors, has_links = link_vectors(marks, tokens)
    is_read = was_read(marks, tokens)
    assert is_read.sum() == 300 - len(windows[-1].own)
    assert vectors[has_links, 0].tolist() == [n for n in tokens[is_read] if n % 7 == 0]


def test_groups():
    groups, values = Groups(np.array([1, 0, 1, 1]), 3), np.array([2.0, 5.0, 6.0, 1.0])
    assert groups.max(values).tolist() == [5, 6, 0]
    assert groups.mean(values, np.array([1, 1, 1, 0])).tolist() == [5, 4, 0]
    assert groups.ranks(values).tolist() == [1, 0, 0, 2]
