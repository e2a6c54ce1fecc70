"""Torch modules as fp32 ONNX graphs."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from threatweave.serving.protocol import Tensors

OPSET = 17
FUSED = "com.microsoft"
EMBEDDINGS = "embeddings"
# Old enough for the ONNX Runtime in NVIDIA's images.
_IR_VERSION = 8


def trace(module: nn.Module, inputs: Tensors, outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
    """The first axis is the batch; in a tensor with three axes the second is the window."""
    ranks = {name: tensor.ndim for name, tensor in inputs.items()}
    ranks |= {name: tensor.ndim for name, tensor in outputs.items()}
    axes = {
        name: {0: "batch", 1: f"{name}_steps"} if rank == 3 else {0: "batch"}
        for name, rank in ranks.items()
    }
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # Only this exporter keeps a recurrent layer as one operator for any length.
        torch.onnx.export(
            module.eval(),
            tuple(torch.from_numpy(value[:1]) for value in inputs.values()),
            buffer,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for port, value in zip(model.graph.output, outputs.values(), strict=True):
        port.type.tensor_type.shape.dim[-1].dim_value = value.shape[-1]
    sum_before_norms(model.graph)
    return with_fused_operators(model)


def sum_before_norms(graph: onnx.GraphProto) -> None:
    """ONNX Runtime would fuse an Add and its norm into a kernel that is several times slower."""
    normalised = {node.input[0] for node in graph.node if node.op_type == "LayerNormalization"}
    for node in graph.node:
        if node.op_type == "Add" and node.output[0] in normalised:
            node.op_type = "Sum"


def with_fused_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    model.opset_import.append(helper.make_opsetid(FUSED, 1))
    model.ir_version = _IR_VERSION
    return model


def rename_output(graph: onnx.GraphProto, old: str, new: str) -> None:
    """Frees an output's name for a node that is yet to come."""
    node = next(node for node in graph.node if old in node.output)
    node.name = node.output[0] = new


class Builder:
    """Collects nodes and constants. An argument that is not a name becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._prefix = prefix

    def constant(self, value: Any, name: str | None = None) -> str:
        array = value.detach().numpy() if isinstance(value, Tensor) else np.asarray(value)
        name = name or f"{self._prefix}_constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, operator: str, *arguments: Any, output: str | None = None, **options: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in arguments]
        output = output or f"{self._prefix}_{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], name=output, **options))
        return output
