"""One worker process, from start-up checks to a drained stop."""

import asyncio
import gc
import logging
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NoReturn

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.topics import ensure_topics, sized_for
from threatweave.settings import Settings
from threatweave.state.duties import enabled_kinds
from threatweave.state.writer import StateWriter
from threatweave.telemetry.health import Health, retry
from threatweave.telemetry.logs import configure_logging
from threatweave.telemetry.metrics import Metrics
from threatweave.worker.agent import EnrichmentAgent
from threatweave.worker.app import create_app
from threatweave.worker.monitor import LagMeter, keep_checking
from threatweave.worker.pipeline import Pipeline
from threatweave.worker.probes import serve_probes

log = logging.getLogger(__name__)

# After the drain, to commit and leave the group.
LEAVING_SECONDS = 8.0


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._metrics = Metrics()
        self._health = Health()
        self._stopping = threading.Event()
        self._failure: BaseException | None = None
        self._awaited: list[threading.Thread] = []
        self._metrics.ready.set_function(lambda: self._health.ready)

    def run(self) -> int:
        """Blocks until a signal or a failure, and returns the exit status."""
        signalled: list[int] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, _: signalled.append(number))
        with tempfile.TemporaryDirectory(prefix="threatweave-") as scratch:
            self._awaited.append(self._spawn("service", partial(self._serve, Path(scratch))))
            while not (signalled or self._stopping.is_set()):
                time.sleep(0.1)
            log.info("Stopping")
            self._stopping.set()
            deadline = time.monotonic() + self._settings.worker.drain_seconds + LEAVING_SECONDS
            for thread in self._awaited:
                thread.join(max(0, deadline - time.monotonic()))
        if self._failure is None:
            log.info("Stopped")
            return 0
        return os.EX_CONFIG if isinstance(self._failure, SetupError) else 1

    def _fail(self, error: BaseException) -> None:
        gave_up_waiting = self._stopping.is_set() and isinstance(error, UnavailableError)
        if self._failure is None and not gave_up_waiting:
            self._failure = error
            log.error("The worker cannot go on", exc_info=error)
        self._stopping.set()

    def _spawn(self, name: str, job: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except BaseException as error:
                self._fail(error)

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def _serve(self, scratch: Path) -> None:
        settings, metrics = self._settings, self._metrics
        health, stopping = self._health, self._stopping
        server = serve_probes(settings.http, metrics.registry, health)
        log.info("Starting", extra={"port": server.server_port, "runtime": _runtime(settings)})

        def find_topics() -> Settings:
            topics = ensure_topics(settings, create=settings.kafka.create_topics)
            outputs = [topic for topic in topics if topic.name not in settings.topics.inputs]
            return settings.model_copy(update={"kafka": sized_for(settings.kafka, outputs)})

        settings = retry(find_topics, health=health, name="kafka", stopping=stopping)
        pipeline = Pipeline(settings, metrics, health, stopping)
        check_models = pipeline.check_models
        try:
            pipeline.start()
            retry(check_models, health=health, name="models", stopping=stopping)
            self._spawn("models", partial(keep_checking, check_models, "models", health, stopping))
            for reader in pipeline.lists:
                reader.load(health, stopping)
                self._spawn(reader.NAME, partial(reader.follow, health, stopping))
            for kind in enabled_kinds(settings):
                writer = StateWriter(kind, settings, metrics, health, stopping)
                self._awaited.append(self._spawn(kind.NAME, writer.run))
            # Not asyncio.run, which would wait for a thread that is stuck in an outage.
            asyncio.new_event_loop().run_until_complete(self._stream(settings, pipeline, scratch))
        finally:
            pipeline.close()

    async def _stream(self, settings: Settings, pipeline: Pipeline, scratch: Path) -> None:
        health, stopping = self._health, self._stopping
        loop = asyncio.get_running_loop()
        asyncio.set_event_loop(loop)
        # A thread waits on each process, and one publishes.
        loop.set_default_executor(ThreadPoolExecutor(pipeline.sizes.processes + 1))
        agent = EnrichmentAgent(settings.worker, pipeline, health, self._fail)
        app = create_app(settings, agent, scratch=scratch)
        consumer = agent.consumer
        consumer.on_assigned = self._metrics.rebalances.inc
        log.info("Joining the group %s", settings.kafka.group)
        starting = asyncio.create_task(app.start())
        lag = LagMeter(
            settings.kafka,
            self._metrics,
            lambda: consumer.assignment() if consumer.assigned else (),
        )
        self._spawn("lag", partial(keep_checking, lag.measure, "kafka", health, stopping))
        assigned_at = time.monotonic()
        while not stopping.is_set():
            if not health.serving and consumer.assigned and not app.rebalancing:
                # Or each full collection would walk all that start-up has loaded.
                gc.freeze()
                health.serving = True
                log.info("Ready")
            if consumer.assigned:
                assigned_at = time.monotonic()
            health.report("group", time.monotonic() - assigned_at < app.conf.broker_request_timeout)
            health.beat()
            pipeline.publisher.poll()
            self._metrics.backlog_bytes.set(consumer.backlog.bytes.total())
            not_started = starting.exception() if starting.done() else None
            if error := not_started or consumer.group_error() or app.crash_reason:
                self._fail(error)
            await asyncio.sleep(0.1)
        health.serving = False
        await app.stop()


def _runtime(settings: Settings) -> str:
    if settings.enrich.rules_only:
        return "rules only"
    return "triton" if settings.enrich.triton.url else "in-process"


def run_worker(settings: Settings) -> NoReturn:
    configure_logging(settings.log.level)
    status = Worker(settings).run()
    logging.shutdown()
    # A thread may still wait on a hung server. Whatever it holds is unacked, so nothing is lost.
    os._exit(status)
