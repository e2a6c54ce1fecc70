"""The exported graphs, against the torch modules that they stand for."""

import numpy as np
import pytest
import torch

from threatweave.serving.sessions import Session
from threatweave.text.windows import PAD_ID
from threatweave_training.export.encoder import encoder_graph
from threatweave_training.export.fp16 import dequantize
from threatweave_training.export.graphs import trace
from threatweave_training.export.quantize import quantize
from threatweave_training.models.classifier import TextCnn
from threatweave_training.models.encoder import quantize_rows
from threatweave_training.models.transformer import Transformer, TransformerShape
from threatweave_training.recipe import ClassifierRecipe

WIDTH = 32


def answer(model, inputs):
    (tensor,) = Session(model.SerializeToString())(inputs).values()
    return tensor


def error(found, expected):
    return (found - expected).std() / expected.std()


@pytest.fixture(params=[False, True], ids=["bert", "albert"])
def encoder(request):
    torch.manual_seed(0)
    sizes = {"pieces": 50, "table_width": WIDTH, "width": WIDTH, "feed_forward": 48}
    shape = TransformerShape(**sizes, heads=4, layers=2, shared=request.param, epsilon=1e-5)
    encoder = Transformer(shape).eval().requires_grad_(False)
    encoder.table.copy_(torch.mul(*quantize_rows(torch.randn(50, WIDTH))))
    encoder.positions.normal_()
    for layer in encoder.layers:
        layer.project.bias.normal_()
    return encoder


@pytest.fixture
def ids():
    ids = np.random.default_rng(0).integers(PAD_ID + 1, 50, (5, 12), np.int32)
    for row in range(len(ids)):
        ids[row, 12 - row :] = PAD_ID
    return ids


def test_the_encoder_is_exact_in_fp32_and_close_in_int8(encoder, ids):
    inputs, expected = {"input_ids": ids}, encoder(torch.from_numpy(ids)).numpy()
    graph = encoder_graph(encoder)
    np.testing.assert_allclose(answer(graph, inputs), expected, atol=1e-4)
    int8 = quantize(graph, [inputs])
    assert error(answer(int8, inputs), expected) < 0.02
    assert error(answer(dequantize(int8), inputs), expected) < 0.02


def test_a_row_is_encoded_alike_alone_and_in_a_batch(encoder, ids):
    int8 = quantize(encoder_graph(encoder), [{"input_ids": ids}])
    alone = [answer(int8, {"input_ids": row[None]})[0] for row in ids]
    np.testing.assert_array_equal(alone, answer(int8, {"input_ids": ids}))


@torch.no_grad()
def test_convolutions_and_biases_become_int8_products():
    torch.manual_seed(0)
    recipe = ClassifierRecipe(width=16, filters=8, kernels=(1, 2, 3))
    head, hidden = TextCnn(WIDTH, recipe, 7).eval(), torch.randn(40, 9, WIDTH)
    inputs, expected = {"hidden": hidden.numpy()}, head(hidden)
    int8 = quantize(trace(head, inputs, {"logits": expected}), [inputs])
    assert not {"Conv", "Add"} & {node.op_type for node in int8.graph.node}
    np.testing.assert_allclose(answer(int8, inputs), expected.numpy(), atol=0.1)
