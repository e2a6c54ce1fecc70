"""Runs a model repository's own files in this process."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from threatweave.inference.bundle import Bundle
from threatweave.inference.pool import OrderedPool
from threatweave.inference.protocol import ENCODER, Tensors, ensembles_of
from threatweave.inference.sessions import Session

# More are no faster on a CPU, and ONNX Runtime keeps the memory of its largest run.
_TOKENS_PER_RUN = 512


class InProcessRuntime:
    def __init__(self, bundle: Bundle, threads: int) -> None:
        bundle.verify(*bundle.manifest.files)
        self._sessions = {name: Session(path) for name, path in bundle.models.items()}
        self._ensembles = ensembles_of(bundle.models)
        self._pool = OrderedPool(threads)

    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        return self._pool.map(partial(self.answer, model), requests)

    def answer(self, model: str, request: Tensors) -> Tensors:
        if model not in self._ensembles:
            return self._sessions[model](request)
        rows, length = request["input_ids"].shape
        size = max(1, _TOKENS_PER_RUN // length)
        parts = [
            self._encode(
                model, {name: value[first : first + size] for name, value in request.items()}
            )
            for first in range(0, rows, size)
        ]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _encode(self, model: str, request: Tensors) -> Tensors:
        encoded = request | self._sessions[ENCODER](request)
        return {
            name: tensor
            for head in self._ensembles[model]
            for name, tensor in self._sessions[head](encoded).items()
        }

    def check(self) -> None:
        """The files were verified when they were loaded."""

    def close(self) -> None:
        self._pool.close()
