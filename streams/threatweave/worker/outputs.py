"""The Kafka records of one enriched document."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from threatweave.domain.documents import Kind
from threatweave.domain.events import Enrichment
from threatweave.ingest.limits import too_large
from threatweave.kafka.publisher import Record, record_limit
from threatweave.settings import Settings
from threatweave.state.clusters.evidence import evidence_record

# Every event repeats its document's URL and title, so a small input can ask for gigabytes.
MAX_OUTPUT_BYTES = 2**28
STIX_KEY_BYTES = len("bundle--") + 36


class Outputs(Struct, kw_only=True):
    findings: list[Record]
    closing: Record
    """The document event."""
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
        closing=records[-1],
        kind=enrichment.document.document.kind,
        entity_types=[event.entity.type for event in enrichment.entities],
    )


def _records(enrichment: Enrichment, settings: Settings, sent_at: int | None) -> Iterator[Record]:
    topics, encode = settings.topics, msgspec.json.encode
    key = enrichment.document.document.id.encode()
    for entity in enrichment.entities:
        yield Record(topics.entities, key, encode(entity))
    if settings.clusters.enabled:
        yield Record(topics.evidence, *evidence_record(enrichment, sent_at=sent_at), partition=0)
    if settings.exports.ecs:
        from threatweave.export.ecs import ecs_events

        for event in ecs_events(enrichment):
            yield Record(topics.ecs, event["event"]["id"].encode(), encode(event))
    if settings.exports.stix:
        from threatweave.export.stix import stix_bundles

        for bundle in stix_bundles(enrichment, record_limit(settings.kafka) - STIX_KEY_BYTES):
            yield Record(topics.stix, bundle["id"].encode(), encode(bundle))
    yield Record(topics.documents, key, encode(enrichment.document))
