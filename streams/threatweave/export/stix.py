"""Documents and clusters as STIX 2.1 bundles.

A bundle says what a document holds. It has no relationship objects: two names in one report need
have nothing to do with each other.
"""

from collections.abc import Iterator
from datetime import UTC, datetime

from threatweave.domain.clusters import ClusterEvent, name_of
from threatweave.domain.entities import Identifier
from threatweave.domain.events import DocumentEvent, Enrichment, Entity, Identity, stable_id
from threatweave.export.stix_core import (
    UNKNOWN_TIME,
    Maker,
    StixObject,
    bundles,
    name_key,
    stix_id,
)
from threatweave.export.stix_observables import Observation, account, as_uri, observations
from threatweave.export.values import in_utc, timestamp

_ATTACK = "mitre-attack"
_NAMED_TYPES = {
    "threat_actor": "intrusion-set",
    "malware": "malware",
    "tool": "tool",
    "campaign": "campaign",
}
_GROUPING_CONTEXT = "unspecified"


def stix_bundles(
    enrichment: Enrichment, max_bytes: int | None = None, *, now: datetime | None = None
) -> list[StixObject]:
    """One bundle, or several if its compact JSON would pass `max_bytes`. No id depends on `now`."""
    event = enrichment.document
    now = in_utc(now or datetime.now(UTC))
    seen = min(in_utc(event.document.published_at or now), now)
    maker = Maker(event.tlp, timestamp(seen))
    units = _distinct(_units(enrichment, maker, seen))

    def report(suffix: str, held: list[str]) -> StixObject:
        return _report(event, maker, suffix, held)

    return bundles(event.event_id, maker, report, units, max_bytes)


def cluster_bundles(
    event: ClusterEvent, max_bytes: int | None = None, *, now: datetime | None = None
) -> list[StixObject]:
    """A cluster as a grouping that keeps its id as it changes, and is revoked when it ends."""
    maker = Maker(event.tlp, timestamp(now or datetime.now(UTC)))
    description = f"Identifiers that appear to share an owner. Revision {event.revision}."
    if event.merged_into:
        description += f" Merged into {_grouping_id(f'Identity cluster {event.merged_into}')}."

    def grouping(suffix: str, held: list[str]) -> StixObject:
        name = f"Identity cluster {event.key}{suffix}"
        ended = {} if event.members else {"revoked": True}
        return _grouping(maker, name, held, description) | ended

    units = _distinct([_member(member, maker)] for member in event.members)
    return bundles(event.event_id, maker, grouping, units, max_bytes)


def _units(enrichment: Enrichment, maker: Maker, seen: datetime) -> Iterator[list[StixObject]]:
    for label in enrichment.document.labels:
        if label.scheme == "attack":
            yield [_attack_pattern(maker, label.id, label.name, label.tactics)]
    # Malicious values go first, so that an unknown spelling of one cannot displace its unit.
    entities = (event.entity for event in enrichment.entities if _has_objects(event.entity))
    for entity in sorted(entities, key=lambda entity: entity.verdict != "malicious"):
        if concept := _concept(entity, maker):
            yield [concept]
        elif entity.verdict != "benign":
            for observation in observations(entity.type, entity.value):
                yield list(_evidence(entity, observation, maker, seen))
    for identity in enrichment.document.identities:
        members = [_member(member, maker) for member in identity.members]
        yield from ([member] for member in members)
        yield [_owner(identity, maker, [member["id"] for member in members])]


def _has_objects(entity: Entity) -> bool:
    """A user's own model may call any words a `url` or a `cve`: only rules check a value's form."""
    return entity.method == "rule" or entity.type in _NAMED_TYPES


def _distinct(units: Iterator[list[StixObject]]) -> Iterator[list[StixObject]]:
    """Aliases of one name, and spellings of one value, give the same object."""
    known: set[str] = set()
    for unit in units:
        if fresh := [item for item in unit if item["id"] not in known]:
            known.update(item["id"] for item in fresh)
            yield fresh


