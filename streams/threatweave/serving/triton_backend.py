"""Stands in for Triton's onnxruntime backend, which NVIDIA's wheel leaves out.

Triton's Python backend loads this file, so the model repository needs no change.
"""

from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from threatweave.serving.sessions import Session, in_short_runs, joined


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self._session = Session(Path(triton.get_model_dir(), "model.onnx"))

    def execute(self, requests: list[Any]) -> list[Any]:
        """The dynamic batcher gathers requests of one shape; joining them is up to us."""
        names = self._session.inputs
        parts = [
            {name: triton.get_input_tensor_by_name(request, name).as_numpy() for name in names}
            for request in requests
        ]
        outputs = in_short_runs(self._session, joined(parts))
        ends = np.cumsum([len(part[names[0]]) for part in parts]).tolist()
        return [
            triton.InferenceResponse(
                [triton.Tensor(name, tensor[start:end]) for name, tensor in outputs.items()]
            )
            for start, end in zip([0, *ends], ends, strict=False)
        ]
