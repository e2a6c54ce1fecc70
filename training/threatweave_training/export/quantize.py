"""Int8 matrix products with fixed scales, so that no row's result depends on its batch-mates."""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from threatweave.domain.readings import Floats
from threatweave.serving.protocol import Tensors
from threatweave.serving.sessions import Session
from threatweave_training.export.graphs import FUSED, Builder

# AVX2 without VNNI adds pairs of products in 16 bits: 2 * 255 * 64 is the most that fits.
WEIGHT_LIMIT = 63
_WORTH_A_MULTIPLICATION = 0.6
_ROWS_TO_COMPARE = 400
_PLAIN_CONVOLUTION = {"dilations": [1], "group": 1, "pads": [0, 0], "strides": [1]}
_TO_THE_END = 2**31 - 1


def replace_nodes(model: onnx.ModelProto, graph: Builder) -> onnx.ModelProto:
    """The model with the builder's nodes, and only the constants that these use."""
    used = {name for node in graph.nodes for name in node.input}
    constants = [c for c in (*model.graph.initializer, *graph.constants) if c.name in used]
    old = model.graph
    proto = helper.make_graph(graph.nodes, old.name, old.input, old.output, constants)
    return helper.make_model(proto, opset_imports=model.opset_import, ir_version=model.ir_version)


