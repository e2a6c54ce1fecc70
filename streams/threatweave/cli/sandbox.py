"""A whole service on loopback, for the demo: a broker in this process, and a worker beside it."""

import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from confluent_kafka import Producer

from threatweave.domain.errors import SetupError
from threatweave.enrich import EnrichOptions
from threatweave.kafka.topics import wanted_topics
from threatweave.settings import Http, KafkaSettings, Settings, WorkerSettings

STOP_SECONDS = 15


class Sandbox:
    def __init__(self, settings: Settings, worker: subprocess.Popen[bytes], log: Path) -> None:
        self.settings = settings
        self._worker = worker
        self._log = log

    def check(self) -> None:
        if self._worker.poll() is None:
            return
        lines = self._log.read_text(errors="replace").splitlines()
        errors = [json.loads(line).get("error") for line in lines if '"level": "error"' in line]
        cause = next(filter(None, errors), None) or "".join(lines[-1:])
        raise SetupError(f"The worker stopped with status {self._worker.returncode}: {cause}")


@contextmanager
def mock_broker() -> Iterator[tuple[str, Producer]]:
    """librdkafka's own broker. It lives as long as the client that made it."""
    host = Producer({"test.mock.num.brokers": 1, "logger": logging.getLogger("librdkafka")})
    (broker,) = host.list_topics(timeout=30).brokers.values()
    try:
        yield f"{broker.host}:{broker.port}", host
    finally:
        host.close()


@contextmanager
def sandbox(options: EnrichOptions) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="threatweave-") as folder, mock_broker() as broker:
        address, host = broker
        # Not load_settings: the user's variables may name a real cluster.
        settings = Settings.model_construct(
            kafka=KafkaSettings(brokers=address, create_topics=False),
            enrich=options,
            worker=WorkerSettings(state_dir=Path(folder), drain_seconds=1, dead_letter_share=1),
            http=Http(port=0),
        )
        for topic in wanted_topics(settings):
            # This broker makes a topic when it is first asked about one.
            host.list_topics(topic, timeout=30)
        log = Path(folder, "worker.log")
        with log.open("wb") as stderr:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stderr=stderr,
                process_group=0,
            )
        assert worker.stdin
        try:
            worker.stdin.write(pickle.dumps(settings))
            worker.stdin.flush()
            yield Sandbox(settings, worker, log)
        finally:
            worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(STOP_SECONDS)
            worker.kill()
            worker.communicate()


def _run_worker() -> None:
    from threatweave.worker.process import run_worker

    def stop_with_parent() -> None:
        sys.stdin.buffer.read()
        os.kill(os.getpid(), signal.SIGTERM)

    settings = pickle.load(sys.stdin.buffer)
    threading.Thread(target=stop_with_parent, daemon=True).start()
    run_worker(settings)


if __name__ == "__main__":
    _run_worker()
