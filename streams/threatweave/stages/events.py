"""Turns a finished `Doc` into its events."""

from collections import defaultdict
from functools import cache, partial
from typing import Any

from threatweave.domain.doc import Doc
from threatweave.domain.entities import Finding, Verdict
from threatweave.domain.events import (
    MAX_MENTIONS,
    DocumentEvent,
    Enrichment,
    Entity,
    EntityEvent,
    Mention,
    stable_id,
)
from threatweave.knowledge import KnownNames
from threatweave.knowledge.known import systems_in

_CONTEXT_CHARACTERS = 100
_NO_VERDICT = Verdict("unknown", "not an indicator")


def events_of(doc: Doc, known: KnownNames, models: dict[str, str], floor: float) -> Enrichment:
    """Leaves out whatever scores less than `floor`."""
    shared: dict[str, Any] = {"tlp": doc.tlp, "models": models, "document": doc.reference}
    entities = [entity for entity in _entities(doc, known) if entity.confidence >= floor]
    kept = {(entity.type, entity.value) for entity in entities}
    for entity in entities:
        entity.indicates = [
            name
            for name in entity.indicates
            if name.confidence >= floor and (name.type, name.value) in kept
        ]
    entity_events = [
        EntityEvent(
            event_id=stable_id("entity", doc.fingerprint, entity.type, entity.value),
            entity=entity,
            **shared,
        )
        for entity in entities
    ]
    document_event = DocumentEvent(
        event_id=stable_id("document", doc.fingerprint),
        entity_count=len(entity_events),
        labels=[label for label in doc.labels if label.score >= floor],
        identities=[group for group in doc.identities if group.score >= floor],
        relations=[
            relation
            for relation in doc.relations
            if relation.confidence >= floor
            and all((end.type, end.value) in kept for end in (relation.source, relation.target))
        ],
        **shared,
    )
    return Enrichment(
        entity_events, document_event, doc.text, doc.is_error_page, doc.unpaired, doc.owner_names
    )


def context_of(text: str, start: int, end: int) -> str:
    around = text[max(0, start - _CONTEXT_CHARACTERS) : end + _CONTEXT_CHARACTERS]
    return " ".join(around.split())


def _entities(doc: Doc, known: KnownNames) -> list[Entity]:
    """One for each distinct type and value, in the order of their first mentions."""
    grouped: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in sorted([*doc.findings, *doc.names], key=lambda found: found.start):
        grouped[finding.type, finding.value].append(finding)
    text = doc.text
    systems = cache(partial(systems_in, doc.body.text or text))
    found = []
    for (entity_type, value), mentions in grouped.items():
        first, surest = mentions[0], max(mentions, key=lambda mention: mention.confidence)
        verdict = doc.verdicts.get((entity_type, value), _NO_VERDICT)
        entity = Entity(
            type=entity_type,
            value=value,
            confidence=round(surest.confidence, 3),
            method=surest.method,
            verdict=verdict.name,
            verdict_reason=verdict.reason,
            mentions=[
                Mention(m.start, m.end, text[m.start : m.end]) for m in mentions[:MAX_MENTIONS]
            ],
            mention_count=len(mentions),
            context=context_of(text, first.start, first.end),
            refs=known.refs(entity_type, value, systems),
            roles=list(verdict.roles),
            indicates=list(verdict.indicates),
        )
        found.append(entity)
    return found
