"""Runs a model repository's own files in this process."""

import threading
from collections.abc import Collection, Iterable, Iterator
from functools import partial

from threatweave.serving.bundle import Bundle
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.protocol import ENCODER, Tensors
from threatweave.serving.sessions import Session, in_short_runs


class InProcessRuntime:
    """The models that are `deferred` are verified and loaded on first use, the others at once."""

    def __init__(self, bundle: Bundle, threads: int, deferred: Collection[str] = ()) -> None:
        self._bundle, self._loading = bundle, threading.Lock()
        self._sessions = {name: self._load(name) for name in bundle.models if name not in deferred}
        self._ensembles = bundle.manifest.ensembles
        self._pool = OrderedPool(threads)

    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        return self._pool.map(partial(self.answer, model), requests)

    def answer(self, model: str, request: Tensors) -> Tensors:
        if model not in self._ensembles:
            return in_short_runs(self._session(model), request)
        return in_short_runs(partial(self._encode, model), request)

    def _encode(self, model: str, request: Tensors) -> Tensors:
        encoded = request | self._session(ENCODER)(request)
        return {
            name: tensor
            for head in self._ensembles[model]
            for name, tensor in self._session(head)(encoded).items()
        }

    def _session(self, model: str) -> Session:
        if model not in self._sessions:
            with self._loading:
                if model not in self._sessions:
                    self._sessions[model] = self._load(model)
        return self._sessions[model]

    def _load(self, model: str) -> Session:
        files = self._bundle.manifest.files
        self._bundle.verify(*(name for name in files if name.startswith(f"{model}/")))
        return Session(self._bundle.models[model])

    def check(self) -> None:
        """The files are verified when they are loaded."""

    def close(self) -> None:
        self._pool.close()
