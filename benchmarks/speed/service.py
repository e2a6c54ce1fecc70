"""A broker and a worker on loopback."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer

from benchmarks.speed.run import Run
from benchmarks.speed.workloads import Message
from tests.worker.harness import Stream
from threatweave.kafka.clients import partitions_of, reader

PARTITIONS = 4


@contextmanager
def fresh_stream(run: Run) -> Iterator[Stream]:
    broker = run.broker.address
    with (
        tempfile.TemporaryDirectory() as folder,
        Stream(
            broker, Path(folder), KAFKA__PARTITIONS=PARTITIONS, KAFKA__SESSION_SECONDS=30
        ) as stream,
    ):
        yield stream


class Service:
    def __init__(self, stream: Stream, consumer: Consumer, worker: psutil.Process) -> None:
        self._stream, self._consumer = stream, consumer
        self._worker = worker

    @property
    def processes(self) -> list[psutil.Process]:
        """The pool grows under load."""
        return [self._worker, *self._worker.children()]

    def round_trip(self, messages: list[Message], partition: int = -1) -> None:
        """Sends the messages, and waits for their document events."""
        self._stream.send(messages, partition=partition)
        self._wait_for(len(messages))

    def warm_up(self, messages: list[Message]) -> None:
        """On each partition, since every process of the pool has its own first uses to make."""
        for partition in range(PARTITIONS):
            self._stream.send(messages, partition=partition)
        self._wait_for(PARTITIONS * len(messages))

    def _wait_for(self, documents: int) -> None:
        for _ in range(documents):
            if self._consumer.poll(60) is None:
                raise TimeoutError(f"The worker gave nothing:\n{self._stream.workers[0].log}")

    def cpu_seconds(self) -> float:
        return _cpu_seconds(self.processes)

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.processes) / 1e6


def broker_cpu_seconds(run: Run) -> float:
    return _cpu_seconds(psutil.Process(node.process.pid) for node in run.broker.nodes)


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


@contextmanager
def service(run: Run, triton_url: str, **variables: object) -> Iterator[Service]:
    with fresh_stream(run) as stream:
        worker = stream.start_worker(ENRICH__TRITON__URL=triton_url, **run.variables, **variables)
        worker.wait_ready()
        with closing(reader(stream.settings.kafka, **{"fetch.wait.max.ms": 20})) as consumer:
            consumer.assign(partitions_of(consumer, [stream.topic("documents")], OFFSET_BEGINNING))
            yield Service(stream, consumer, psutil.Process(worker.process.pid))
