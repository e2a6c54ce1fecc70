"""A writer in a thread, and evidence sent straight to its topic."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.worker.servers import DEADLINE_SECONDS, wait_until
from threatweave.kafka.publisher import Record
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.compacted import encoded
from threatweave.state.writer import StateWriter
from threatweave.telemetry.health import Health
from threatweave.telemetry.metrics import Metrics


class WriterThread:
    def __init__(self, settings, kind=ClusterReplica):
        self.metrics, self.health, self._stopping = Metrics(), Health(), threading.Event()
        self._pool = ThreadPoolExecutor(1)
        self._run = self._pool.submit(
            StateWriter(kind, settings, self.metrics, self.health, self._stopping).run
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._run.result(DEADLINE_SECONDS)
        self._pool.shutdown()

    def metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"threatweave_{name}", labels)

    def wait_until(self, condition, what):
        def holds():
            assert not self._run.done(), self._run.exception()
            return condition()

        return wait_until(holds, what)


def send(stream, *records, topic="evidence"):
    topic = stream.topic(topic)
    stream.publisher.publish([Record(topic, *encoded(record), partition=0) for record in records])


def last_values(stream, topic):
    """What compaction would leave."""
    last = {message.key(): message.value() for message in stream.messages(topic)}
    return {key: value for key, value in last.items() if value is not None}


def with_state_dir(settings, folder):
    worker = settings.worker.model_copy(update={"state_dir": folder})
    return settings.model_copy(update={"worker": worker})
