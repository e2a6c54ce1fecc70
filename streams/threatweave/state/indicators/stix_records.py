"""The evidence records that keep a revoked STIX id from being used again.

Ids follow from values and names, so a document's bundle cannot know that one of them was revoked.
The writer notes that for good, workers leave such objects out, and the writer gives whatever comes
back a new id. Every later release must read these records.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from threatweave.domain.statements import Statement
from threatweave.domain.tlp import DEFAULT_TLP, Tlp
from threatweave.export.stix_core import StixObject, stix_id
from threatweave.export.stix_names import relationship_identity
from threatweave.state.indicators.stamps import Stamps


class Link(Struct, array_like=True, gc=False):
    """A relationship. It holds ids alone, and so no value or name."""

    verb: str
    source: str
    target: str
    confidence: int
    description: str | None = None

    @property
    def id(self) -> str:
        """The first that it has."""
        return stix_id("relationship", **relationship_identity(self.verb, self.source, self.target))


class BundleLinks(Statement, kw_only=True, tag="links"):
    """The relationships in the bundles of one version of a document."""

    tlp: Tlp = DEFAULT_TLP
    links: list[Link] = field(default_factory=list)


class LinkHistory(Statement, kw_only=True, tag="relationship"):
    """The last that the writer has sent of a relationship that was once revoked."""

    first_id: str
    link: Link
    tlp: Tlp
    revivals: int
    """How often it has come back between these very ends."""
    is_revoked: bool

    @property
    def retained_from(self) -> None:
        return None


class IndicatorHistory(Statement, kw_only=True, tag="revoked"):
    """Of a value that was once revoked. It outlives the value's record, and does not name it."""

    stamps: Stamps
    successors: dict[str, str | None]
    """For each id that documents give it, the one that is live on the STIX topic."""

    @property
    def retained_from(self) -> None:
        return None


def links_in(objects: Iterable[StixObject]) -> Iterator[Link]:
    for item in objects:
        if item["type"] == "relationship":
            ends = item["relationship_type"], item["source_ref"], item["target_ref"]
            yield Link(*ends, item["confidence"], item.get("description"))


def id_number(object_id: str) -> int:
    """What tables and lists know a STIX id by."""
    return int(object_id[-36:].replace("-", "")[:16], 16) - 2**63
