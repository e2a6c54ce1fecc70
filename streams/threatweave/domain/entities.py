"""The groups of entity types, and one occurrence of an entity in a text."""

from typing import Literal, NamedTuple

from msgspec import Struct

from threatweave.domain.rule_types import types_of

HASH_TYPES = types_of("hash")
INDICATOR_TYPES = types_of("artefact", "hash", "fingerprint", "catalogue")
WALLET_TYPES = types_of("wallet")
HANDLE_TYPES = types_of("handle")
IDENTIFIER_TYPES = types_of("contact", "wallet", "handle")
OWNED_TYPES = (*IDENTIFIER_TYPES, "onion")
"""What can be a member of a same-owner group or a cluster."""
OWNER_NAME_TYPES = ("threat_actor", "malware", "campaign")
"""The names that can say whose such a member is. A tool is anybody's."""
THREAT_NAME_TYPES = ("threat_actor", "malware", "tool", "campaign")
THREAT_TYPES = (
    *THREAT_NAME_TYPES,
    *("organization", "location", "sector"),
    *("date", "person", "software", "version", "vulnerability", "attack_method", "protocol"),
    *("network_term", "hardware"),
)
SENSITIVE_TYPES = tuple(
    f"sensitive.{name}" for name in ("organization", "metric", "progress", "name", "event", "user")
)

Method = Literal["rule", "model", "gazetteer"]
VerdictName = Literal["malicious", "benign", "unknown"]
Role = Literal["c2", "distribution", "phishing", "exfiltration", "attack_source", "mining"]


class Identifier(Struct, frozen=True, order=True):
    """An account, address or wallet that has an owner."""

    type: str
    value: str


class Finding(Struct, frozen=True):
    """One mention. `value` is in normal form; the span covers the mention as it was written."""

    type: str
    value: str
    start: int
    end: int
    method: Method = "rule"
    confidence: float = 1.0
    defanged: bool = False


class Indicated(Struct, frozen=True):
    """A name of the same document, to which an indicator belongs."""

    type: str
    value: str
    confidence: float


class Verdict(NamedTuple):
    name: VerdictName
    reason: str
    roles: tuple[Role, ...] = ()
    indicates: tuple[Indicated, ...] = ()
    """The most specific first."""


class Ref(Struct, frozen=True, order=True):
    """An entry of a knowledge base."""

    source: str
    id: str
    name: str
