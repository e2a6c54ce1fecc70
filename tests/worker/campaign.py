"""Faults, one after another, on real workers and a real Triton while documents flow."""

import contextlib
import os
import random
import resource
import signal
import time

from tests.brokers.relay import Relay
from tests.worker.triton_gateway import TritonGateway
from threatweave.serving.server import LocalTriton

FAULTS = (
    "sigkill",
    "sigterm",
    "sigterm_all",
    "join_and_leave",
    "kill_cluster_writer",
    "freeze_worker",
    "agent_exception",
    "triton_killed",
    "triton_hung",
    "triton_errors",
    "triton_empty",
    "broker_cut",
    "refused_delivery",
    "store_unwritable",
)
WORKERS = 2
SESSION_SECONDS = 6


def plan(count, seed):
    """Every kind in each round, in a seeded order."""
    chance = random.Random(seed)
    rounds = [chance.sample(FAULTS, len(FAULTS)) for _ in range(count // len(FAULTS) + 1)]
    return [fault for round_ in rounds for fault in round_][:count]


class Campaign(contextlib.ExitStack):
    """Each fault calls `load` for more input, checks that it was felt, and then ends."""

    def __init__(self, stream, seed, *, batch_size, triton_seconds):
        super().__init__()
        self._stream = stream
        self._batch_size, self._triton_seconds = batch_size, triton_seconds
        self._chance = random.Random(seed)
        self._triton = LocalTriton().__enter__()
        self.callback(lambda: self._triton.__exit__())
        self._models = self.enter_context(TritonGateway(self._triton.url))
        self._kafka = self.enter_context(Relay(stream.settings.kafka.brokers))
        self._workers = []

    def run(self, faults, messages, report=lambda fault: None):
        share = len(messages) // max(1, len(faults))
        waiting = list(messages)

        def load():
            self._stream.send(waiting[:share])
            del waiting[:share]

        for fault in faults:
            self._restore_workers()
            getattr(self, fault)(load)
            report(fault)
        self._stream.send(waiting)
        self._restore_workers()

    def _start_worker(self):
        worker = self._stream.start_worker(
            faulty=True,
            KAFKA__BROKERS=self._kafka.address,
            KAFKA__SESSION_SECONDS=SESSION_SECONDS,
            ENRICH__TRITON__URL=self._models.url,
            ENRICH__TRITON__TIMEOUT_SECONDS=self._triton_seconds,
            WORKER__BATCH_SIZE=self._batch_size,
        )
        self._workers.append(worker)
        return worker

    def _restore_workers(self):
        while len(self._workers) < WORKERS:
            self._start_worker()
        assert self._triton.process.poll() is None, self._triton.log_tail()
        for worker in self._workers:
            worker.wait_ready()

    def _mid_flow(self, load):
        """Returns at a random moment soon after the new input has begun to come out."""
        before = len(self._stream.messages("entities"))
        load()
        self._stream.wait_for_messages("entities", before + 1)
        time.sleep(self._chance.uniform(0, 0.3))

    def _take(self, worker=None):
        worker = worker or self._chance.choice(self._workers)
        self._workers.remove(worker)
        return worker

    def _cluster_writer(self):
        def find():
            return [w for w in self._workers if w.metric("threatweave_cluster_writer")]

        return self._stream.wait_until(find, "a cluster writer")[0]

    def _wait_unready(self, cause):
        def felt():
            return any(cause in worker.get("/readyz")[1] for worker in self._workers)

        self._stream.wait_until(felt, f"readiness to go off for {cause}")
        assert all(worker.get("/healthz")[0] == 200 for worker in self._workers)

    def sigkill(self, load):
        self._mid_flow(load)
        self._take().kill()

    def sigterm(self, load):
        self._mid_flow(load)
        assert self._take().stop() == 0

    def sigterm_all(self, load):
        self._mid_flow(load)
        for worker in self._workers:
            worker.process.terminate()
        while self._workers:
            assert self._take().wait() == 0

    def join_and_leave(self, load):
        self._start_worker().wait_for_log("Joining")
        self._mid_flow(load)
        self._workers[-1].wait_ready()
        assert self._take(self._workers[0]).stop() == 0

    def kill_cluster_writer(self, load):
        writer = self._cluster_writer()
        self._mid_flow(load)
        self._take(writer).kill()

    def freeze_worker(self, load):
        """The writer loses its partitions and its role, then wakes with work in hand."""
        writer = self._cluster_writer()
        self._mid_flow(load)
        writer.process.send_signal(signal.SIGSTOP)
        time.sleep(SESSION_SECONDS + 3)
        writer.process.send_signal(signal.SIGCONT)

    def agent_exception(self, load):
        worker = self._take()
        worker.process.send_signal(signal.SIGUSR1)
        worker.wait_for_log("Armed")
        load()
        assert worker.wait() == 1

    def triton_killed(self, load):
        self._mid_flow(load)
        os.killpg(self._triton.process.pid, signal.SIGKILL)
        self._triton.__exit__()
        self._wait_unready("models")
        self._triton.__enter__()

    def _spoil_inference(self, fault, load):
        self._models.fault = fault
        load()
        self._wait_unready("inference")
        self._models.fault = None

    def triton_hung(self, load):
        self._spoil_inference("hang", load)

    def triton_errors(self, load):
        self._spoil_inference("errors", load)

    def triton_empty(self, load):
        self._spoil_inference("empty", load)

    def broker_cut(self, load):
        self._mid_flow(load)
        self._kafka.cut()
        self._wait_unready("kafka")
        self._kafka.mend()

    def refused_delivery(self, load):
        topic = self._chance.choice(["entities", "documents", "evidence"])
        with self._stream.refusing(topic):
            load()
            self._wait_unready("publishing")

    def store_unwritable(self, load):
        """A file size limit of 0 fails every write, as a full disk does, even for root."""
        self._cluster_writer()
        for worker in self._workers:
            resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        load()
        self._wait_unready("clusters")
        for worker in self._workers:
            resource.prlimit(
                worker.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2
            )
