"""A broker and a worker on loopback."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer

from benchmarks.speed.workloads import Message
from tests.brokers.cluster import single_broker
from tests.worker.harness import Stream
from threatweave.kafka.clients import partitions_of, reader


@contextmanager
def fresh_stream() -> Iterator[Stream]:
    with (
        single_broker() as broker,
        tempfile.TemporaryDirectory() as folder,
        Stream(broker, Path(folder), KAFKA__PARTITIONS=4, KAFKA__SESSION_SECONDS=30) as stream,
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

    def round_trip(self, messages: list[Message]) -> None:
        """Sends the messages, and waits for their document events."""
        self._stream.send(messages)
        for _ in messages:
            if self._consumer.poll(60) is None:
                raise TimeoutError(f"The worker gave nothing:\n{self._stream.workers[0].log}")

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes)

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.processes) / 1e6


@contextmanager
def service(triton_url: str, variables: Mapping[str, str]) -> Iterator[Service]:
    with fresh_stream() as stream:
        worker = stream.start_worker(ENRICH__TRITON__URL=triton_url, **variables).wait_ready()
        with closing(reader(stream.settings.kafka, **{"fetch.wait.max.ms": 20})) as consumer:
            consumer.assign(partitions_of(consumer, [stream.topic("documents")], OFFSET_BEGINNING))
            yield Service(stream, consumer, psutil.Process(worker.process.pid))