def _report(event: DocumentEvent, maker: Maker, suffix: str, held: list[str]) -> StixObject:
    document = event.document
    published = timestamp(document.published_at) if document.published_at else UNKNOWN_TIME
    name = (document.title or "").strip()
    if not (name and document.published_at):
        # OpenCTI merges reports of one name and date, such as all undated pages called "Home".
        name = f"{name or document.id} [{event.event_id[:12]}]"
    name += suffix
    origin = {"source_name": "threatweave", "description": f"Document {document.id}"}
    if uri := as_uri(document.url or ""):
        origin["url"] = uri
    else:
        origin["external_id"] = event.event_id
    return maker.domain_object(
        "report",
        {"name": name_key(name), "published": published},
        name=name,
        description=document.source and f"Source: {document.source}",
        published=published,
        report_types=["threat-report" if document.kind == "report" else "observed-data"],
        labels=list(dict.fromkeys(label.id for label in event.labels if label.scheme != "attack")),
        external_references=[origin],
        object_refs=held,
    )


def _evidence(
    entity: Entity, observation: Observation, maker: Maker, seen: datetime
) -> Iterator[StixObject]:
    """Splunk treats all observed-data as a threat, so only a malicious value gets it."""
    if observable := observation.observable(maker):
        yield observable
    if entity.verdict != "malicious":
        return
    pattern = observation.pattern
    yield maker.domain_object(
        "indicator",
        {"pattern": pattern},
        name=entity.value,
        description=entity.verdict_reason,
        indicator_types=["malicious-activity"],
        pattern=pattern,
        pattern_type="stix",
        valid_from=maker.time,
        valid_until=timestamp(seen + observation.lifetime),
    )
    if observable:
        yield maker.domain_object(
            "observed-data",
            {"objects": [observable["id"]]},
            first_observed=maker.time,
            last_observed=maker.time,
            number_observed=1,
            object_refs=[observable["id"]],
        )


def _concept(entity: Entity, maker: Maker) -> StixObject | None:
    # An alias that two entries share names neither of them for certain.
    refs = [ref for ref in entity.refs if ref.source == _ATTACK] or entity.refs
    known = refs[0] if len({name_key(ref.name) for ref in refs}) == 1 else None
    name = known.name if known else entity.value
    if entity.type == "attack_technique":
        return _attack_pattern(maker, entity.value, name, [])
    if entity.type == "cve":
        return maker.domain_object(
            "vulnerability",
            {"name": name_key(entity.value)},
            name=entity.value,
            external_references=[{"source_name": "cve", "external_id": entity.value}],
        )
    if kind := _NAMED_TYPES.get(entity.type):
        return maker.domain_object(
            kind,
            {"name": name_key(name)},
            name=name,
            is_family=True if kind == "malware" else None,
            external_references=known and [{"source_name": known.source, "external_id": known.id}],
        )
    return None


def _attack_pattern(maker: Maker, technique: str, name: str, tactics: list[str]) -> StixObject:
    return maker.domain_object(
        "attack-pattern",
        {"x_mitre_id": name_key(technique)},
        name=name,
        external_references=[{"source_name": _ATTACK, "external_id": technique}],
        kill_chain_phases=[{"kill_chain_name": _ATTACK, "phase_name": t} for t in tactics],
    )


def _member(member: Identifier, maker: Maker) -> StixObject:
    """A type that STIX has no observable for, such as a user's own, counts as an account."""
    candidates = [*observations(member.type, member.value), account(member.type, member.value)]
    return next(found for candidate in candidates if (found := candidate.observable(maker)))


def _owner(identity: Identity, maker: Maker, held: list[str]) -> StixObject:
    digest = stable_id(*sorted(map(name_of, identity.members)))[:16]
    description = "Identifiers that appear to share an owner, going by one document."
    grouping = _grouping(maker, f"Same owner {digest}", list(dict.fromkeys(held)), description)
    return grouping | {"confidence": round(identity.score * 100)}


def _grouping(maker: Maker, name: str, held: list[str], description: str) -> StixObject:
    return maker.domain_object(
        "grouping",
        _grouping_identity(name),
        created=UNKNOWN_TIME,
        name=name,
        description=description,
        context=_GROUPING_CONTEXT,
        object_refs=held,
    )


def _grouping_identity(name: str) -> StixObject:
    """OpenCTI puts `created` into the id, so it has to be the same in every revision."""
    return {"name": name_key(name), "context": _GROUPING_CONTEXT, "created": UNKNOWN_TIME}


def _grouping_id(name: str) -> str:
    return stix_id("grouping", **_grouping_identity(name))
