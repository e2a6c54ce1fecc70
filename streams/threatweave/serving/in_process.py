"""Runs a model repository's own files in this process."""

from collections.abc import Iterable, Iterator
from functools import partial

from threatweave.serving.bundle import Bundle
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.protocol import ENCODER, Tensors
from threatweave.serving.sessions import Session, in_short_runs


class InProcessRuntime:
    def __init__(self, bundle: Bundle, threads: int) -> None:
        bundle.verify(*bundle.manifest.files)
        self._sessions = {name: Session(path) for name, path in bundle.models.items()}
        self._ensembles = bundle.manifest.ensembles
        self._pool = OrderedPool(threads)

    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        return self._pool.map(partial(self.answer, model), requests)

    def answer(self, model: str, request: Tensors) -> Tensors:
        if model not in self._ensembles:
            return in_short_runs(self._sessions[model], request)
        return in_short_runs(partial(self._encode, model), request)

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
