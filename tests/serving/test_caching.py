import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.serving.documents import ALL
from threatweave import Enricher
from threatweave.serving.caching import CachingRuntime


class Doubling:
    def __init__(self):
        self.asked = []

    def run(self, model, requests):
        for request in requests:
            ids = request["input_ids"]
            self.asked += ids[:, 0].tolist()
            yield {"twice": 2 * ids, "name": np.full((len(ids), 1), len(model))}


def ask(runtime, *requests, model="read_sentences"):
    tensors = [{"input_ids": np.array([[n, n] for n in rows], np.int32)} for rows in requests]
    return [
        {name: tensor.tolist() for name, tensor in answer.items()}
        for answer in runtime.run(model, tensors)
    ]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.lists(st.integers(0, 6), min_size=1, max_size=5), max_size=3), max_size=8),
    st.sampled_from([1, 3000, 10**6]),
)
def test_the_answers_are_those_of_the_models(calls, max_bytes):
    cached = CachingRuntime(Doubling(), max_bytes)
    for number, requests in enumerate(calls):
        model = "read_sentences" if number % 3 else "read_contexts"
        assert ask(cached, *requests, model=model) == ask(Doubling(), *requests, model=model)


def test_a_row_that_came_twice_is_not_asked_for_again():
    cached = CachingRuntime(models := Doubling(), 10**6)
    for own in (10, 11, 12, 13):
        ask(cached, [1, own], [2])
    assert models.asked == [1, 10, 2, 1, 11, 2, 12, 13]


def test_only_repeated_rows_push_out_the_one_used_longest_ago():
    cached = CachingRuntime(models := Doubling(), 2500)
    for rows in ([1, 2], [1, 2], range(10, 60), [1], [3], [3]):
        ask(cached, rows)
    models.asked.clear()
    ask(cached, [1, 2, 3])
    assert models.asked == [2]


def test_the_cache_changes_no_event():
    with Enricher(sensitive=True, cache_mb=0) as plain, Enricher(sensitive=True) as cached:
        expected = [result.to_dicts() for result in plain.enrich_many(ALL)]
        for count in (2, 2, len(ALL)):
            assert [r.to_dicts() for r in cached.enrich_many(ALL[:count])] == expected[:count]
