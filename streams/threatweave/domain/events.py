"""The events that we publish. These types are the wire format."""

import hashlib
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from threatweave.domain.documents import Kind, Span
from threatweave.domain.entities import Identifier, Indicated, Method, Ref, Role, VerdictName
from threatweave.domain.tlp import Tlp

SCHEMA_VERSION = 1
MAX_MENTIONS = 1000

RelationType = Literal[
    "uses",
    "delivers",
    "targets",
    "exploits",
    "attributed-to",
    "originates-from",
    "variant-of",
    "alias-of",
]


def stable_id(*parts: str | None) -> str:
    """The same 32 hex digits for the same parts, on every machine and in every release."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


class Event(Struct, kw_only=True, tag_field="type"):
    schema_version: int = SCHEMA_VERSION
    event_id: str
    tlp: Tlp
    models: dict[str, str]


class DocumentRef(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: Kind
    url: str | None = None
    title: str | None = None
    published_at: datetime | None = None
    source: str | None = None


class Mention(Struct):
    start: int
    end: int
    text: str


class Entity(Struct, kw_only=True):
    type: str
    value: str
    confidence: float
    method: Method
    verdict: VerdictName
    verdict_reason: str
    mentions: list[Mention]
    mention_count: int
    context: str
    refs: list[Ref]
    roles: list[Role] = []
    indicates: list[Indicated] = []


class EntityEvent(Event, kw_only=True, tag="entity"):
    """One distinct (type, value) of one document."""

    document: DocumentRef
    entity: Entity


class Label(Struct, kw_only=True):
    scheme: str
    id: str
    name: str
    name_zh: str | None = None
    score: float
    evidence: list[Span]
    tactics: list[str] = []


class Identity(Struct):
    """Identifiers of one document that share an owner."""

    members: list[Identifier]
    score: float


class RelationEnd(Struct, frozen=True):
    """The type and value of an entity event of the same document."""

    type: str
    value: str


class Relation(Struct, kw_only=True):
    type: RelationType
    source: RelationEnd
    target: RelationEnd
    confidence: float
    evidence: list[Span]


class DocumentEvent(Event, kw_only=True, tag="document"):
    """One for each document, even with no finding. It follows the document's entity events."""

    document: DocumentRef
    entity_count: int
    labels: list[Label]
    identities: list[Identity]
    relations: list[Relation] = []
    text: str | msgspec.UnsetType = msgspec.UNSET


class Enrichment(Struct):
    """All that was found in one document."""

    entities: list[EntityEvent]
    document: DocumentEvent
    text: str
    """The text that the offsets index."""
    is_error_page: bool = False
    """If so, it must not replace the evidence of an earlier crawl."""
    unpaired: list[Identifier] = []
    owner_names: list[tuple[Identifier, Indicated]] = []
    """These two are evidence for clusters, and in no event: see `Doc`."""

    @property
    def events(self) -> list[EntityEvent | DocumentEvent]:
        return [*self.entities, self.document]

    def to_dicts(self) -> list[dict[str, object]]:
        """The events as they would be published."""
        return msgspec.json.decode(msgspec.json.encode(self.events), type=list[dict[str, object]])
