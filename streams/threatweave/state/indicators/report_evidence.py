"""The records that indicators are computed from. Every later release must read them."""

from datetime import datetime

from msgspec import Struct, field
from msgspec.structs import replace

from threatweave.domain.entities import Role
from threatweave.domain.events import DocumentEvent, Enrichment, Entity
from threatweave.domain.indicators import Indicator, Ruling, Source, lifetime, seen_at
from threatweave.domain.statements import Arrival, Forget, Statement
from threatweave.domain.tlp import DEFAULT_TLP, Tlp
from threatweave.state.compacted import fitting, from_ms, now_ms, to_ms
from threatweave.state.forgetting import ForgetList
from threatweave.state.indicators.stix_records import (
    BundleLinks,
    IndicatorHistory,
    Link,
    LinkHistory,
)
from threatweave.state.versions import document_subject, observed_at

MAX_PART_BYTES = 2**16
MAX_SOURCE_LENGTH = 1000
"""A longer document id or source is cut, and a longer URL is left out."""


class Accusation(Struct, array_like=True, gc=False):
    """What one document says of a value that it calls malicious."""

    name: str
    """`type:value`."""
    confidence: float
    roles: list[Role]
    indicates: list[tuple[str, str, float]]


class ReportEvidence(Statement, kw_only=True, tag="report"):
    """One version of a document. With no accusations, it withdraws those of earlier ones."""

    tlp: Tlp = DEFAULT_TLP
    seen_at: int = 0
    valid_until: int = 0
    """Of its longest-lived value, in all parts."""
    source: Source | None = None
    accusations: list[Accusation] = field(default_factory=list)

    @property
    def retained_from(self) -> int:
        return max(self.observed_at, self.valid_until)


class AnalystVerdict(Statement, kw_only=True, tag="verdict"):
    """An analyst's word on a value. With no name, it withdraws the earlier word."""

    name: str | None = None
    ruling: Ruling = "benign"
    tlp: Tlp = DEFAULT_TLP
    note: str = ""

    @property
    def retained_from(self) -> int | None:
        return None if self.name else self.observed_at


IndicatorEvidence = (
    ReportEvidence | AnalystVerdict | Forget | BundleLinks | LinkHistory | IndicatorHistory
)


def indicator_of(name: str) -> Indicator:
    kind, _, value = name.partition(":")
    return Indicator(kind, value)


def received_at(arrival: Arrival | None) -> datetime:
    """The message's own time, unless that is yet to come."""
    return from_ms(min(observed_at(arrival), now_ms()))


def report_evidence(
    enrichment: Enrichment, arrival: Arrival | None = None, max_bytes: int = 4 * MAX_PART_BYTES
) -> list[ReportEvidence]:
    """The parts of a document's record, each within `max_bytes`. There is always one."""
    about = enrichment.document.document
    subject = document_subject("report", about.source, about.id, about.url)
    empty = ReportEvidence(subject=subject, observed_at=observed_at(arrival), arrival=arrival)
    entities = [
        event.entity
        for event in enrichment.entities
        # SQLite's JSON functions end a string at a NUL.
        if event.entity.verdict == "malicious" and "\0" not in event.entity.value
    ]
    if not entities:
        return [empty]
    seen = seen_at(about.published_at, received_at(arrival))
    seen_ms = max(to_ms(seen), 0)
    longest = max(map(lifetime, {entity.type for entity in entities}))
    source = Source(
        about.id[:MAX_SOURCE_LENGTH],
        about.source and about.source[:MAX_SOURCE_LENGTH],
        about.url if len(about.url or "") <= MAX_SOURCE_LENGTH else None,
    )
    whole = replace(
        empty,
        tlp=enrichment.document.tlp,
        seen_at=seen_ms,
        valid_until=to_ms(from_ms(seen_ms) + longest),
        source=source,
    )
    runs = fitting([*map(_accusation, entities)], min(MAX_PART_BYTES, max_bytes // 4))
    return [
        replace(whole, accusations=run, part=part, parts=len(runs)) for part, run in enumerate(runs)
    ]


def link_evidence(
    document: DocumentEvent, links: list[Link], arrival: Arrival | None, max_bytes: int
) -> list[BundleLinks]:
    """The parts of the record of a document's STIX relationships. There is always one."""
    about = document.document
    whole = BundleLinks(
        subject=document_subject("links", about.source, about.id, about.url),
        observed_at=observed_at(arrival),
        arrival=arrival,
        tlp=document.tlp,
    )
    runs = fitting(links, min(MAX_PART_BYTES, max_bytes // 4))
    return [replace(whole, links=run, part=part, parts=len(runs)) for part, run in enumerate(runs)]


def _accusation(entity: Entity) -> Accusation:
    names = [(name.type, name.value, name.confidence) for name in entity.indicates]
    return Accusation(f"{entity.type}:{entity.value}", entity.confidence, entity.roles, names)


def scrub_report(report: ReportEvidence, forgotten: ForgetList) -> ReportEvidence:
    """The same object if it holds nothing forgotten."""
    if not (forgotten and report.source):
        return report
    gone = {said.name for said in report.accusations if forgotten.reaches(said.name)}
    held = set(filter(forgotten.holds, gone))
    source = Source(
        "" if forgotten.shows(report.source.document_id, held) else report.source.document_id,
        None if forgotten.shows(report.source.source, held) else report.source.source,
        None if forgotten.shows(report.source.url, held) else report.source.url,
    )
    names = {name[:2] for said in report.accusations for name in said.indicates}
    hidden = {name for name in names if forgotten.reaches(":".join(name))}
    if not (gone or hidden or source != report.source):
        return report
    kept = [
        replace(said, indicates=[name for name in said.indicates if name[:2] not in hidden])
        for said in report.accusations
        if said.name not in gone
    ]
    return replace(report, source=source if kept else None, accusations=kept)


def scrub_verdict(verdict: AnalystVerdict, forgotten: ForgetList) -> AnalystVerdict:
    """The same object if it holds nothing forgotten."""
    if verdict.name and forgotten.reaches(verdict.name):
        return AnalystVerdict(subject=verdict.subject, observed_at=verdict.observed_at)
    return replace(verdict, note="") if forgotten.shows(verdict.note) else verdict