def _with_convolutions_as_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """A plain convolution over steps multiplies neighbouring steps, laid side by side."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    graph = Builder("unfolded")
    for node in model.graph.node:
        if not _is_plain_convolution(node):
            graph.nodes.append(node)
            continue
        weights = numpy_helper.to_array(constants[node.input[1]])
        filters, _, size = weights.shape
        states = graph.add("Transpose", node.input[0], perm=[0, 2, 1])
        shifted = (
            graph.add("Slice", states, [first], [first + 1 - size or _TO_THE_END], [1])
            for first in range(size)
        )
        states = graph.add("Concat", *shifted, axis=2)
        states = graph.add("MatMul", states, weights.T.reshape(-1, filters))
        states = graph.add("Add", states, node.input[2])
        graph.add("Transpose", states, perm=[0, 2, 1], output=node.output[0])
    return replace_nodes(model, graph)


def _is_plain_convolution(node: onnx.NodeProto) -> bool:
    if node.op_type != "Conv" or len(node.input) != 3:
        return False
    options = {option.name: helper.get_attribute_value(option) for option in node.attribute}
    return all(options.get(name) == value for name, value in _PLAIN_CONVOLUTION.items())


def _bias_additions(model: onnx.ModelProto) -> dict[str, tuple[str, str]]:
    """For a product that only gets a bias: the bias and the sum."""
    vectors = {tensor.name for tensor in model.graph.initializer if len(tensor.dims) == 1}
    uses = Counter(name for node in model.graph.node for name in node.input)
    uses.update(port.name for port in model.graph.output)
    products = {node.output[0] for node in model.graph.node if node.op_type == "MatMul"}
    return {
        product: (bias, node.output[0])
        for node in model.graph.node
        if node.op_type == "Add"
        for product, bias in permutations(node.input)
        if product in products and bias in vectors and uses[product] == 1
    }


def quantize(
    model: onnx.ModelProto, samples: Sequence[Tensors], worst_error: float = math.inf
) -> onnx.ModelProto:
    """A product stays in fp32 if int8 would be off by more than this share of its spread."""
    model = _with_convolutions_as_products(model)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    products: dict[str, dict[str, Floats]] = defaultdict(dict)
    for node in model.graph.node:
        if node.op_type in ("MatMul", "Gemm") and node.input[1] in constants:
            weights = numpy_helper.to_array(constants[node.input[1]])
            flipped = any(option.name == "transB" and option.i for option in node.attribute)
            products[node.input[0]][node.output[0]] = weights.T if flipped else weights
    if not products:
        return model
    seen = _activations(model, products, samples)
    channel_gains = {}
    for source, weights_by_output in products.items():
        gains, error = _channel_gains(seen[source], np.hstack(list(weights_by_output.values())))
        if error <= worst_error:
            channel_gains[source] = gains

    graph, quantized = Builder("int8"), {}
    additions, added = _bias_additions(model), set()
    for node in model.graph.node:
        if node.output[0] in added:
            continue
        source = node.input[0] if node.input else ""
        if source not in channel_gains or node.output[0] not in products[source]:
            graph.nodes.append(node)
            continue
        gains = channel_gains[source]
        if source not in quantized:
            evened = source if (gains == 1).all() else graph.add("Mul", source, gains)
            scale, zero = map(graph.constant, _scale_and_zero(seen[source] * gains))
            quantized[source] = graph.add("QuantizeLinear", evened, scale, zero), scale, zero
        codes, scale, zero = quantized[source]
        weights, weight_scales = _weight_codes(products[source][node.output[0]] / gains[:, None])
        # The product adds a bias for free, as it writes its result.
        *bias, output = additions.get(node.output[0], (*node.input[2:], node.output[0]))
        added.add(output)
        if bias:
            # Loud channels are nearly constant, and so is the error of their rounded weights.
            lost = products[source][node.output[0]] - weights * weight_scales * gains[:, None]
            bias = [numpy_helper.to_array(constants[bias[0]]) + seen[source].mean(axis=0) @ lost]
        arguments = (codes, weights, scale, weight_scales, zero, *(["", *bias] if bias else []))
        graph.add("MatMulIntegerToFloat", *arguments, output=output, domain=FUSED)
    return replace_nodes(model, graph)


def _activations(
    model: onnx.ModelProto, names: Iterable[str], samples: Sequence[Tensors]
) -> dict[str, Floats]:
    probe = copy.deepcopy(model)
    del probe.graph.output[:]
    probe.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in sorted(names)
    )
    session = Session(probe.SerializeToString())
    rows: dict[str, list[Floats]] = {}
    for sample in samples:
        for name, values in session(sample).items():
            rows.setdefault(name, []).append(values.reshape(-1, values.shape[-1]))
    return {name: np.concatenate(parts) for name, parts in rows.items()}


def _scale_and_zero(values: Floats) -> tuple[np.float32, np.uint8]:
    # Nothing is clipped: in these encoders the rare large values carry much of the meaning.
    low, high = min(0.0, float(values.min())), max(1e-6, float(values.max()))
    return np.float32((high - low) / 255), np.uint8(round(255 * -low / (high - low)))


def _weight_codes(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    scales = np.abs(weights).max(axis=0).clip(1e-8) / np.float32(WEIGHT_LIMIT)
    return np.round(weights / scales).astype(np.int8), scales


def _channel_gains(values: Floats, weights: Floats) -> tuple[Floats, float]:
    """Turns down the few loud channels that would set the scale for all; the weights undo it.

    Also returns the error that remains, as a share of the product's spread.
    """
    peaks = np.abs(values).max(axis=0).clip(1e-3)
    some = values[:: max(1, len(values) // _ROWS_TO_COMPARE)]
    exact = some @ weights

    def error(gains: Floats) -> float:
        scale, _ = _scale_and_zero(np.vstack([values.min(axis=0), values.max(axis=0)]) * gains)
        codes, scales = _weight_codes(weights / gains[:, None])
        product = (np.round(some * gains / scale) * scale) @ (codes * scales)
        return float(np.square(product - exact).mean())

    choices = [np.sqrt(np.abs(weights).max(axis=1).clip(1e-3) / peaks)]
    for share in (0.5, 0.9, 0.99):
        choices.append((np.quantile(peaks, share) / peaks).clip(max=1).astype(np.float32))
    best, unchanged = min(choices, key=error), np.ones_like(peaks)
    gains: Floats = best if error(best) < _WORTH_A_MULTIPLICATION * error(unchanged) else unchanged
    return gains, math.sqrt(error(gains) / max(float(exact.var(axis=0).mean()), 1e-12))
