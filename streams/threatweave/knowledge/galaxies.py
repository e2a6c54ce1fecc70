"""Reads the MISP galaxies, ATT&CK's among them, as entries with clean names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from threatweave.domain.entities import Ref
from threatweave.knowledge.cache import package_folder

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
_ATTACK_CAMPAIGN = re.compile(r"C0\d{3}")
_REMARK = re.compile(r"\s*[(（].*")
_GENERIC = re.compile(
    r"(?:the )?(?:trojan|ransom(?:ware)?|malware|backdoor|virus|rat|apt|unknown|g\d{4})", re.I
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 .$@_/'&-]{0,48}|[\u3400-\u9fff]{2,8}")


@dataclass(eq=False)
class GalaxyEntry:
    galaxy: str
    type: str
    ref: Ref
    names: list[str]
    """The entry's own name, then its aliases."""


class _Meta(msgspec.Struct):
    synonyms: list[str] = []
    external_id: str | list[str] = ""
    campaign_attack_id: str = ""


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
    values: list[_Value]


def read_entries() -> list[GalaxyEntry]:
    return [entry for galaxy in _GALAXY_TYPES for entry in _read_galaxy(galaxy)]


def _read_galaxy(galaxy: str) -> Iterator[GalaxyEntry]:
    path = package_folder("pymispgalaxies") / f"data/misp-galaxy/clusters/{galaxy}.json"
    values = msgspec.json.decode(path.read_bytes(), type=_Cluster).values
    entries = {value.uuid: _entry(galaxy, value) for value in values}
    for value in values:
        entry = entries[value.uuid]
        for relation in value.related if value.revoked else ():
            successor = entries.get(relation.target)
            if entry and successor and relation.type == "revoked-by":
                successor.names += entry.names
    yield from (entry for value in values if not value.revoked and (entry := entries[value.uuid]))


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
    return GalaxyEntry(galaxy, _GALAXY_TYPES[galaxy], ref, names) if names else None
