"""Malicious indicators as Elastic Common Schema events, for the indicator-match rules."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from threatweave.domain.events import Enrichment, stable_id
from threatweave.domain.indicators import Indicator, IndicatorView
from threatweave.domain.rule_types import rule_type
from threatweave.export.display import description_of
from threatweave.export.listing import ATTACK, RefsOf, malicious_in, refs_in, sure_ref, view_of
from threatweave.export.values import logged_forms, object_type, timestamp

ECS_VERSION = "8.17.0"
MODULE = "ti_threatweave"

Fields = dict[str, Any]

# HKCU, or the hive of some victim's account.
_USERS_HIVE = re.compile(r"(?:HKCU|HKU\\(?:S-1-(?:5-21|12-1)-[\d-]+|\*))(?=\\|$)", re.IGNORECASE)
_PLACES = {"malware": "software", "tool": "software", "threat_actor": "group"}


def ecs_events(
    enrichment: Enrichment, *, now: datetime | None = None, received: datetime | None = None
) -> Iterator[Fields]:
    """The events of a document's malicious values that have not expired."""
    now = now or datetime.now(UTC)
    refs_of = refs_in(enrichment)
    for event in malicious_in(enrichment):
        view = view_of(event, received or now)
        for found in indicator_events(view, event.event_id, refs_of, now):
            found["labels"] |= _given(
                document_title=event.document.title, verdict_reason=event.entity.verdict_reason
            )
            yield found


def indicator_events(
    view: IndicatorView, base_id: str, refs_of: RefsOf, now: datetime
) -> Iterator[Fields]:
    """One event for each way in which logs spell the value, and none unless it is live.

    `@timestamp` is `now`, not the date of publication: the rules read the last 30 days only.
    """
    if not view.is_live(now):
        return
    kind, value = view.indicator.type, view.indicator.value
    description = description_of(kind, view.roles, view.indicates)
    source = next(iter(view.sources), None)
    labels = _given(
        document_id=source and source.document_id,
        campaign=next((name.value for name in view.indicates if name.type == "campaign"), None),
        analyst=view.analyst,
    )
    for variant, compared in enumerate(compared_fields(view.indicator)):
        yield {
            "@timestamp": timestamp(now),
            "ecs": {"version": ECS_VERSION},
            "message": description,
            "event": {
                "id": variant_id(base_id, variant),
                "kind": "enrichment",
                "category": ["threat"],
                "type": ["indicator"],
                "module": MODULE,
                "dataset": f"{MODULE}.indicator",
            },
            "threat": {
                "feed": {"name": "Threatweave"},
                "indicator": {
                    **compared,
                    "name": value,
                    "description": description,
                    "marking": {"tlp": view.tlp.upper(), "tlp_version": "2.0"},
                    "confidence": _confidence(view.confidence),
                    "first_seen": timestamp(view.first_seen),
                    "last_seen": timestamp(view.last_seen),
                    "sightings": view.source_count,
                    **_given(provider=source and source.source, reference=source and source.url),
                },
                **_owners(view, refs_of),
            },
            "threatweave": {"valid_until": timestamp(view.valid_until)},
            **_given(tags=view.roles),
            "labels": labels | {f"model_{name}": v for name, v in view.models.items()},
        }


def variant_id(base_id: str, variant: int) -> str:
    return stable_id(base_id, str(variant)) if variant else base_id


def compared_fields(indicator: Indicator) -> Iterator[Fields]:
    kind, value = indicator.type, indicator.value
    entry = rule_type(kind)
    if entry.ecs is None:
        return
    for form in logged_forms(kind, value, short_hive=True):
        fields = _nested(entry.ecs.field, form) if entry.ecs.field else {}
        if entry.syntax == "url":
            fields["url"]["original"] = value
        elif entry.syntax == "registry":
            fields["registry"] = _registry(str(form))
        yield {"type": object_type(entry.ecs, value), **fields}


def _registry(path: str) -> Fields:
    """No agent records HKCU. They name the user's SID, for which Elastic's rules write `*`."""
    if hive := _USERS_HIVE.match(path):
        rest = path[hive.end() :]
        return _given(path=f"HKEY_USERS\\*{rest}", hive="HKEY_USERS", key=rest[1:])
    return {"path": path}


def _nested(path: str, value: object) -> Fields:
    name, _, rest = path.partition(".")
    return {name: _nested(rest, value) if rest else value}


def _owners(view: IndicatorView, refs_of: RefsOf) -> Fields:
    """`software` and `group`, each from the most specific name of its kind."""
    owners: Fields = {}
    for name in view.indicates:
        if (place := _PLACES.get(name.type)) and place not in owners:
            known = sure_ref(refs_of(name.type, name.value))
            owners[place] = _given(
                name=name.value,
                type=place == "software" and name.type.title(),
                id=known and known.source == ATTACK and known.id,
                alias=known and known.name != name.value and [known.name],
            )
    return owners


def _confidence(share: float) -> str:
    """By the scale in STIX 2.1's appendix A, which ECS follows."""
    return "High" if share >= 0.7 else "Medium" if share >= 0.3 else "Low"


def _given(**fields: object) -> Fields:
    return {name: value for name, value in fields.items() if value}
