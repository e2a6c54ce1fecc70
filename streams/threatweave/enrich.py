"""The whole enrichment, as a library."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from threatweave.assembly import Prepared, entities
from threatweave.domain.documents import Document, Kind
from threatweave.domain.events import (
    DocumentEvent,
    DocumentRef,
    Enrichment,
    EntityEvent,
    stable_id,
)
from threatweave.extract.names import KnownNames
from threatweave.extract.options import RuleOptions
from threatweave.extract.rules import RuleExtractor
from threatweave.extract.verdicts import Judge
from threatweave.inference.location import SHIPPED_REPOSITORY
from threatweave.inference.options import TritonOptions
from threatweave.inference.reconcile import reconcile
from threatweave.inference.results import NOTHING, ModelInput, ModelResult
from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.text import parse

__all__ = ["EnrichOptions", "Enricher", "Prepared", "Preparer"]

Input = Document | Mapping[str, object] | str

_BATCH_CHARACTERS = 64_000
_BATCH_DOCUMENTS = 256
# While one batch is in the models, the next is parsed and tokenised, and the last is written.
_BATCHES_AT_ONCE = 2
_known_names = cache(KnownNames)


class EnrichOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    models: Path = SHIPPED_REPOSITORY
    """A model repository. With Triton, the one that it serves."""
    triton: TritonOptions = TritonOptions()
    rules: RuleOptions = RuleOptions()
    rules_only: bool = False
    sensitive: bool = False
    include_text: bool = False
    min_confidence: float = Field(default=0, ge=0, le=1)
    threads: int | None = Field(default=None, ge=1)
    """For the models in process; one for each core when left out."""
    cache_mb: int = Field(default=16, ge=0)
    """For the models' answers to sentences that keep coming back. It changes no result."""

    @field_validator("triton", mode="before")
    @classmethod
    def _bare_url(cls, triton: object) -> object:
        return {"url": triton} if isinstance(triton, str) else triton


class Preparer:
    """Parsing and rules: the part that needs no model, and that bad input can fail."""

    def __init__(self, options: EnrichOptions, *, is_confined: bool = False) -> None:
        self._is_confined = is_confined
        self._rules = RuleExtractor(options.rules)
        self._judge = Judge()
        self._names = _known_names()

    def prepare(self, document: Document) -> Prepared:
        parsed = parse(document, is_confined=self._is_confined)
        findings = self._rules.find(parsed.text)
        origin = (document.id, document.kind, document.url, document.source, document.tlp)
        return Prepared(
            reference=DocumentRef(
                id=document.id,
                kind=document.kind,
                url=document.url,
                title=document.title or parsed.title,
                published_at=document.published_at,
                source=document.source,
            ),
            tlp=document.tlp,
            fingerprint=stable_id(*origin, document.content_type, document.content),
            parsed=parsed,
            findings=findings,
            verdicts=self._judge.verdicts(document, parsed, findings),
            known_names=self._names.find(parsed.text),
        )


class Enricher:
    """Finds entities, labels and identities. Make one and keep it: loading takes a moment.

    Options are an `EnrichOptions`, or its fields as keywords: `Enricher(triton="localhost:8001")`.
    """

    def __init__(self, options: EnrichOptions | None = None, **fields: Any) -> None:
        self.options = EnrichOptions(**{**dict(options or ()), **fields})
        self.preparer = Preparer(self.options)
        self.models = {"rules": version("threatweave")}
        self._models = None
        if not self.options.rules_only:
            from threatweave.inference.caching import CachingRuntime
            from threatweave.inference.models import Models

            self._models = Models(self.options.models, self.options.triton, self.options.threads)
            if cache_bytes := self.options.cache_mb * 2**20:
                self._models.runtime = CachingRuntime(self._models.runtime, cache_bytes)
            self.models |= dict.fromkeys(("ner", "classifier", "conre"), self._models.version)

    def enrich(self, document: Input, *, kind: Kind = "report") -> Enrichment:
        """`document` is plain text, or an input message as a dict. Raises BadInputError."""
        return self.complete([self._prepare(document, kind)])[0]

    def enrich_many(
        self, documents: Iterable[Input], *, kind: Kind = "report"
    ) -> Iterator[Enrichment]:
        """In order, and in batches, which is faster. A bad document raises in its turn."""
        return self.complete_many(self._prepare(document, kind) for document in documents)

    def complete_many(self, documents: Iterable[Prepared | None]) -> Iterator[Enrichment]:
        """A None ends the batch early, for a feed that has gone quiet."""
        executor = ThreadPoolExecutor(_BATCHES_AT_ONCE, thread_name_prefix="batch")
        running: deque[Future[list[Enrichment]]] = deque()
        try:
            for batch, more_is_ready in _batches(documents):
                running.append(executor.submit(self.complete, batch))
                while len(running) >= (_BATCHES_AT_ONCE if more_is_ready else 1):
                    yield from running.popleft().result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def complete(self, documents: Sequence[Prepared]) -> list[Enrichment]:
        """Runs the models. Raises UnavailableError rather than give a part of the result."""
        results = [NOTHING] * len(documents)
        if self._models:
            texts = [
                ModelInput(
                    each.parsed,
                    each.reference.title,
                    each.findings,
                    each.verdicts,
                    is_report=each.reference.kind == "report",
                )
                for each in documents
            ]
            results = self._models.run(texts, sensitive=self.options.sensitive)
        return [self._events(*pair) for pair in zip(documents, results, strict=True)]

    def check(self) -> None:
        """Raises unless the models are up and belong with our tokenizer and labels."""
        if self._models:
            self._models.runtime.check()

    def close(self) -> None:
        if self._models:
            self._models.runtime.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _prepare(self, document: Input, kind: Kind) -> Prepared:
        if not isinstance(document, Document):
            fields = document if isinstance(document, Mapping) else {"content": document}
            document = document_from_fields(fields, kind=kind)
        return self.preparer.prepare(document)

    def _events(self, prepared: Prepared, result: ModelResult) -> Enrichment:
        text, floor = prepared.parsed.text, self.options.min_confidence
        names = reconcile(text, prepared.findings, prepared.known_names, result.names)
        shared: dict[str, Any] = {
            "tlp": prepared.tlp,
            "models": self.models,
            "document": prepared.reference,
        }
        entity_events = [
            EntityEvent(
                event_id=stable_id("entity", prepared.fingerprint, entity.type, entity.value),
                entity=entity,
                **shared,
            )
            for entity in entities(prepared, names, _known_names())
            if entity.confidence >= floor
        ]
        document_event = DocumentEvent(
            event_id=stable_id("document", prepared.fingerprint),
            entity_count=len(entity_events),
            labels=[label for label in result.labels if label.score >= floor],
            identities=[group for group in result.identities if group.score >= floor],
            **shared,
        )
        if self.options.include_text:
            document_event.text = text
        return Enrichment(entity_events, document_event, text)


def _batches(documents: Iterable[Prepared | None]) -> Iterator[tuple[list[Prepared], bool]]:
    """Each batch, and whether to read on before its results are given."""
    batch: list[Prepared] = []
    characters = 0
    try:
        for document in documents:
            if document:
                batch.append(document)
                characters += len(document.parsed.text)
            if not document or characters >= _BATCH_CHARACTERS or len(batch) == _BATCH_DOCUMENTS:
                yield batch, document is not None
                batch, characters = [], 0
    except Exception:
        # The documents before a bad one are not lost with it.
        yield batch, False
        raise
    yield batch, False
