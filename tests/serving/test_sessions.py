import numpy as np
import pytest

from threatweave.serving.sessions import in_short_runs


@pytest.mark.parametrize("shape", [(1, 4), (512, 4), (9, 128), (29, 36)])
def test_short_runs_answer_every_row_once_and_in_order(shape):
    sizes = []

    def run(part):
        sizes.append(part["input_ids"].size)
        return {"sum": part["input_ids"] + part["focus"]}

    ids, focus = np.arange(np.prod(shape)).reshape(shape), np.arange(shape[0])[:, None]
    answer = in_short_runs(run, {"input_ids": ids, "focus": focus})
    np.testing.assert_array_equal(answer["sum"], ids + focus)
    assert min(sizes) > 0 and max(sizes) < 512 + shape[1]
