"""The blocking steps from a batch of messages to confirmed records: enrich, publish and count."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from threatweave.domain.errors import BadInputError, UnavailableError
from threatweave.kafka.dead_letters import DeadLetterGuard, Inbound, dead_letter
from threatweave.kafka.publisher import Publisher, record_limit
from threatweave.processes.child import JobFailedError
from threatweave.processes.pool import ProcessPool
from threatweave.serving.protocol import RefusedLoginError
from threatweave.settings import Settings
from threatweave.sinks.topics import DocumentRecords, TopicSink
from threatweave.state.following import ListReader
from threatweave.state.forget_log import ForgetReader
from threatweave.state.indicators.revoked_ids import RevokedIds
from threatweave.telemetry.health import Health, retry
from threatweave.telemetry.metrics import Metrics
from threatweave.worker.job import BatchEnricher, BatchResult, Outcome
from threatweave.worker.outputs import Outputs
from threatweave.worker.sizing import FEWEST_PROCESSES, sizes_for

log = logging.getLogger(__name__)

MOST_STRETCH = 8


class Pipeline:
    """Several threads may `enrich` at once; one at a time may `publish` and `account`."""

    def __init__(
        self, settings: Settings, metrics: Metrics, health: Health, stopping: threading.Event
    ) -> None:
        worker = settings.worker
        self._settings = settings
        self._metrics = metrics
        self._retry = partial(retry, health=health, name="inference", stopping=stopping)
        self._stretches: dict[str, float] = {}
        self._has_logged_in = False
        self._forget_list, revoked = ForgetReader(settings), RevokedIds(settings)
        self.lists: list[ListReader] = [self._forget_list]
        """To be loaded before the first document, and then followed."""
        if settings.exports.stix and settings.indicators.enabled:
            self.lists.append(revoked)
        self.sizes = sizes_for(settings)
        self.guard = DeadLetterGuard(worker.dead_letter_share, worker.dead_letter_window)
        for topic in settings.topics.inputs:
            metrics.topic_held.labels(topic).set_function(partial(self.guard.holds, topic))
        self.publisher = Publisher(settings.kafka, health)
        self._sink = TopicSink(self.publisher, revoked.cleaned)
        enrich = settings.enrich.model_copy(update={"threads": self.sizes.threads})
        self._pool = ProcessPool(
            partial(BatchEnricher, settings.model_copy(update={"enrich": enrich})),
            size=self.sizes.processes,
            cpu_seconds=worker.parse_seconds + worker.enrich_seconds,
            memory_mb=worker.parse_memory_mb,
            on_restart=metrics.parser_restarts.inc,
        )
        metrics.pool_memory.set_function(self._pool.resident_bytes)

    def start(self) -> None:
        """The other processes start under load, so a quiet worker stays small on many cores."""
        self._pool.start(min(FEWEST_PROCESSES, self.sizes.processes))

    def check_models(self) -> None:
        try:
            with self._calling_models():
                versions = self._pool.run(BatchEnricher.check_models)
        except JobFailedError as failure:
            raise UnavailableError(f"The check of the models failed: {failure.detail}") from None
        self._has_logged_in = True
        for model, version in versions.items():
            self._metrics.model_info.labels(model, version).set(1)

    def enrich(self, batch: Sequence[Inbound]) -> list[Outcome]:
        """Waits out an outage. After any other failure each message goes alone, to find whose."""
        self._metrics.batch_size.observe(len(batch))
        if len(batch) > 1:
            try:
                return self._run(batch)
            except (BadInputError, JobFailedError):
                log.warning("A batch failed; its %d messages go one by one", len(batch))
        return [self._alone(message) for message in batch]

    def stretch(self, topic: str) -> float:
        """The bytes of message that a byte of text lately came in. A page is mostly markup."""
        return min(max(self._stretches.get(topic, 1), 1), MOST_STRETCH)

    def publish(self, finished: Sequence[tuple[Inbound, Outcome]]) -> None:
        """Returns when Kafka has confirmed every record, so that the messages may be acked."""
        settings = self._settings
        for message, outcome in finished:
            if isinstance(outcome, Outputs):
                self._sink.add(outcome)
            elif outcome:
                letter = dead_letter(
                    message,
                    outcome,
                    topic=settings.topics.dead_letters,
                    group=settings.kafka.group,
                    limit=record_limit(settings.kafka),
                )
                self._sink.add(DocumentRecords(closing=letter))
        with self._metrics.stage.labels("publish").time():
            self._sink.flush()

    def account(self, finished: Sequence[tuple[Inbound, Outcome]]) -> None:
        """Counts published messages, for the metrics and for the guard."""
        metrics, now = self._metrics, time.time()
        entities: Counter[str] = Counter()
        for message, outcome in finished:
            if isinstance(outcome, Outputs):
                metrics.documents.labels(outcome.kind).inc()
                metrics.held_back.inc(outcome.held_back)
                entities.update(outcome.entity_types)
                if message.timestamp:
                    metrics.end_to_end.observe(max(0, now - message.timestamp / 1000))
            elif outcome:
                metrics.dead_letters.labels(outcome.reason).inc()
                place = {name: getattr(message, name) for name in ("topic", "partition", "offset")}
                log.warning("Dead letter: %s", outcome, extra=place | {"reason": outcome.reason})
            else:
                metrics.tombstones.inc()
        for entity_type, count in entities.items():
            metrics.entities.labels(entity_type).inc(count)
        metrics.input_bytes.inc(sum(len(message.value or b"") for message, _ in finished))
        metrics.last_progress.set(now)
        self.guard.count(
            (message.topic, None if isinstance(outcome, Outputs) else outcome.reason)
            for message, outcome in finished
            if outcome
        )

    def close(self) -> None:
        self._sink.close()
        self._pool.close()

    def _alone(self, message: Inbound, *, has_crashed: bool = False) -> Outcome:
        try:
            return self._run([message])[0]
        except BadInputError as error:
            return error
        except JobFailedError as failure:
            # One crash proves nothing: the process may have been killed from outside.
            if failure.cause == "crash" and not has_crashed:
                return self._alone(message, has_crashed=True)
            return _refusal(failure)

    def _run(self, batch: Sequence[Inbound]) -> list[Outcome]:
        def attempt() -> BatchResult:
            with self._calling_models():
                return self._pool.run(BatchEnricher.enrich, batch, self._forget_list.current)

        result = self._retry(attempt)
        for stage, seconds in result.seconds.items():
            self._metrics.stage.labels(stage).observe(seconds)
        self._metrics.pool_cpu.inc(result.cpu_seconds)
        if result.message_bytes:
            self._stretches[batch[0].topic] = result.message_bytes / max(result.text_bytes, 1)
        return result.outcomes

    @contextmanager
    def _calling_models(self) -> Iterator[None]:
        with self._metrics.triton_errors.count_exceptions(UnavailableError):
            try:
                yield
            except RefusedLoginError as error:
                if not self._has_logged_in:
                    raise
                # The settings worked for an earlier process, so a token is about to be renewed.
                raise UnavailableError(str(error)) from None


def _refusal(failure: JobFailedError) -> BadInputError:
    if failure.cause == "memory":
        return BadInputError("Enrichment took more than worker.parse_memory_mb", "too_large")
    if failure.cause == "time":
        limits = "worker.parse_seconds or worker.enrich_seconds"
        return BadInputError(f"Enrichment took longer than {limits}", "poison")
    return BadInputError(f"Enrichment failed: {failure.detail}", "poison")
