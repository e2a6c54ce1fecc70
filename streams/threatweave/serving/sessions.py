"""ONNX Runtime sessions, set up alike in process and inside the local Triton."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from threatweave.serving.protocol import Tensors

# More are no faster on a CPU, and ONNX Runtime keeps the memory of its largest run.
_TOKENS_PER_RUN = 512


class Session:
    """Each run uses one thread: whole batches side by side beat one batch split over cores."""

    def __init__(self, model: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory pattern is kept for each input shape, and we have thousands of shapes.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs: list[str] = [port.name for port in self._session.get_inputs()]
        self._outputs: list[str] = [port.name for port in self._session.get_outputs()]

    def __call__(self, tensors: Tensors) -> Tensors:
        values = self._session.run(None, {name: tensors[name] for name in self.inputs})
        return dict(zip(self._outputs, values, strict=True))


def joined(parts: Sequence[Tensors]) -> Tensors:
    """The rows of all parts. A part on its own is not copied."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def in_short_runs(run: Callable[[Tensors], Tensors], request: Tensors) -> Tensors:
    """A request that holds token ids is answered a few rows at a time."""
    if "input_ids" not in request:
        return run(request)
    rows, length = request["input_ids"].shape
    runs = min(rows, -(-rows * length // _TOKENS_PER_RUN))
    parts = {name: np.array_split(tensor, runs) for name, tensor in request.items()}
    return joined([run({name: parts[name][n] for name in parts}) for n in range(runs)])
