"""What a process of the pool does with a batch: from the messages' bytes to their records."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from threatweave.domain.doc import Doc
from threatweave.domain.errors import BadInputError, describe
from threatweave.enrich import Enricher
from threatweave.ingest.messages import read_message
from threatweave.kafka.dead_letters import Inbound
from threatweave.processes.child import cpu_limit
from threatweave.serving.protocol import FailedRequestError
from threatweave.settings import Settings
from threatweave.state.forgetting import ForgetList
from threatweave.worker.outputs import Outputs, outputs_of

T = TypeVar("T")
Outcome = Outputs | BadInputError | None
"""A message's records, why it is a dead letter, or None for a tombstone."""

_WARM_UP = b'{"content": "<p>A loader calls example[.]com; write to +1 202 555 0143.</p>"}'


@dataclass
class BatchResult:
    outcomes: list[Outcome]
    """One for each message."""
    seconds: dict[str, float] = field(default_factory=dict)
    """By stage."""
    cpu_seconds: float = 0
    message_bytes: int = 0
    """Of the messages that could be read."""
    text_bytes: int = 0

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started, cpu_started = time.perf_counter(), time.process_time()
        yield
        self.seconds[stage] = time.perf_counter() - started
        self.cpu_seconds += time.process_time() - cpu_started


class BatchEnricher:
    """One lives in each process. It has no effect outside, so any batch may be done again."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._enricher = Enricher(settings.enrich)
        # Lazy imports and indexes must not count against the first document's limits.
        self._enricher.prepare(read_message(_WARM_UP, kind="report"))

    def check_models(self) -> dict[str, str]:
        """Their versions. Raises unless they are up."""
        self._enricher.check()
        return self._enricher.models

    def enrich(self, batch: Sequence[Inbound], forgotten: ForgetList) -> BatchResult:
        """A stage that fails on the whole batch raises, and the caller finds the document."""
        result = BatchResult([None] * len(batch))
        docs: dict[int, Doc] = {}
        with result.timing("parse"):
            for index, message in enumerate(batch):
                if message.value is None:
                    continue
                read = _or_refusal(partial(self._prepare, message.topic, message.value))
                if isinstance(read, BadInputError):
                    result.outcomes[index] = read
                else:
                    docs[index] = read
                    result.message_bytes += len(message.value)
                    result.text_bytes += len(read.text.encode())
        with cpu_limit(self._settings.worker.enrich_seconds):
            with result.timing("inference"):
                try:
                    enrichments = self._enricher.complete(list(docs.values())) if docs else []
                except FailedRequestError as error:
                    raise BadInputError(str(error), "poison") from None
            with result.timing("encode"):
                for index, enrichment in zip(docs, enrichments, strict=True):
                    arrival = batch[index].arrival
                    encode = partial(outputs_of, enrichment, self._settings, arrival, forgotten)
                    result.outcomes[index] = _or_refusal(encode)
        return result

    def _prepare(self, topic: str, value: bytes) -> Doc:
        settings = self._settings
        kind = settings.topics.inputs[topic]
        with cpu_limit(settings.worker.parse_seconds):
            document = read_message(value, kind=kind, profile=settings.input.for_kind(kind))
            return self._enricher.prepare(document)


def _or_refusal(step: Callable[[], T]) -> T | BadInputError:
    """A bug that one document brings out would stop every worker that restarts on it."""
    try:
        return step()
    except BadInputError as error:
        return error.with_traceback(None)
    except MemoryError:
        raise
    except Exception as error:
        return BadInputError(f"Enrichment failed: {describe(error)}", "poison")
