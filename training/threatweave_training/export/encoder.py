"""An encoder as an fp32 ONNX graph, laid out for speed as a traced graph would not be."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper
from torch import Tensor, nn

from threatweave.text.windows import MAX_WINDOW, PAD_ID
from threatweave_training.export.graphs import (
    EMBEDDINGS,
    FUSED,
    OPSET,
    Builder,
    with_fused_operators,
)
from threatweave_training.models.encoder import Encoder, quantize_rows
from threatweave_training.models.transformer import Layer, Transformer

# Nothing is left of it after a softmax, and it fits fp16.
_IGNORED = np.float32(-1e4)
_UNITS_OF_A_LARGE_MODEL = 2048
_LOWEST_PEAK = np.float32(2)


def _linear(graph: Builder, states: str, weight: Tensor, bias: Tensor | None = None) -> str:
    product = graph.add("MatMul", states, weight.T.contiguous())
    return product if bias is None else graph.add("Add", product, bias)


def _normalised(graph: Builder, norm: nn.LayerNorm, *parts: str) -> str:
    # Not Add, as `sum_before_norms` explains.
    states = graph.add("Sum", *parts)
    return graph.add("LayerNormalization", states, norm.weight, norm.bias, epsilon=norm.eps)


def _score_mask(graph: Builder, is_token: str, heads: int) -> str:
    """By row and head, query and key. At full size, it is added in one sweep."""
    mask = graph.add("Where", is_token, np.float32(0), _IGNORED)
    steps = graph.add("Shape", is_token, start=1)
    every = graph.add("Concat", np.array([heads]), steps, steps, axis=0)
    mask = graph.add("Expand", graph.add("Unsqueeze", mask, np.array([1, 2])), every)
    return graph.add("Reshape", mask, graph.add("Concat", np.array([-1]), steps, steps, axis=0))


def _attention(graph: Builder, layer: Layer, states: str, mask: str) -> str:
    """With steps as the first axis, the products read each head where it lies, with no copy."""
    width = layer.mix.in_features
    size = width // layer.heads
    # A softmax cancels the keys' bias, and lets the values' bias through to the next product.
    query_bias, _, value_bias = layer.project.bias.chunk(3)
    queries, keys, values = (
        graph.add("Reshape", _linear(graph, states, weight, bias), np.array([0, -1, size]))
        for weight, bias in zip(
            layer.project.weight.chunk(3), (query_bias, None, None), strict=True
        )
    )
    product = partial(graph.add, "FusedMatMul", transBatchB=1, domain=FUSED)
    scores = product(queries, keys, transBatchA=1, transB=1, alpha=size**-0.5)
    attended = product(graph.add("Softmax", graph.add("Add", scores, mask)), values)
    attended = graph.add("Transpose", attended, perm=[1, 0, 2])
    attended = graph.add("Reshape", attended, np.array([0, -1, width]))
    return _linear(graph, attended, layer.mix.weight, layer.mix(value_bias))


def _words(graph: Builder, encoder: Encoder, ids: str) -> str:
    rows, scales = quantize_rows(encoder.table)
    words = graph.add("Gather", graph.constant(rows, EMBEDDINGS), ids)
    words = graph.add("Cast", words, to=TensorProto.FLOAT)
    return graph.add("Mul", words, graph.add("Gather", scales, ids))


def _narrowed(graph: Builder, wide: str, narrow: nn.Linear) -> str:
    """In a large model a few tokens are so loud here that one int8 scale would silence the rest."""
    if narrow.in_features < _UNITS_OF_A_LARGE_MODEL:
        return _linear(graph, wide, narrow.weight, narrow.bias)
    peaks = graph.add("Max", graph.add("ReduceMax", wide, axes=[-1]), _LOWEST_PEAK)
    even = graph.add("Mul", wide, graph.add("Reciprocal", peaks))
    product = graph.add("Mul", _linear(graph, even, narrow.weight), peaks)
    return graph.add("Add", product, narrow.bias)


def _layers(graph: Builder, encoder: Transformer, is_token: str) -> str:
    steps = graph.add("Shape", "input_ids", start=1)
    positions = graph.add("Slice", encoder.positions, np.zeros(1, np.int64), steps)
    positions = graph.add("Unsqueeze", positions, np.array([1]))
    # Transposing the states instead makes ONNX Runtime crash as it loads the fp16 copy on a CPU.
    words = _words(graph, encoder, graph.add("Transpose", "input_ids"))
    states = _normalised(graph, encoder.input_norm, words, positions)
    if encoder.lift:
        states = _linear(graph, states, encoder.lift.weight, encoder.lift.bias)
    mask = _score_mask(graph, is_token, encoder.shape.heads)
    for layer in encoder.layers:
        attended = _attention(graph, layer, states, mask)
        states = _normalised(graph, layer.attention_norm, attended, states)
        wide = _linear(graph, states, layer.widen.weight, layer.widen.bias)
        wide = graph.add("Gelu", wide, domain=FUSED)
        narrow = _narrowed(graph, wide, layer.narrow)
        states = _normalised(graph, layer.output_norm, narrow, states)
    return graph.add("Transpose", states, perm=[1, 0, 2])


def encoder_graph(
    encoder: Encoder, outputs: Mapping[str, nn.Linear] | None = None
) -> onnx.ModelProto:
    """It gives `hidden`, or else these linear `outputs` for the tokens after the start token."""
    graph = Builder("encoder")
    is_token = graph.add("Not", graph.add("Equal", "input_ids", np.int32(PAD_ID)))
    if isinstance(encoder, Transformer):
        states = _layers(graph, encoder, is_token)
    else:
        states = _words(graph, encoder, "input_ids")
    keep = graph.add("Cast", is_token, to=TensorProto.FLOAT)
    states = graph.add("Mul", states, graph.add("Unsqueeze", keep, np.array([2])), output="hidden")
    shapes = {"hidden": ("batch", "steps", encoder.width)}
    if outputs:
        states = graph.add("Slice", states, [1], [MAX_WINDOW], [1])
        for name, layer in outputs.items():
            graph.add("Identity", _linear(graph, states, layer.weight, layer.bias), output=name)
        shapes = {name: ("batch", "body", layer.out_features) for name, layer in outputs.items()}

    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT32, ["batch", "steps"])
    ports = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]
    proto = helper.make_graph(graph.nodes, "encoder", [ids], ports, graph.constants)
    return with_fused_operators(
        helper.make_model(proto, opset_imports=[helper.make_opsetid("", OPSET)])
    )
