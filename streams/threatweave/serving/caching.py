"""Remembers the answers for sentences that keep coming back, such as a site's menu and footer."""

import threading
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from threatweave.serving.protocol import Runtime, Tensors

_Key = tuple[str | bytes, ...]

_SIGHTINGS = 2**17
_ENTRY_OVERHEAD_BYTES = 1000


class CachingRuntime:
    """A row's answer depends on that row alone, so this changes no result.

    A row is kept from its second sighting on, so text that never repeats takes no memory and
    pushes nothing out. Beyond `max_bytes`, the row that was used longest ago goes.
    """

    def __init__(self, runtime: Runtime, max_bytes: int) -> None:
        self._runtime = runtime
        self._free_bytes = max_bytes
        self._rows: OrderedDict[_Key, Tensors] = OrderedDict()
        self._sighted = array("q", [0]) * _SIGHTINGS
        self._lock = threading.Lock()

    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        requests = iter(requests)
        first = list(islice(requests, 1))
        # Only text comes back; rows of measurements are not worth remembering.
        if first and "input_ids" in first[0]:
            return self._run(model, [*first, *requests])
        return self._runtime.run(model, chain(first, requests))

    def check(self) -> None:
        self._runtime.check()

    def close(self) -> None:
        self._runtime.close()

    def _run(self, model: str, requests: list[Tensors]) -> Iterator[Tensors]:
        keys = [row_keys(model, request) for request in requests]
        known = [self._recall(each) for each in keys]
        missing = [
            [index for index in range(len(each)) if index not in found]
            for each, found in zip(keys, known, strict=True)
        ]
        rest = (
            {name: tensor[indices] for name, tensor in request.items()}
            for request, indices in zip(requests, missing, strict=True)
            if indices
        )
        answers = self._runtime.run(model, rest)
        for each, found, indices in zip(keys, known, missing, strict=True):
            answer = next(answers) if indices else {}
            self._remember([each[index] for index in indices], answer)
            yield _merged(found, indices, answer) if found else answer

    def _recall(self, keys: list[_Key]) -> dict[int, Tensors]:
        found = {}
        with self._lock:
            for index, key in enumerate(keys):
                if row := self._rows.get(key):
                    self._rows.move_to_end(key)
                    found[index] = row
        return found

    def _remember(self, keys: list[_Key], answer: Tensors) -> None:
        with self._lock:
            for index, key in enumerate(keys):
                mark = hash(key)
                if self._sighted[mark % _SIGHTINGS] == mark and key not in self._rows:
                    self._rows[key] = {name: rows[index].copy() for name, rows in answer.items()}
                    self._free_bytes -= _size(self._rows[key])
                self._sighted[mark % _SIGHTINGS] = mark
            while self._free_bytes < 0:
                self._free_bytes += _size(self._rows.popitem(last=False)[1])


def row_keys(model: str, request: Tensors) -> list[_Key]:
    columns = ([row.tobytes() for row in tensor] for tensor in request.values())
    return [(model, *row) for row in zip(*columns, strict=True)]


def _size(row: Tensors) -> int:
    return _ENTRY_OVERHEAD_BYTES + sum(tensor.nbytes for tensor in row.values())


def _merged(known: dict[int, Tensors], missing: list[int], answer: Tensors) -> Tensors:
    merged = {}
    for name, example in next(iter(known.values())).items():
        merged[name] = np.empty((len(known) + len(missing), *example.shape), example.dtype)
        merged[name][list(known)] = [row[name] for row in known.values()]
        if missing:
            merged[name][missing] = answer[name]
    return merged
