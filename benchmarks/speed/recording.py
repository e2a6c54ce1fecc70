"""The models' answers to the workloads, kept so that the rest can be timed without them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import grpc
import numpy as np
from google.protobuf import text_format
from tritonclient.grpc import service_pb2 as wire
from tritonclient.grpc.service_pb2_grpc import (
    GRPCInferenceServiceServicer,
    add_GRPCInferenceServiceServicer_to_server,
)
from tritonclient.utils import np_to_triton_dtype, triton_to_np_dtype

from benchmarks.speed.workloads import Workload
from threatweave import Enricher
from threatweave.processes.machine import usable_cores
from threatweave.serving import in_process
from threatweave.serving.bundle import Bundle
from threatweave.serving.caching import row_keys
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.protocol import ENCODER, Tensors
from threatweave.serving.sessions import Session
from threatweave.text.windows import PAD_ID


class Recording:
    """A runtime that runs each row once, and answers from memory after that."""

    def __init__(self, models: Path, trials: Iterable[tuple[Workload, Workload]]) -> None:
        self.models = models
        self.seconds: dict[str, defaultdict[str, float]] = {}
        """For each timed workload, the CPU time of each graph."""
        self.tokens: Counter[str] = Counter()
        """For each timed workload, the encoder's tokens, without padding."""
        self._rows: dict[object, Tensors] = {}
        self._calls: list[tuple[str, float, int]] = []
        with mock.patch.object(in_process, "Session", self._timed_session):
            self._runtime = in_process.InProcessRuntime(Bundle(models), 1)
        with closing(OrderedPool(usable_cores())) as pool, self.enricher() as enricher:
            self._map = pool.map
            for warm_up, timed in trials:
                list(enricher.enrich_many(warm_up.messages))
                self._calls.clear()
                list(enricher.enrich_many(timed.messages))
                self.seconds[timed.name] = defaultdict(float)
                for graph, taken, tokens in self._calls:
                    self.seconds[timed.name][graph] += taken
                    self.tokens[timed.name] += tokens
        self._map = map

    def enricher(self) -> Enricher:
        with mock.patch.object(in_process, "InProcessRuntime", return_value=self):
            return Enricher(models=self.models, cache_mb=0)

    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        return self._map(partial(self.answer, model), requests)

    def answer(self, model: str, request: Tensors) -> Tensors:
        keys = row_keys(model, request)
        if not all(key in self._rows for key in keys):
            answer = self._runtime.answer(model, request)
            for index, key in enumerate(keys):
                self._rows[key] = {name: tensor[index] for name, tensor in answer.items()}
        rows = [self._rows[key] for key in keys]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def close(self) -> None:
        """It outlives the enrichers that use it."""

    def _timed_session(self, path: Path) -> object:
        session, graph = Session(path), path.parents[1].name

        def timed(tensors: Tensors) -> Tensors:
            started = time.thread_time()
            outputs = session(tensors)
            tokens = int((tensors["input_ids"] != PAD_ID).sum()) if graph == ENCODER else 0
            self._calls.append((graph, time.thread_time() - started, tokens))
            return outputs

        return timed


class _StandIn(GRPCInferenceServiceServicer):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def ModelConfig(self, request: wire.ModelConfigRequest, _: object) -> wire.ModelConfigResponse:
        response = wire.ModelConfigResponse()
        path = self._recording.models / request.name / "config.pbtxt"
        text_format.Parse(path.read_text(), response.config)
        return response

    def ModelInfer(self, request: wire.ModelInferRequest, _: object) -> wire.ModelInferResponse:
        tensors = {
            port.name: np.frombuffer(data, triton_to_np_dtype(port.datatype)).reshape(port.shape)
            for port, data in zip(request.inputs, request.raw_input_contents, strict=True)
        }
        response = wire.ModelInferResponse()
        for name, tensor in self._recording.answer(request.model_name, tensors).items():
            datatype = np_to_triton_dtype(tensor.dtype)
            response.outputs.add(name=name, datatype=datatype, shape=tensor.shape)
            response.raw_output_contents.append(tensor.tobytes())
        return response


@contextmanager
def instant_triton(recording: Recording) -> Iterator[str]:
    """The address of a server that speaks Triton's gRPC and answers from the recording."""
    server = grpc.server(ThreadPoolExecutor(2), options=[("grpc.max_receive_message_length", -1)])
    add_GRPCInferenceServiceServicer_to_server(_StandIn(recording), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()
