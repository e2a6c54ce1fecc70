"""A worker's part in the state: the evidence of each document, and the writers' roles."""

from collections.abc import Iterator
from typing import Any

from threatweave.domain.events import Enrichment
from threatweave.domain.statements import Arrival
from threatweave.kafka.publisher import Record, record_limit
from threatweave.settings import Settings
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.clusters.page_evidence import page_evidence, scrub_page
from threatweave.state.compacted import encoded
from threatweave.state.forgetting import ForgetList
from threatweave.state.indicators.indicator_replica import IndicatorReplica
from threatweave.state.indicators.report_evidence import (
    link_evidence,
    report_evidence,
    scrub_report,
)
from threatweave.state.indicators.stix_records import Link
from threatweave.state.replica import Replica


def enabled_kinds(settings: Settings) -> list[type[Replica[Any]]]:
    kinds: list[type[Replica[Any]]] = [ClusterReplica, IndicatorReplica]
    return [kind for kind in kinds if getattr(settings, kind.NAME).enabled]


def evidence_records(
    enrichment: Enrichment, arrival: Arrival | None, forgotten: ForgetList, settings: Settings
) -> Iterator[Record]:
    """Takes the events before they are redacted: a recrawl is known by the document's real id."""
    if enrichment.is_error_page:
        return
    topics = settings.topics
    if settings.clusters.enabled:
        page = scrub_page(page_evidence(enrichment, arrival), forgotten)
        yield Record(topics.evidence, *encoded(page), partition=0)
    if settings.indicators.enabled:
        for part in report_evidence(enrichment, arrival, record_limit(settings.kafka)):
            clean = scrub_report(part, forgotten)
            yield Record(topics.indicator_evidence, *encoded(clean), partition=0)


def link_records(
    enrichment: Enrichment, links: list[Link], arrival: Arrival | None, settings: Settings
) -> Iterator[Record]:
    """The STIX relationships that were exported for a document, so that they can be revoked."""
    if settings.exports.stix and settings.indicators.enabled and not enrichment.is_error_page:
        limit = record_limit(settings.kafka)
        for part in link_evidence(enrichment.document, links, arrival, limit):
            yield Record(settings.topics.indicator_evidence, *encoded(part), partition=0)
