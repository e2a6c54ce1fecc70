"""The whole enrichment, as a library."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Document, Kind
from threatweave.domain.events import Enrichment
from threatweave.extract.options import RuleOptions
from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.text import open_doc
from threatweave.knowledge import KnownNames
from threatweave.lexicons import HeldLists, per_lists
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.models import Models, open_models
from threatweave.serving.options import TritonOptions
from threatweave.serving.protocol import SENSITIVE
from threatweave.stages.attribution.stage import AttributionStage
from threatweave.stages.base import Stage
from threatweave.stages.events import events_of
from threatweave.stages.labels import LabelStage
from threatweave.stages.names.second_look import SECOND_LOOK
from threatweave.stages.names.stage import NameStage
from threatweave.stages.owners.stage import OwnerStage
from threatweave.stages.reading import ReadingStage
from threatweave.stages.relations.stage import RelationStage
from threatweave.stages.rules import RuleStage
from threatweave.stages.verdicts import VerdictStage

__all__ = ["EnrichOptions", "Enricher"]

Input = Document | Mapping[str, object] | str | bytes

_BATCH_CHARACTERS = 64_000
_BATCH_DOCUMENTS = 256
# While one batch is in the models, the next is parsed and tokenised, and the last is written.
_BATCHES_AT_ONCE = 2
_known_names = per_lists(KnownNames)


class EnrichOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    models: Path = SHIPPED_REPOSITORY
    """A model repository. With Triton, the one that it serves."""
    triton: TritonOptions = TritonOptions()
    rules: RuleOptions = RuleOptions()
    rules_only: bool = False
    fast: bool = False
    """The small encoder alone, with no second look at doubtful names."""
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


def _stages(options: EnrichOptions, models: Models | None) -> list[Stage]:
    """Those after the rules, in order."""
    if models is None:
        return [NameStage(_known_names(), None), VerdictStage()]
    return [
        ReadingStage(models, sensitive=options.sensitive),
        NameStage(_known_names(), models, fast=options.fast),
        LabelStage(models.bundle.manifest),
        *([RelationStage(models, _known_names())] if "relations" in models.bundle.models else []),
        VerdictStage(models),
        *([AttributionStage(OwnerStage(models))] if "conre" in models.bundle.models else []),
    ]


class Enricher:
    """Finds entities, labels and identities. Make one and keep it: loading takes a moment.

    Options are an `EnrichOptions`, or its fields as keywords: `Enricher(triton="localhost:8001")`.
    With `lazy`, the large model of the second look is verified and loaded only once it is needed.
    """

    def __init__(
        self, options: EnrichOptions | None = None, *, lazy: bool = False, **fields: Any
    ) -> None:
        self.options = options = EnrichOptions(**{**dict(options or ()), **fields})
        self.models = {"rules": version("threatweave")}
        self._models = None
        if not options.rules_only:
            deferred = [SECOND_LOOK] if lazy or options.fast else []
            deferred += [] if options.sensitive else [SENSITIVE]
            self._models = open_models(
                options.models, options.triton, options.threads, options.cache_mb, deferred
            )
            self.models |= dict.fromkeys(
                ("ner", "classifier", "conre"), self._models.bundle.version
            )
        self._rules = RuleStage(options.rules)
        self._word_lists = self._models.bundle.word_lists if self._models else HeldLists({})
        with self._word_lists.in_force():
            self._stages = _stages(options, self._models)

    def enrich(self, document: Input, *, kind: Kind = "report") -> Enrichment:
        """`document` is text, a file's bytes, or an input message. Raises BadInputError."""
        return self.complete([self.prepare(document, kind=kind)])[0]

    def enrich_many(
        self, documents: Iterable[Input], *, kind: Kind = "report"
    ) -> Iterator[Enrichment]:
        """In order, and in batches, which is faster. A bad document raises in its turn."""
        return self.complete_many(self.prepare(document, kind=kind) for document in documents)

    def prepare(self, document: Input, *, kind: Kind = "report") -> Doc:
        """Parsing and rules: the part that needs no model, and that bad input can fail."""
        if not isinstance(document, Document):
            fields = document if isinstance(document, Mapping) else {"content": document}
            document = document_from_fields(fields, kind=kind)
        doc = open_doc(document)
        self._rules([doc])
        return doc

    def complete_many(self, documents: Iterable[Doc | None]) -> Iterator[Enrichment]:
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

    def complete(self, docs: Sequence[Doc]) -> list[Enrichment]:
        """Runs the other stages. Raises UnavailableError rather than give a part of the result."""
        floor = self.options.min_confidence
        with self._word_lists.in_force():
            for stage in self._stages:
                stage(docs)
            results = [events_of(doc, _known_names(), self.models, floor) for doc in docs]
        for result in results if self.options.include_text else ():
            result.document.text = result.text
        return results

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


def _batches(documents: Iterable[Doc | None]) -> Iterator[tuple[list[Doc], bool]]:
    """Each batch, and whether to read on before its results are given."""
    batch: list[Doc] = []
    characters = 0
    try:
        for document in documents:
            if document:
                batch.append(document)
                characters += len(document.text)
            if not document or characters >= _BATCH_CHARACTERS or len(batch) == _BATCH_DOCUMENTS:
                yield batch, document is not None
                batch, characters = [], 0
    except Exception:
        # The documents before a bad one are not lost with it.
        yield batch, False
        raise
    yield batch, False
