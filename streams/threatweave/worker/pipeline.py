"""The three blocking stages that take a batch of messages to confirmed outputs."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

from threatweave.domain.doc import Doc
from threatweave.domain.errors import BadInputError, SetupError, UnavailableError
from threatweave.domain.events import Enrichment
from threatweave.enrich import Enricher
from threatweave.kafka.dead_letters import DeadLetterGuard, Inbound, dead_letter
from threatweave.kafka.publisher import Publisher, record_limit
from threatweave.settings import Settings
from threatweave.sinks.topics import DocumentRecords, TopicSink
from threatweave.telemetry.health import Health, retry
from threatweave.telemetry.logs import describe
from threatweave.telemetry.metrics import Metrics
from threatweave.worker.outputs import Outputs, outputs_of
from threatweave.worker.parser import ParserProcess
from threatweave.worker.preparing import message_preparer

log = logging.getLogger(__name__)

MOST_STRETCH = 8


class Pipeline:
    """Each stage takes and returns one item for each message; an error stands for its message."""

    def __init__(
        self,
        settings: Settings,
        enricher: Enricher,
        metrics: Metrics,
        health: Health,
        stopping: threading.Event,
    ) -> None:
        worker = settings.worker
        self._settings = settings
        self._enricher = enricher
        self._metrics = metrics
        self._retry = partial(retry, health=health, name="inference", stopping=stopping)
        self._guard = DeadLetterGuard(worker.dead_letter_share, worker.dead_letter_window)
        # In process, the models already use every core that they were given.
        remote = settings.enrich.triton.url is not None
        self._inference_slots = threading.Semaphore(worker.batches_in_flight if remote else 1)
        self._stretches: dict[str, float] = {}
        self.publisher = Publisher(settings.kafka, health)
        self._sink = TopicSink(self.publisher)
        self.parser = ParserProcess(
            partial(message_preparer, settings.enrich, settings.input),
            seconds=worker.parse_seconds,
            memory_mb=worker.parse_memory_mb,
            on_restart=metrics.parser_restarts.inc,
        )

    def prepare(self, batch: Sequence[Inbound]) -> list[Doc | BadInputError]:
        kinds = self._settings.topics.inputs
        self._metrics.batch_size.observe(len(batch))
        with self._metrics.stage.labels("parse").time():
            prepared = self.parser.parse([(m.value or b"", kinds[m.topic]) for m in batch])
        sent: Counter[str] = Counter()
        read: Counter[str] = Counter()
        for message, item in zip(batch, prepared, strict=True):
            if not isinstance(item, BadInputError):
                sent[message.topic] += len(message.value or b"")
                read[message.topic] += len(item.parsed.text.encode())
        self._stretches |= {topic: sent[topic] / max(read[topic], 1) for topic in sent}
        return prepared

    def stretch(self, topic: str) -> float:
        """The bytes of message that a byte of text lately came in. A page is mostly markup."""
        return min(max(self._stretches.get(topic, 1), 1), MOST_STRETCH)

    def complete(
        self, batch: Sequence[Inbound], prepared: Sequence[Doc | BadInputError]
    ) -> list[Outputs | BadInputError]:
        good = [item for item in prepared if not isinstance(item, BadInputError)]
        with self._inference_slots, self._metrics.stage.labels("inference").time():
            enriched = iter(self._infer(good) if good else ())
        with self._metrics.stage.labels("encode").time():
            return [
                item if isinstance(item, BadInputError) else self._encode(message, next(enriched))
                for message, item in zip(batch, prepared, strict=True)
            ]

    def publish(
        self, batch: Sequence[Inbound], outcomes: Sequence[Outputs | BadInputError]
    ) -> None:
        """Returns when Kafka has confirmed every record, so that the batch may be acked."""
        settings = self._settings
        for message, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Outputs):
                self._sink.add(outcome)
            else:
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

    def account(
        self, batch: Sequence[Inbound], outcomes: Sequence[Outputs | BadInputError]
    ) -> None:
        """Counts a finished batch. Raises SetupError when too many were dead letters."""
        metrics, now = self._metrics, time.time()
        entities: Counter[str] = Counter()
        for message, outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Outputs):
                metrics.documents.labels(outcome.kind).inc()
                entities.update(outcome.entity_types)
                if message.timestamp:
                    metrics.end_to_end.observe(max(0, now - message.timestamp / 1000))
            else:
                metrics.dead_letters.labels(outcome.reason).inc()
                place = {name: getattr(message, name) for name in ("topic", "partition", "offset")}
                log.warning("Dead letter: %s", outcome, extra=place | {"reason": outcome.reason})
        for entity_type, count in entities.items():
            metrics.entities.labels(entity_type).inc(count)
        metrics.input_bytes.inc(sum(len(message.value or b"") for message in batch))
        metrics.last_progress.set(now)
        self._guard.count(
            (message.topic, None if isinstance(outcome, Outputs) else outcome.reason)
            for message, outcome in zip(batch, outcomes, strict=True)
        )

    def close(self) -> None:
        self._sink.close()
        self.parser.close()

    def _infer(self, prepared: Sequence[Doc]) -> Sequence[Enrichment | BadInputError]:
        try:
            return self._retry(partial(self._call_models, prepared))
        except (UnavailableError, SetupError):
            raise
        except BaseException as error:  # A panic in the tokenizer is no Exception.
            if len(prepared) == 1:
                return [_set_aside(error)]
        return [result for item in prepared for result in self._infer([item])]

    def _call_models(self, prepared: Sequence[Doc]) -> list[Enrichment]:
        with self._metrics.triton_errors.count_exceptions(UnavailableError):
            return self._enricher.complete(prepared)

    def _encode(
        self, message: Inbound, enrichment: Enrichment | BadInputError
    ) -> Outputs | BadInputError:
        if isinstance(enrichment, BadInputError):
            return enrichment
        try:
            return outputs_of(enrichment, self._settings, sent_at=message.timestamp)
        except Exception as error:
            return _set_aside(error)


def _set_aside(error: BaseException) -> BadInputError:
    """A fault that one document alone brings out would stop every worker that restarts on it."""
    if isinstance(error, BadInputError):
        return error
    log.error("One document broke the enrichment", exc_info=error)
    return BadInputError(f"Enrichment failed: {describe(error)}", "poison")
