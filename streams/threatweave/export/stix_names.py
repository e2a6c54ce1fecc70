"""Names, places, sectors and techniques as STIX objects, and the relationships between them."""

from collections.abc import Sequence

from threatweave.domain.entities import Ref
from threatweave.export.listing import ATTACK, sure_ref
from threatweave.export.stix_core import Maker, StixObject, name_key, public_object, revived

NAMED_TYPES = {
    "threat_actor": "intrusion-set",
    "malware": "malware",
    "tool": "tool",
    "campaign": "campaign",
}
# STIX has no `alias-of`. Its `aliases` would make OpenCTI merge two groups for good.
_VERBS = {"delivers": "drops", "alias-of": "related-to"}


def named_object(
    maker: Maker, kind: str, value: str, refs: list[Ref], confidence: float
) -> StixObject | None:
    """What a knowledge base lists is public, whichever document names it."""
    known = sure_ref(refs)
    name = known.name if known else value
    if kind == "attack_technique":
        return attack_pattern(value, name, [])
    if kind == "cve":
        origin = [{"source_name": "cve", "external_id": value}]
        return public_object(
            "vulnerability", {"name": name_key(value)}, name=value, external_references=origin
        )
    if not (described := _described(kind, name, known)):
        return None
    stix_type, identity, properties = described
    identity["name"] = name_key(name)
    if refs:
        return public_object(stix_type, identity, name=name, **properties)
    return maker.domain_object(stix_type, identity, confidence, name=name, **properties)


def _described(
    kind: str, name: str, known: Ref | None
) -> tuple[str, StixObject, StixObject] | None:
    """The STIX type, what its id is made of beside the name, and its own properties."""
    source, known_id = (known.source, known.id) if known else (None, None)
    match kind:
        case "location" if source == "iso-3166":
            return "location", {"x_opencti_location_type": "Country"}, {"country": known_id}
        case "location":
            region = known_id if source == "stix-region" else "-".join(name_key(name).split())
            return "location", {"x_opencti_location_type": "Region"}, {"region": region}
        case "sector":
            sector = {"identity_class": "class", "sectors": known and [known_id]}
            return "identity", {"identity_class": "class"}, sector
        case "organization":
            return "identity", {"identity_class": kind}, {"identity_class": kind}
    if kind not in NAMED_TYPES:
        return None
    properties = {
        "is_family": kind == "malware" or None,
        "external_references": known and [{"source_name": source, "external_id": known_id}],
    }
    return NAMED_TYPES[kind], {}, properties


def attack_pattern(technique: str, name: str, tactics: Sequence[str]) -> StixObject:
    return public_object(
        "attack-pattern",
        {"x_mitre_id": name_key(technique)},
        name=name,
        external_references=[{"source_name": ATTACK, "external_id": technique}],
        kill_chain_phases=[{"kill_chain_name": ATTACK, "phase_name": t} for t in tactics],
    )


def relationship(
    maker: Maker, source: StixObject, relation_type: str, target: StixObject, confidence: float
) -> StixObject:
    """It quotes no sentence, which might hold a victim's password."""
    verb = _VERBS.get(relation_type, relation_type)
    if verb == "exploits" and source["type"] != "malware":
        # In STIX only malware exploits.
        verb = "targets"
    description = relation_type.replace("-", " ").capitalize() if verb != relation_type else None
    return link_object(maker, verb, source["id"], target["id"], confidence, description)


def relationship_identity(verb: str, source: str, target: str) -> StixObject:
    return {"relationship_type": verb, "source_ref": source, "target_ref": target}


def link_object(
    maker: Maker,
    verb: str,
    source: str,
    target: str,
    confidence: float,
    description: str | None,
    revivals: int = 0,
) -> StixObject:
    ends = relationship_identity(verb, source, target)
    identity = revived(ends, revivals)
    return maker.domain_object(
        "relationship", identity, confidence, description=description, **ends
    )
