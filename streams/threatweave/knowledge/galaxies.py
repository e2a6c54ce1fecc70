"""Reads the MISP galaxies, ATT&CK's among them, as entries with clean names."""

import re
from pathlib import Path

import msgspec

from threatweave.domain.entities import Ref
from threatweave.knowledge.catalogue import (
    TECHNIQUE_GALAXY,
    Galaxy,
    GalaxyEntry,
    Technique,
    load_catalogue,
)

ATTACK = "mitre-attack"
MISP = "misp-galaxy"
RANSOMWARE = "ransomware"

# In order of trust. Malpedia is left out: its licence is non-commercial.
_GALAXY_TYPES = {
    "mitre-intrusion-set": "threat_actor",
    "mitre-malware": "malware",
    "mitre-tool": "tool",
    "tidal-campaigns": "campaign",
    "threat-actor": "threat_actor",
    "microsoft-activity-group": "threat_actor",
    "360net": "threat_actor",
    **dict.fromkeys(("tool", "rat", "banker", "stealer", "botnet", "backdoor"), "malware"),
    **dict.fromkeys(("cryptominers", RANSOMWARE, "android"), "malware"),
    "exploit-kit": "tool",
}
GALAXIES = (TECHNIQUE_GALAXY, *_GALAXY_TYPES)
_ATTACK_CAMPAIGN = re.compile(r"C0\d{3}")
_REMARK = re.compile(r"\s*[(（].*")
_GENERIC = re.compile(
    r"(?:the )?(?:trojan|ransom(?:ware)?|malware|backdoor|virus|rat|apt|unknown|g\d{4})", re.I
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 .$@_/'&-]{0,48}|[\u3400-\u9fff]{2,8}")


class _Meta(msgspec.Struct):
    synonyms: list[str] = []
    external_id: str | list[str] = ""
    campaign_attack_id: str = ""
    mitre_platforms: tuple[str, ...] = ()
    kill_chain: list[str] = []


class _Relation(msgspec.Struct, rename={"target": "dest-uuid"}):
    target: str
    type: str


class _Value(msgspec.Struct):
    value: str
    uuid: str
    meta: _Meta = msgspec.field(default_factory=_Meta)
    related: list[_Relation] = []
    revoked: bool = False


class _Cluster(msgspec.Struct):
    version: int
    values: list[_Value]


def read_entries() -> list[GalaxyEntry]:
    catalogue = load_catalogue()
    return [entry for galaxy in _GALAXY_TYPES for entry in catalogue[galaxy].entries]


def read_galaxy(path: Path) -> Galaxy:
    """From a cluster file of misp-galaxy."""
    cluster = msgspec.json.decode(path.read_bytes(), type=_Cluster)
    current = _successors(cluster.values)
    if path.stem == TECHNIQUE_GALAXY:
        known = {
            _technique(value).id: _technique(current.get(value.uuid, value))
            for value in cluster.values
        }
        return Galaxy(cluster.version, techniques=known)
    entries = {value.uuid: _entry(path.stem, value) for value in cluster.values}
    for old, new in current.items():
        if (entry := entries[old]) and (successor := entries[new.uuid]):
            successor.names += entry.names
    kept = (entries[value.uuid] for value in cluster.values if not value.revoked)
    return Galaxy(cluster.version, [entry for entry in kept if entry])


def _successors(values: list[_Value]) -> dict[str, _Value]:
    """What each revoked value has become, through however many revocations."""
    by_uuid = {value.uuid: value for value in values}
    following = {
        value.uuid: by_uuid[relation.target]
        for value in values
        for relation in value.related
        if value.revoked and relation.type == "revoked-by" and relation.target in by_uuid
    }
    successors = {}
    for uuid, value in following.items():
        for _ in following:
            if value.uuid not in following:
                successors[uuid] = value
                break
            value = following[value.uuid]
    return successors


def _technique(value: _Value) -> Technique:
    name, _, attack_id = value.value.rpartition(" - ")
    tactics = dict.fromkeys(phase.rpartition(":")[2] for phase in value.meta.kill_chain)
    return Technique(attack_id, name, tuple(tactics))


def _entry(galaxy: str, value: _Value) -> GalaxyEntry | None:
    own_names = [value.value.strip()]
    if galaxy.startswith("mitre-"):
        name, _, attack_id = value.value.rpartition(" - ")
        own_names, ref = [name], Ref(ATTACK, attack_id, name)
    elif galaxy == "tidal-campaigns":  # The one galaxy that holds ATT&CK's campaigns.
        if not _ATTACK_CAMPAIGN.fullmatch(value.meta.campaign_attack_id):
            return None
        ref = Ref(ATTACK, value.meta.campaign_attack_id, value.value)
    else:
        ref = Ref(MISP, value.uuid, own_names[0])
        if galaxy == "360net":
            own_names = value.value.split(" - ")[::-1]
    aliases = (alias for synonym in value.meta.synonyms for alias in synonym.split(","))
    cleaned = (" ".join(_REMARK.sub("", name).split()) for name in (*own_names, *aliases))
    names = [name for name in cleaned if _NAME.fullmatch(name) and not _GENERIC.fullmatch(name)]
    systems = value.meta.mitre_platforms
    return GalaxyEntry(galaxy, _GALAXY_TYPES[galaxy], ref, names, systems) if names else None
