"""Documents and indicators as MISP events and attributes."""

import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.events import Enrichment
from threatweave.domain.indicators import IndicatorView, Source, seen_at
from threatweave.domain.rule_types import rule_type
from threatweave.domain.tlp import Tlp
from threatweave.export.display import description_of
from threatweave.export.listing import ATTACK, RefsOf, malicious_in, refs_in, sure_ref, view_of
from threatweave.export.values import ascii_host, timestamp
from threatweave.state.versions import document_subject

MispObject = dict[str, Any]

_NAMESPACE = uuid.UUID("5d1f6a0e-3c57-4b8e-9a41-7be0c2f4d913")
_GALAXIES = {"threat_actor": "intrusion-set", "malware": "malware", "tool": "tool"}
# MISP refuses an attribute whose category does not suit its type.
_CATEGORIES = {
    "Network activity": (
        *("ip-dst", "domain", "url", "AS", "mac-address", "user-agent", "ja3-fingerprint-md5"),
    ),
    "Persistence mechanism": ("regkey",),
    "Artifacts dropped": ("mutex",),
    "Financial fraud": ("btc", "xmr"),
    "Social network": ("jabber-id", "twitter-id", "github-username"),
    "External analysis": ("vulnerability", "weakness", "link"),
    "Other": ("text", "phone-number"),
}
_CATEGORY_OF = {kind: category for category, kinds in _CATEGORIES.items() for kind in kinds}


def misp_uuid(*parts: str) -> str:
    return str(uuid.uuid5(_NAMESPACE, "\0".join(parts)))


def document_uuid(kind: str, origin: Source) -> str:
    """An id alone does not tell documents apart: two feeds may number theirs alike."""
    return misp_uuid(document_subject(kind, origin.source, origin.document_id, origin.url))


def misp_event(enrichment: Enrichment, *, now: datetime | None = None) -> MispObject:
    """A document's malicious values and CVEs, tagged with its names and techniques."""
    now = now or datetime.now(UTC)
    document, refs_of = enrichment.document.document, refs_in(enrichment)
    entities = [event.entity for event in enrichment.entities]
    own_uuid = document_uuid("document", Source(document.id, document.source, document.url))
    attributes = [
        misp_attribute(view_of(event, now), misp_uuid(own_uuid, event.event_id), refs_of, now)
        for event in malicious_in(enrichment)
    ]
    context = [
        ("vulnerability", entity.value)
        for entity in entities
        if (entity.type, entity.method) == ("cve", "rule") and entity.verdict != "malicious"
    ]
    if document.url:
        context.append(("link", document.url))
    attributes += [_attribute(misp_uuid(own_uuid, *fact), *fact, now) for fact in context]
    tags = [_name_tag(e.type, e.value, refs_of) for e in entities if e.type in THREAT_NAME_TYPES]
    tags += [
        _tag("misp-galaxy:mitre-attack-pattern", f"{label.name} - {label.id}")
        for label in enrichment.document.labels
        if label.scheme == "attack"
    ]
    event = empty_event(
        own_uuid,
        document.title or document.source or document.id,
        seen_at(document.published_at, now),
        now,
    )
    event |= {"Tag": marked_tags(enrichment.document.tlp, tags), "Attribute": attributes}
    return {"Event": event}


def empty_event(event_uuid: str, info: str, date: datetime, now: datetime) -> MispObject:
    return {
        "uuid": event_uuid,
        "info": info,
        "date": date.date().isoformat(),
        "timestamp": int(now.timestamp()),
        "analysis": 2,  # Completed
        "threat_level_id": 4,  # Undefined
        "distribution": 0,  # Your organisation only
        "Orgc": {"name": "Threatweave", "uuid": misp_uuid("organisation")},
        "Tag": [],
        "Attribute": [],
    }


def misp_attribute(
    view: IndicatorView, attribute_uuid: str, refs_of: RefsOf, now: datetime
) -> MispObject:
    """Only a live indicator is flagged for detection."""
    kind, value = view.indicator.type, view.indicator.value
    entry = rule_type(kind)
    misp_type = entry.misp or "text"
    if misp_type == "ip-dst" and view.roles == ["attack_source"]:
        misp_type = "ip-src"
    value = ascii_host(value) if entry.syntax == "host" else value
    return _attribute(attribute_uuid, misp_type, value, now) | {
        "category": _CATEGORY_OF.get(entry.misp or "text", "Payload delivery"),
        "to_ids": view.is_live(now) and misp_type != "text",
        "deleted": view.status == "withdrawn",
        "comment": description_of(kind, view.roles, view.indicates),
        "first_seen": timestamp(view.first_seen),
        "last_seen": timestamp(view.last_seen),
        "Tag": marked_tags(view.tlp, _indicator_tags(view, refs_of)),
    }


def marked_tags(tlp: Tlp, names: Iterable[str] = ()) -> list[MispObject]:
    """The marking comes first."""
    return [{"name": name} for name in dict.fromkeys([f"tlp:{tlp}", *names])]


def _attribute(attribute_uuid: str, misp_type: str, value: str, now: datetime) -> MispObject:
    return {
        "uuid": attribute_uuid,
        "type": misp_type,
        "category": _CATEGORY_OF.get(misp_type),
        "value": value,
        "to_ids": False,
        "timestamp": int(now.timestamp()),
    }


def _indicator_tags(view: IndicatorView, refs_of: RefsOf) -> Iterator[str]:
    if rule_type(view.indicator.type).misp in (None, "text"):
        yield _tag("threatweave:type", view.indicator.type)
    yield from (_tag("threatweave:role", role) for role in view.roles)
    yield from (_name_tag(name.type, name.value, refs_of) for name in view.indicates)


def _name_tag(kind: str, value: str, refs_of: RefsOf) -> str:
    known = sure_ref(refs_of(kind, value))
    if known and known.source == ATTACK and kind in _GALAXIES:
        return _tag(f"misp-galaxy:mitre-{_GALAXIES[kind]}", f"{known.name} - {known.id}")
    return _tag(f"threatweave:{kind.replace('_', '-')}", known.name if known else value)


def _tag(predicate: str, value: str) -> str:
    quoted = value.replace('"', "'")
    return f'{predicate}="{quoted}"'
