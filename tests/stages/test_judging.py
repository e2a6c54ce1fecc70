from contextlib import closing
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest

from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.models import open_models
from threatweave.serving.options import TritonOptions
from threatweave.serving.protocol import MAX_BATCH_ROWS
from threatweave.stages.judging import judge

SIZES = (1, 2, 3, 7, MAX_BATCH_ROWS + 5, 1, 30)


def tables_of(columns):
    chance = np.random.default_rng(0)
    return [chance.random((rows, columns), np.float32) for rows in SIZES]


def test_small_tables_share_a_request_and_get_their_own_rows_back():
    sizes = []

    def run(_, requests):
        for request in requests:
            sizes.append(len(request["facts"]))
            yield {"chances": request["facts"]}

    tables = tables_of(2)
    answers = judge(SimpleNamespace(runtime=SimpleNamespace(run=run)), "echo", iter(tables))
    assert sizes == [13, MAX_BATCH_ROWS, 36]
    assert [each.tolist() for each in answers] == [each.tolist() for each in tables]


@pytest.mark.parametrize("model", ["names", "relations"])
def test_no_bit_of_a_judgement_depends_on_the_other_tables(model):
    models = open_models(SHIPPED_REPOSITORY, TritonOptions(), 1, 0, ["second_look"])
    (facts,) = onnxruntime.InferenceSession(models.bundle.models[model]).get_inputs()
    tables = tables_of(facts.shape[1])
    with closing(models.runtime):
        for table, chances in zip(tables, judge(models, model, tables), strict=True):
            assert chances.tobytes() == judge(models, model, [table])[0].tobytes()
