"""The indicator event, and the rule for how long an indicator is valid.

`threat.indicators` is compacted, and each key's last record is what is known of one value now.
To keep a copy of it up to some TLP ceiling:

- Take `event.view(ceiling)`, and skip the record if that is None. A view is made from the evidence
  at or below the ceiling alone, so a restricted report neither shows in it nor hides a public
  indicator. If all of that evidence is marked higher later, the view is `withdrawn`.
- List the value while `view.is_live(now)`, and otherwise take it off. The same view may come again.
- A record with no value is a tombstone: delete what you hold under its key. It always follows a
  `withdrawn` event, which compaction may have removed.
"""

from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct, field

from threatweave.domain.entities import Indicated, Role
from threatweave.domain.events import Event, stable_id
from threatweave.domain.tlp import TLP_LEVELS, Tlp, is_within

Status = Literal["active", "expired", "withdrawn"]
Ruling = Literal["malicious", "benign"]

ONE_SOURCE = 0.9
"""The confidence that one source's word gives."""

# Addresses change hands soon; a file's hash never does.
_LIFETIME_DAYS = {"ipv4": 60, "ipv6": 60, "cidr": 60, "domain": 180, "onion": 180, "url": 180}
_OTHER_LIFETIME_DAYS = 730


def seen_at(published_at: datetime | None, received_at: datetime) -> datetime:
    """When a document vouches for its indicators: its own date, unless that is yet to come."""
    if published_at is None:
        return received_at
    return min(published_at.replace(tzinfo=published_at.tzinfo or UTC), received_at)


def lifetime(indicator_type: str) -> timedelta:
    """How long an indicator stays valid after it was last seen."""
    return timedelta(days=_LIFETIME_DAYS.get(indicator_type, _OTHER_LIFETIME_DAYS))


class Indicator(Struct, frozen=True, order=True, gc=False):
    """The type and value of an entity that was called malicious."""

    type: str
    value: str

    @property
    def key(self) -> str:
        """Its key on the topic."""
        return stable_id("indicator", self.type, self.value)


class Source(Struct, gc=False):
    """A document that calls the value malicious."""

    document_id: str
    source: str | None = None
    url: str | None = None


class Withdrawal(Struct, gc=False):
    """When a view was withdrawn, and under which marking. Later revisions repeat it."""

    at: datetime
    tlp: Tlp
    lapsed: bool = False
    """It had long expired, and its evidence has only aged out: there is nothing to revoke."""


class IndicatorView(Event, kw_only=True, tag="indicator"):
    """What the evidence up to some marking says of one value."""

    indicator: Indicator
    revision: int
    status: Status
    created: datetime
    """When this view was first published, or last came back after a withdrawal."""
    modified: datetime
    """Rises with every revision, by a millisecond at least."""
    revivals: int = 0
    """How often it has come back after a revocation. STIX needs a new id each time."""
    withdrawal: Withdrawal | None = None
    first_seen: datetime
    last_seen: datetime
    valid_until: datetime
    confidence: float
    analyst: Ruling | None = None
    roles: list[Role] = field(default_factory=list)
    indicates: list[Indicated] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    """The latest first, and at most 20."""
    source_count: int

    @property
    def revocation(self) -> Withdrawal | None:
        if self.status != "withdrawn":
            return None
        withdrawal = self.withdrawal or Withdrawal(self.modified, self.tlp)
        return None if withdrawal.lapsed else withdrawal

    def is_live(self, now: datetime) -> bool:
        """A record that waited in a backlog can be past its time and still say `active`."""
        return self.status == "active" and now < self.valid_until


class IndicatorEvent(IndicatorView, kw_only=True, tag="indicator"):
    """What all the evidence says of one value, under the strictest marking among it."""

    under: dict[Tlp, IndicatorView] = field(default_factory=dict)
    """The views of lower ceilings where they differ, each under the highest that it serves."""
    new_from: Tlp = "clear"
    """The views of lower ceilings than this are as they were in the previous event."""

    def view(self, ceiling: Tlp) -> IndicatorView | None:
        """None if nothing at or below the ceiling has ever named the value."""
        upwards = TLP_LEVELS[TLP_LEVELS.index(ceiling) :]
        found = next((self.under[level] for level in upwards if level in self.under), self)
        return found if is_within(found.tlp, ceiling) else None
