"""The cluster event, and the evidence records that clusters are computed from.

These types are the wire format of two compacted topics, so every later release must read them.
"""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from threatweave.domain.entities import Identifier
from threatweave.domain.events import Event
from threatweave.domain.statements import Forget, Statement
from threatweave.domain.tlp import DEFAULT_TLP, Tlp

MAX_NAME_LENGTH = 1000

Action = Literal["created", "updated", "merged", "split", "removed"]
LinkKind = Literal["must_link", "cannot_link"]
Name = Annotated[str, Meta(pattern=r"\A[^:\x00]+:[^\x00]+\Z", max_length=MAX_NAME_LENGTH)]
"""An identifier as one string: `type:value`."""


def name_of(identifier: Identifier) -> str:
    return f"{identifier.type}:{identifier.value}"


def identifier_of(name: str) -> Identifier:
    return Identifier(*name.split(":", 1))


class Support(Struct, gc=False):
    """A document that groups two or more of a cluster's members, or is about one of them alone."""

    document_id: str
    score: float


class Lead(Struct, kw_only=True):
    """Whose a cluster may be: a `handle`, a `name`, a `threat_actor`, `malware` or a `campaign`."""

    type: str
    value: str
    confidence: float
    evidence: list[Support]
    evidence_count: int


class ClusterEvent(Event, kw_only=True, tag="cluster"):
    """A snapshot of one cluster. With no members, it says that the id is no longer in use.

    Members that would not fit one message continue in further parts of the same revision.
    """

    cluster_id: str
    revision: int
    action: Action
    members: list[Identifier]
    member_count: int
    evidence: list[Support]
    evidence_count: int
    analyst_links: int = 0
    leads: list[Lead] = field(default_factory=list)
    since: int
    """The evidence topic's offset when the id was made. In a merge the lowest wins."""
    merged_from: list[str] = field(default_factory=list)
    merged_into: str | None = None
    split_from: str | None = None
    known_by: list[Identifier] | UnsetType = UNSET
    """If the id once had a lower marking: some members that it had then, and has had ever since."""
    part: int = 0
    parts: int = 1

    @property
    def key(self) -> str:
        return f"{self.cluster_id}/{self.part}" if self.part else self.cluster_id


class Clue(Struct, frozen=True, array_like=True, gc=False):
    """What one page says of a member's owner: the makings of a `Lead`."""

    member: Name
    type: str
    value: str
    confidence: Annotated[float, Meta(ge=0, le=1)]


class Group(Struct, omit_defaults=True):
    """Identifiers with one owner. A single one links nothing, but its page is evidence of it."""

    members: list[Name]
    score: Annotated[float, Meta(ge=0, le=1)]
    wording: str
    """A digest of the words around the members. Copies of a page have the same one."""
    clues: list[Clue] = []


class PageEvidence(Statement, kw_only=True, tag="page"):
    """What one crawl of a document says. With no groups, it withdraws what earlier ones said."""

    document_id: str = ""
    url: str | None = None
    tlp: Tlp = DEFAULT_TLP
    models: dict[str, str] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    former_subject: str | UnsetType = UNSET
    """Where release 0.2 stored this page's evidence, if that was under another subject."""


class AnalystLink(Statement, kw_only=True, tag="link"):
    """An analyst's word on two identifiers. With no pair, it withdraws the earlier word."""

    pair: tuple[Name, Name] | None = None
    relation: LinkKind = "must_link"
    tlp: Tlp = DEFAULT_TLP
    note: str = ""

    @property
    def retained_from(self) -> int | None:
        return None if self.pair else self.observed_at


ClusterEvidence = PageEvidence | AnalystLink | Forget
