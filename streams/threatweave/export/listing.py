"""A document's malicious values in the shape of the indicator state, so that each format has one
way to write an indicator."""

from collections.abc import Callable, Iterator
from datetime import datetime

from threatweave.domain.entities import Ref
from threatweave.domain.events import Enrichment, EntityEvent
from threatweave.domain.indicators import (
    ONE_SOURCE,
    Indicator,
    IndicatorView,
    Source,
    lifetime,
    seen_at,
)

RefsOf = Callable[[str, str], list[Ref]]
"""From a name's type and value to its entries in the knowledge bases."""

ATTACK = "mitre-attack"


def view_of(event: EntityEvent, received: datetime) -> IndicatorView:
    """What this one document says of the value, as of when it was received."""
    document, entity = event.document, event.entity
    seen = seen_at(document.published_at, received)
    valid_until = seen + lifetime(entity.type)
    return IndicatorView(
        event_id=event.event_id,
        tlp=event.tlp,
        models=event.models,
        indicator=Indicator(entity.type, entity.value),
        revision=0,
        status="active" if received < valid_until else "expired",
        created=seen,
        modified=seen,
        first_seen=seen,
        last_seen=seen,
        valid_until=valid_until,
        confidence=ONE_SOURCE * entity.confidence,
        roles=entity.roles,
        indicates=entity.indicates,
        sources=[Source(document.id, document.source, document.url)],
        source_count=1,
    )


def malicious_in(enrichment: Enrichment) -> Iterator[EntityEvent]:
    return (event for event in enrichment.entities if event.entity.verdict == "malicious")


def refs_in(enrichment: Enrichment) -> RefsOf:
    entities = (event.entity for event in enrichment.entities if event.entity.refs)
    refs = {(entity.type, entity.value): entity.refs for entity in entities}
    return lambda kind, value: refs.get((kind, value), [])


def sure_ref(refs: list[Ref]) -> Ref | None:
    """ATT&CK's entry, if it has one. An alias that two entries share names neither for certain."""
    refs = [ref for ref in refs if ref.source == ATTACK] or refs
    return refs[0] if len({ref.name.lower() for ref in refs}) == 1 else None
