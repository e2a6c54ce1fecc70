"""Malicious indicators as Elastic Common Schema events, for the indicator-match rules."""

from datetime import UTC, datetime
from typing import Any

from threatweave.domain.events import Enrichment, EntityEvent, stable_id
from threatweave.domain.rule_types import rule_type
from threatweave.export.values import logged_forms, object_type, timestamp

ECS_VERSION = "8.17.0"
MODULE = "ti_threatweave"

Fields = dict[str, Any]


def ecs_events(enrichment: Enrichment, *, now: datetime | None = None) -> list[Fields]:
    """One event for each malicious indicator of a type that ECS can match.

    `@timestamp` is `now`, not the date of publication: the rules read the last 30 days only.
    """
    stamp = timestamp(now or datetime.now(UTC))
    return [
        _event(event, indicator, variant, stamp)
        for event in enrichment.entities
        if event.entity.verdict == "malicious"
        for variant, indicator in enumerate(_indicators(event.entity.type, event.entity.value))
    ]


def _indicators(kind: str, value: str) -> list[Fields]:
    entry = rule_type(kind)
    if entry.ecs is None:
        return []
    indicators = []
    for form in logged_forms(kind, value, short_hive=True):
        fields = _nested(entry.ecs.field, form) if entry.ecs.field else {}
        if entry.syntax == "url":
            fields["url"]["original"] = value
        indicators.append({"type": object_type(entry.ecs, value), **fields})
    return indicators


def _nested(path: str, value: object) -> Fields:
    name, _, rest = path.partition(".")
    return {name: _nested(rest, value) if rest else value}


def _event(event: EntityEvent, indicator: Fields, variant: int, stamp: str) -> Fields:
    document, entity = event.document, event.entity
    provenance = {
        "provider": document.source,
        "reference": document.url,
        "first_seen": document.published_at and timestamp(document.published_at),
    }
    labels = {"document_id": document.id, "document_title": document.title}
    return {
        "@timestamp": stamp,
        "ecs": {"version": ECS_VERSION},
        "message": entity.context,
        "event": {
            "id": stable_id(event.event_id, str(variant)) if variant else event.event_id,
            "kind": "enrichment",
            "category": ["threat"],
            "type": ["indicator"],
            "module": MODULE,
            "dataset": f"{MODULE}.indicator",
        },
        "threat": {
            "feed": {"name": "Threatweave"},
            "indicator": {
                **indicator,
                "name": entity.value,
                "description": entity.verdict_reason,
                "marking": {"tlp": event.tlp.upper(), "tlp_version": "2.0"},
                **_given(provenance),
            },
        },
        "labels": _given(labels) | {f"model_{name}": v for name, v in event.models.items()},
    }


def _given(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value}
