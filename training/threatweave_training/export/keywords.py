"""Adds the keywords' margins to the logits of an exported classifier."""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from threatweave_training.export.graphs import Builder, rename_output
from threatweave_training.models.keywords import Keywords

_MAPS = "ai.onnx.ml"


def _rows(graph: Builder, keywords: Keywords) -> str:
    """For each word and each pair of neighbours, its row in the tables. Row zero is empty."""
    words = graph.add("Cast", keywords.words.astype(np.int32), to=TensorProto.INT64)
    words = graph.add("Gather", words, "input_ids")
    first = graph.add("Slice", words, [0], [-1], [1])
    second = graph.add("Slice", words, [1], [np.iinfo(np.int32).max], [1])
    pairs = graph.add("Add", graph.add("Mul", first, len(keywords.words)), second)
    pairs = graph.add("Mul", pairs, graph.add("Sign", first))
    return graph.add(
        "LabelEncoder",
        graph.add("Concat", first, pairs, axis=1),
        domain=_MAPS,
        # ONNX cannot tell the type of an empty list.
        keys_int64s=[0, *keywords.keys.tolist()],
        values_int64s=range(1 + len(keywords.keys)),
        default_int64=0,
    )


def with_keywords(model: onnx.ModelProto, keywords: Keywords, weight: float) -> onnx.ModelProto:
    """The new logit is the mean of the old one and the margin times `weight`."""
    graph, logits, old = Builder("keywords"), model.graph.output[0].name, "encoder_logits"
    rename_output(model.graph, logits, old)
    rows = _rows(graph, keywords)

    def looked_up(table: NDArray[np.generic], to: int) -> str:
        padded = np.insert(table, 0, 0, axis=0)
        return graph.add("Cast", graph.add("Flatten", graph.add("Gather", padded, rows)), to=to)

    weights = keywords.weights * keywords.rarities[:, None] * weight / 2
    step = np.float32(abs(weights).max(initial=1) / 127)
    codes = looked_up((weights / step).round().astype(np.int8), TensorProto.FLOAT)
    length = graph.add("ReduceL2", looked_up(keywords.rarities, TensorProto.FLOAT), axes=[1])
    moves = graph.add("Mul", codes, graph.add("Div", step, graph.add("Max", length, np.float32(1))))
    start = graph.add("Add", graph.add("Div", old, np.float32(2)), keywords.intercepts * weight / 2)
    labels = looked_up(keywords.labels, TensorProto.INT32)
    graph.add("ScatterElements", start, labels, moves, output=logits, axis=1, reduction="add")

    model.graph.node.extend(graph.nodes)
    model.graph.initializer.extend(graph.constants)
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT32, ["batch", "steps"])
    model.graph.input.append(ids)
    model.opset_import.append(helper.make_opsetid(_MAPS, 2))
    return model
