"""The Kafka records of one enriched document."""

from collections.abc import Iterator

import msgspec

from threatweave.domain.documents import Kind
from threatweave.domain.events import Enrichment
from threatweave.ingest.limits import too_large
from threatweave.kafka.publisher import Record, record_limit
from threatweave.settings import Settings
from threatweave.sinks.formats import JSON_FORMATS
from threatweave.sinks.topics import DocumentRecords
from threatweave.state.clusters.evidence import evidence_record

# Every event repeats its document's URL and title, so a small input can ask for gigabytes.
MAX_OUTPUT_BYTES = 2**28


class Outputs(DocumentRecords, kw_only=True):
    """A document's records, and what the metrics count of it."""

    kind: Kind
    entity_types: list[str]


def outputs_of(enrichment: Enrichment, settings: Settings, *, sent_at: int | None) -> Outputs:
    """Raises BadInputError if anything is too large, so that no part of a document goes out."""
    limit = record_limit(settings.kafka)
    records, total = [], 0
    for record in _records(enrichment, settings, sent_at):
        size = record.size
        total += size
        if size > limit:
            raise too_large(limit, what=f"an event for {record.topic}", unit="bytes")
        if total > MAX_OUTPUT_BYTES:
            raise too_large(MAX_OUTPUT_BYTES, what="the sum of the document's events", unit="bytes")
        records.append(record)
    return Outputs(
        findings=records[:-1],
        closing=records[-1:],
        kind=enrichment.document.document.kind,
        entity_types=[event.entity.type for event in enrichment.entities],
    )


def _records(enrichment: Enrichment, settings: Settings, sent_at: int | None) -> Iterator[Record]:
    topics, encode = settings.topics, msgspec.json.encode
    key = enrichment.document.document.id.encode()
    for entity in enrichment.entities:
        yield Record(topics.entities, key, encode(entity))
    if settings.clusters.enabled and not enrichment.is_error_page:
        yield Record(topics.evidence, *evidence_record(enrichment, sent_at=sent_at), partition=0)
    for name in settings.exports.enabled:
        for export_key, found in JSON_FORMATS[name](enrichment, record_limit(settings.kafka)):
            yield Record(getattr(topics, name), export_key.encode(), encode(found))
    yield Record(topics.documents, key, encode(enrichment.document))
