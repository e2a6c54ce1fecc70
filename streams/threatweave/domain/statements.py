"""What the records of both evidence topics share. Every later release must read them."""

from typing import Annotated

from msgspec import Meta, Struct

EVIDENCE_VERSION = 2


class Arrival(Struct, frozen=True, array_like=True, gc=False):
    """Where and when a document's message stood in its raw topic."""

    topic: str
    partition: Annotated[int, Meta(ge=0)]
    offset: Annotated[int, Meta(ge=0)]
    timestamp: int | None
    """Milliseconds since 1970."""
    is_broker_time: bool = False
    """Otherwise the timestamp is whatever the producer's clock said."""


class Statement(Struct, kw_only=True, tag_field="type"):
    """One version of what a document or an analyst says. The subject is the same in all versions.

    Each version has a key of its own, so neither a late duplicate nor the tombstone of an old one
    can overwrite a newer one, whatever order they reach the topic in.
    """

    schema_version: int = EVIDENCE_VERSION
    subject: Annotated[str, Meta(pattern=r"\A[a-z]+/[0-9a-f]{32}\Z")]
    observed_at: Annotated[int, Meta(ge=0, lt=2**53)]
    """Milliseconds since 1970."""
    arrival: Arrival | None = None
    part: Annotated[int, Meta(ge=0)] = 0
    parts: Annotated[int, Meta(ge=1)] = 1
    """A version that is too large for one message counts once all of its parts are there."""

    @property
    def key(self) -> str:
        place = f"/{self.arrival.partition}.{self.arrival.offset}" if self.arrival else ""
        part = f"/{self.part}.{self.parts}" if self.parts > 1 else ""
        return f"{self.subject}/{self.observed_at}{place}{part}"

    @property
    def retained_from(self) -> int | None:
        """When its days of retention start to count. None if it stands until it is withdrawn."""
        return self.observed_at


class Forget(Statement, kw_only=True, tag="forget"):
    """An identifier that must stay out of all that is published, known only by its keyed hash."""

    salt: str
    key_check: str
    """Shows whether the reader has the secret that the digest was made with."""
    digest: str
    spelling: str = ""
    """A digest of the value alone, to find it in URLs, document ids and notes."""
    applied: bool = False
    """Set by the topic's writer once its store and both of its topics are clean."""

    @property
    def retained_from(self) -> None:
        return None
