"""An encoder as an fp32 ONNX graph, with fused operators that a traced graph would miss."""

import numpy as np
import onnx
from onnx import TensorProto, helper
from torch import Tensor, nn

from threatweave.features.windows import PAD_ID
from threatweave_training.export.graphs import (
    EMBEDDINGS,
    FUSED,
    OPSET,
    Builder,
    with_fused_operators,
)
from threatweave_training.models.encoder import Encoder, quantize_rows
from threatweave_training.models.transformer import Transformer


def _layers(graph: Builder, encoder: Transformer, words: str, is_token: str) -> str:
    def product(states: str, weight: Tensor) -> str:
        return graph.add("MatMul", states, weight.T.contiguous())

    def normalise(states: str, norm: nn.LayerNorm) -> str:
        return graph.add("LayerNormalization", states, norm.weight, norm.bias, epsilon=norm.eps)

    def add_back(states: str, linear: nn.Linear, residual: str) -> str:
        # Not Add, which ONNX Runtime would fuse into a kernel that is four times slower.
        return graph.add("Sum", product(states, linear.weight), residual, linear.bias)

    steps = graph.add("Shape", "input_ids", start=1)
    positions = graph.add("Slice", encoder.positions, np.zeros(1, np.int64), steps)
    states = normalise(graph.add("Add", words, positions), encoder.input_norm)
    if encoder.lift:
        states = graph.add("Sum", product(states, encoder.lift.weight), encoder.lift.bias)
    mask = graph.add("Cast", is_token, to=TensorProto.INT32)
    for layer in encoder.layers:
        attended = graph.add(
            "MultiHeadAttention",
            *(product(states, weight) for weight in layer.project.weight.chunk(3)),
            layer.project.bias,
            mask,
            num_heads=layer.heads,
            domain=FUSED,
        )
        states = normalise(add_back(attended, layer.mix, states), layer.attention_norm)
        wide = product(states, layer.widen.weight)
        wide = graph.add("FastGelu", wide, layer.widen.bias, domain=FUSED)
        states = normalise(add_back(wide, layer.narrow, states), layer.output_norm)
    return states


def encoder_graph(encoder: Encoder) -> onnx.ModelProto:
    graph = Builder("encoder")
    rows, scales = quantize_rows(encoder.table)
    words = graph.add("Gather", graph.constant(rows, EMBEDDINGS), "input_ids")
    words = graph.add("Cast", words, to=TensorProto.FLOAT)
    states = graph.add("Mul", words, graph.add("Gather", scales, "input_ids"))
    is_token = graph.add("Not", graph.add("Equal", "input_ids", np.int32(PAD_ID)))
    if isinstance(encoder, Transformer):
        states = _layers(graph, encoder, states, is_token)
    keep = graph.add("Cast", is_token, to=TensorProto.FLOAT)
    graph.add("Mul", states, graph.add("Unsqueeze", keep, np.array([2])), output="hidden")

    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT32, ["batch", "steps"])
    shape = ("batch", "steps", encoder.width)
    hidden = helper.make_tensor_value_info("hidden", TensorProto.FLOAT, shape)
    proto = helper.make_graph(graph.nodes, "encoder", [ids], [hidden], graph.constants)
    return with_fused_operators(
        helper.make_model(proto, opset_imports=[helper.make_opsetid("", OPSET)])
    )
