"""Documents and clusters as STIX 2.1 bundles."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from statistics import fmean

from threatweave.domain.clusters import ClusterEvent, name_of
from threatweave.domain.entities import Identifier
from threatweave.domain.events import (
    DocumentEvent,
    Enrichment,
    Entity,
    EntityEvent,
    Identity,
    stable_id,
)
from threatweave.domain.indicators import seen_at
from threatweave.domain.tlp import Tlp
from threatweave.export.listing import RefsOf, refs_in, view_of
from threatweave.export.stix_core import (
    UNKNOWN_TIME,
    Maker,
    StixObject,
    bundles,
    name_key,
    stix_id,
    version_time,
)
from threatweave.export.stix_indicators import indications, indicator_object
from threatweave.export.stix_names import NAMED_TYPES, attack_pattern, named_object, relationship
from threatweave.export.stix_observables import account, as_uri, observations
from threatweave.export.values import timestamp

_GROUPING_CONTEXT = "unspecified"

Unit = list[StixObject]
"""Objects that belong in one bundle, such as a relationship and its ends."""


def stix_bundles(
    enrichment: Enrichment,
    max_bytes: int | None = None,
    *,
    now: datetime | None = None,
    received: datetime | None = None,
) -> Iterator[StixObject]:
    """One bundle, or several if its compact JSON would pass `max_bytes`. No id depends on `now`.

    What other documents may also give is versioned by this one's date, plus a tenth of the time
    since then. So the later report wins in whatever order they are read, and of two with one date,
    such as a report and its correction, the one that is read last. An undated one counts from when
    it was `received`. The report itself is versioned by `now`.
    """
    event = enrichment.document
    now = now or datetime.now(UTC)
    received = received or now
    seen = max(seen_at(event.document.published_at, received), datetime.fromtimestamp(0, UTC))
    latest = Maker(event.tlp, version_time(now))
    maker = Maker(event.tlp, version_time(seen + (now - seen) / 10))
    scores = [found.entity.confidence for found in enrichment.entities]
    confidence = fmean([*scores, *(label.score for label in event.labels)] or [1])

    def report(suffix: str, held: list[str]) -> StixObject:
        return _report(event, latest, confidence, suffix, held)

    units = _distinct(_units(enrichment, maker, received, now))
    return bundles(event.event_id, maker, report, units, max_bytes)


def cluster_bundles(
    event: ClusterEvent, max_bytes: int | None = None, *, now: datetime | None = None
) -> Iterator[StixObject]:
    """A cluster as a grouping that keeps its id as it changes, and is revoked when it ends."""
    maker = Maker(event.tlp, version_time(now or datetime.now(UTC)))
    # With no document behind it, a cluster rests on analysts' links.
    confidence = fmean([support.score for support in event.evidence] or [1])
    description = f"Identifiers that appear to share an owner. Revision {event.revision}."
    if event.merged_into:
        description += f" Merged into {_grouping_id(f'Identity cluster {event.merged_into}')}."

    def grouping(suffix: str, held: list[str]) -> StixObject:
        name = f"Identity cluster {event.key}{suffix}"
        ended = {} if event.members else {"revoked": True}
        return _grouping(maker, name, held, description, confidence) | ended

    units = _distinct([_member(member, maker)] for member in event.members)
    return bundles(event.event_id, maker, grouping, units, max_bytes)


def revoked_owner_bundle(members: Iterable[str], tlp: Tlp) -> StixObject:
    """Revokes the grouping that documents gave for these `type:value`s, without naming any."""
    maker, name = Maker(tlp, version_time(datetime.now(UTC))), _owner_name(members)

    def grouping(_suffix: str, held: list[str]) -> StixObject:
        return _grouping(maker, name, held, "One member was forgotten.", 0) | {"revoked": True}

    return next(bundles(stable_id("revoked", name), maker, grouping, (), None))


def _units(
    enrichment: Enrichment, maker: Maker, received: datetime, now: datetime
) -> Iterator[Unit]:
    document, refs_of = enrichment.document, refs_in(enrichment)
    for label in document.labels:
        if label.scheme == "attack":
            yield [attack_pattern(label.id, label.name, label.tactics)]
    events = [event for event in enrichment.entities if _has_objects(event.entity)]
    for event in events:
        if named := _named(event.entity, maker):
            yield [named]
    yield from _relationships(enrichment, maker)
    # Malicious values go first, so that an unknown spelling of one cannot displace its unit.
    for event in sorted(events, key=lambda event: event.entity.verdict != "malicious"):
        if event.entity.verdict != "benign":
            yield from _evidence(event, maker, refs_of, received, now)
    for identity in document.identities:
        members = [_member(member, maker) for member in identity.members]
        yield from ([member] for member in members)
        yield [_owner(identity, maker, [member["id"] for member in members])]


def _has_objects(entity: Entity) -> bool:
    """A user's own model may call any words a `url` or a `cve`: only rules check a value's form.

    Places, sectors and organisations appear only as the ends of relationships.
    """
    return entity.method == "rule" or entity.type in NAMED_TYPES


def _named(entity: Entity, maker: Maker) -> StixObject | None:
    return named_object(maker, entity.type, entity.value, entity.refs, entity.confidence)


def _relationships(enrichment: Enrichment, maker: Maker) -> Iterator[Unit]:
    relations = enrichment.document.relations
    entities = {(e.entity.type, e.entity.value): e.entity for e in enrichment.entities if relations}
    for relation in sorted(relations, key=lambda relation: -relation.confidence):
        ends = (relation.source, relation.target)
        source, target = (_named(entities[end.type, end.value], maker) for end in ends)
        if source and target and source["id"] != target["id"]:
            link = relationship(maker, source, relation.type, target, relation.confidence)
            yield [source, target, link]


def _distinct(units: Iterator[Unit]) -> Iterator[Unit]:
    """Aliases of one name, and spellings of one value, give the same id: the first one holds.

    Only a name comes again, beside each relationship to it, in case the bundle is split.
    """
    known: set[str] = set()
    names: dict[str, StixObject] = {}
    for unit in units:
        fresh = [item for item in unit if item["id"] not in known]
        known.update(item["id"] for item in fresh)
        names |= {item["id"]: item for item in fresh if _is_name(item)}
        ends = (item.get(end) for item in fresh for end in ("source_ref", "target_ref"))
        unit = [*(names[end] for end in ends if end in names), *fresh]
        if unit:
            yield list({item["id"]: item for item in unit}.values())


def _is_name(item: StixObject) -> bool:
    return {"name", "modified"} <= item.keys() and item["type"] != "indicator"


def _report(
    event: DocumentEvent, maker: Maker, confidence: float, suffix: str, held: list[str]
) -> StixObject:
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
        confidence,
        name=name,
        description=document.source and f"Source: {document.source}",
        published=published,
        report_types=["threat-report" if document.kind == "report" else "observed-data"],
        labels=list(dict.fromkeys(label.id for label in event.labels if label.scheme != "attack")),
        external_references=[origin],
        object_refs=held,
    )


def _evidence(
    event: EntityEvent, maker: Maker, refs_of: RefsOf, received: datetime, now: datetime
) -> Iterator[Unit]:
    """Splunk treats all observed-data as a threat, so only a live malicious value gets it."""
    for observation in observations(event.entity.type, event.entity.value):
        observable = observation.observable(maker)
        unit = [observable] if observable else []
        if event.entity.verdict == "malicious":
            view = view_of(event, received)
            indicator = indicator_object(view, observation, maker)
            unit += [indicator, *indications(view, indicator, maker, refs_of)]
            if observable and view.is_live(now):
                unit.append(_observed(observable, maker, view.last_seen, view.confidence))
        yield unit


def _observed(
    observable: StixObject, maker: Maker, seen: datetime, confidence: float
) -> StixObject:
    return maker.domain_object(
        "observed-data",
        {"objects": [observable["id"]]},
        confidence,
        first_observed=timestamp(seen),
        last_observed=timestamp(seen),
        number_observed=1,
        object_refs=[observable["id"]],
    )


def _member(member: Identifier, maker: Maker) -> StixObject:
    """A type that STIX has no observable for, such as a user's own, counts as an account."""
    candidates = [*observations(member.type, member.value), account(member.type, member.value)]
    return next(found for candidate in candidates if (found := candidate.observable(maker)))


def _owner(identity: Identity, maker: Maker, held: list[str]) -> StixObject:
    description = "Identifiers that appear to share an owner, going by one document."
    members = list(dict.fromkeys(held))
    return _grouping(
        maker, _owner_name(map(name_of, identity.members)), members, description, identity.score
    )


def _owner_name(members: Iterable[str]) -> str:
    return f"Same owner {stable_id(*sorted(members))[:16]}"


def _grouping(
    maker: Maker, name: str, held: list[str], description: str, confidence: float
) -> StixObject:
    return maker.domain_object(
        "grouping",
        _grouping_identity(name),
        confidence,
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
