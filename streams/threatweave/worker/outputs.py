"""The Kafka records of one enriched document."""

from collections.abc import Iterator
from itertools import chain

import msgspec

from threatweave.domain.documents import Kind
from threatweave.domain.events import Enrichment
from threatweave.domain.statements import Arrival
from threatweave.domain.tlp import is_within
from threatweave.ingest.limits import too_large
from threatweave.kafka.publisher import Record, record_limit
from threatweave.settings import Settings
from threatweave.sinks.formats import EXPORT_FORMATS, Transport
from threatweave.sinks.topics import DocumentRecords, packed
from threatweave.state.duties import evidence_records, link_records
from threatweave.state.forgetting import ForgetList
from threatweave.state.indicators.report_evidence import received_at
from threatweave.state.indicators.stix_records import Link, links_in
from threatweave.state.redaction import redacted

# Every event repeats its document's URL and title, so a small input can ask for gigabytes.
# The exports are not counted: they grow in step with the events.
MAX_OUTPUT_BYTES = 2**28


class Outputs(DocumentRecords, kw_only=True):
    """A document's records, and what the metrics count of it."""

    kind: Kind
    entity_types: list[str]
    held_back: bool
    """Whether the TLP ceiling kept it out of the exports."""


def outputs_of(
    enrichment: Enrichment, settings: Settings, arrival: Arrival | None, forgotten: ForgetList
) -> Outputs:
    """Raises BadInputError if anything is too large, so that no part of a document goes out."""
    limit = record_limit(settings.kafka)
    evidence, original = evidence_records(enrichment, arrival, forgotten, settings), enrichment
    enrichment = redacted(enrichment, forgotten)
    document, exports = enrichment.document, settings.exports
    held_back = bool(exports.enabled) and not is_within(document.tlp, exports.max_tlp)
    links: list[Link] = []
    transport = Transport(limit, received_at(arrival))
    findings = chain(
        _bounded(chain(_entities(enrichment, settings), evidence)),
        () if held_back else _exported(enrichment, settings, transport, links),
        link_records(original, links, arrival, settings),
    )
    packs, rest = packed(_fitting(record, limit) for record in findings)
    key, event = document.document.id.encode(), msgspec.json.encode(document)
    return Outputs(
        packs=packs,
        findings=rest,
        closing=[_fitting(Record(settings.topics.documents, key, event), limit)],
        held_back=held_back,
        kind=enrichment.document.document.kind,
        entity_types=[event.entity.type for event in enrichment.entities],
    )


def _fitting(record: Record, limit: int) -> Record:
    if record.size > limit:
        raise too_large(limit, what=f"an event for {record.topic}", unit="bytes")
    return record


def _bounded(records: Iterator[Record]) -> Iterator[Record]:
    total = 0
    for record in records:
        total += record.size
        if total > MAX_OUTPUT_BYTES:
            raise too_large(MAX_OUTPUT_BYTES, what="the sum of the document's events", unit="bytes")
        yield record


def _exported(
    enrichment: Enrichment, settings: Settings, transport: Transport, links: list[Link]
) -> Iterator[Record]:
    """Adds the STIX relationships to `links` as it goes, since a feed's bundles are not kept."""
    for name in settings.exports.enabled:
        topic = getattr(settings.topics, name)
        for key, found in EXPORT_FORMATS[name](enrichment, transport):
            if name == "stix":
                links.extend(links_in(found["objects"]))
            yield Record(topic, key.encode(), msgspec.json.encode(found))


def _entities(enrichment: Enrichment, settings: Settings) -> Iterator[Record]:
    topics, encode = settings.topics, msgspec.json.encode
    key = enrichment.document.document.id.encode()
    for entity in enrichment.entities:
        yield Record(topics.entities, key, encode(entity))
