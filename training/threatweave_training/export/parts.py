"""Exports a trained part to int8, and checks it against torch."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from threatweave.domain.errors import SetupError
from threatweave.serving.protocol import Tensors
from threatweave.serving.sessions import Session
from threatweave_training.export.graphs import trace
from threatweave_training.export.quantize import quantize
from threatweave_training.export.repository import model_path, write_model

# The export rounds a trained embedding table.
_FP32_TOLERANCE = 2e-2
_INT8_TOLERANCE = 0.15
# Some encoders, such as ALBERT, have outliers that int8 cannot hold in every product.
_WORST_PRODUCT_ERRORS = (math.inf, 0.1, 0.05, 0.025)


@torch.no_grad()
def _torch_outputs(module: nn.Module, inputs: Tensors, names: Sequence[str]) -> dict[str, Tensor]:
    outputs = module.eval()(*map(torch.from_numpy, inputs.values()))
    return dict(zip(names, outputs if isinstance(outputs, tuple) else [outputs], strict=True))


def relative_error(
    session: Session, samples: Sequence[Tensors], expected: Sequence[Mapping[str, Tensor]]
) -> float:
    """The root mean square of the difference, as a share of torch's standard deviation."""
    answers = [session(sample) for sample in samples]
    errors = []
    for name in expected[0]:
        wanted = np.concatenate([outputs[name].numpy().ravel() for outputs in expected])
        found = np.concatenate([answer[name].ravel() for answer in answers])
        errors.append(np.sqrt(np.square(found - wanted).mean()) / wanted.std())
    return float(np.max(errors))


def export_part(
    path: tuple[Path, str],
    module: nn.Module,
    samples: Sequence[Tensors],
    outputs: Sequence[str],
    graph: onnx.ModelProto | None = None,
) -> float:
    """Half of the samples set the scales and half check them. Returns the int8 model's error."""
    for_scales, for_checks = samples[::2], samples[1::2] or samples
    expected = [_torch_outputs(module, sample, outputs) for sample in for_checks]
    graph = graph or trace(module, for_checks[0], expected[0])
    fp32_error = relative_error(Session(graph.SerializeToString()), for_checks, expected)
    for worst_error in _WORST_PRODUCT_ERRORS:
        write_model(*path, quantize(graph, for_scales, worst_error))
        int8_error = relative_error(Session(model_path(*path)), for_checks, expected)
        if int8_error <= _INT8_TOLERANCE:
            break
    if not (fp32_error <= _FP32_TOLERANCE and int8_error <= _INT8_TOLERANCE):
        raise SetupError(
            f"the export of {path[1]} differs from torch: "
            f"by {fp32_error:.2g} in fp32, and by {int8_error:.2g} in int8"
        )
    return int8_error
