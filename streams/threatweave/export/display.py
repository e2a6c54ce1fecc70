"""The words in which results are shown to people."""

from collections.abc import Sequence

from threatweave.domain.entities import Indicated, Role
from threatweave.domain.events import Entity
from threatweave.domain.rule_types import rule_type

ROLE_NAMES: dict[Role, str] = {
    "c2": "C2",
    "distribution": "distribution point",
    "phishing": "phishing lure",
    "exfiltration": "exfiltration point",
    "attack_source": "attack source",
    "mining": "mining address",
}


def type_name(kind: str) -> str:
    return kind.replace("_", " ").replace(".", " ")


def role_phrase(kind: str, roles: Sequence[Role]) -> str:
    """Such as "C2 and exfiltration point". A file's hash has no role, and is a sample."""
    unsaid = "sample" if rule_type(kind).family == "hash" else "indicator"
    return " and ".join(ROLE_NAMES[role] for role in roles) or unsaid


def description_of(kind: str, roles: Sequence[Role], indicates: Sequence[Indicated]) -> str:
    """Such as "C2 of Glimmer RAT". It quotes no sentence, which might hold a victim's password."""
    phrase = role_phrase(kind, roles)
    if indicates:
        phrase += f" of {indicates[0].value}"
    elif not roles:
        phrase = f"malicious {phrase}"
    return phrase[0].upper() + phrase[1:]


def note_on(entity: Entity) -> str:
    """What a value is, where the document says, and why it has its verdict."""
    if entity.roles or entity.indicates:
        description = description_of(entity.type, entity.roles, entity.indicates)
        return f"{description}; {entity.verdict_reason}"
    return entity.verdict_reason
