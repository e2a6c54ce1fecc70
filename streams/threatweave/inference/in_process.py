"""Runs a model repository's own files in this process."""

from collections.abc import Iterable, Iterator
from functools import partial

from threatweave.inference.bundle import Bundle
from threatweave.inference.pool import OrderedPool
from threatweave.inference.protocol import ENCODER, Tensors, ensembles_of
from threatweave.inference.sessions import Session, in_short_runs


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
