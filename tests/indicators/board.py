"""The indicator writer on two topics in memory, with a clock that stands still."""

from tests.identity.world import TICKS, Writing
from threatweave.domain.events import stable_id
from threatweave.domain.indicators import Source
from threatweave.state.compacted import DAY_MS, now_ms
from threatweave.state.indicators.indicator_replica import IndicatorReplica
from threatweave.state.indicators.report_evidence import (
    Accusation,
    AnalystVerdict,
    ReportEvidence,
    indicator_of,
)

START = now_ms()


def full(name):
    return name if ":" in name else f"domain:{name}.example"


def report(document_id, names="", *, days_ago=0, roles=(), indicates=(), source=None, **fields):
    """`names` is `a b ipv4:192.0.2.1`: two domains and an address."""
    threats = [("malware", name, 0.9) for name in indicates]
    seen_at = START - days_ago * DAY_MS
    return ReportEvidence(
        **{"observed_at": next(TICKS)} | fields,
        subject="report/" + stable_id(document_id),
        seen_at=seen_at,
        valid_until=seen_at + 180 * DAY_MS,
        source=Source(document_id, source),
        accusations=[Accusation(full(name), 1, list(roles), threats) for name in names.split()],
    )


def verdict(name, ruling, **fields):
    """With no ruling, its withdrawal."""
    said = {"name": full(name), "ruling": ruling} if ruling else {}
    subject = f"verdict/{indicator_of(full(name)).key}"
    return AnalystVerdict(subject=subject, observed_at=next(TICKS), **said, **fields)


class Board(Writing):
    kind = IndicatorReplica

    def now(self):
        return START + round(self.days_passed * DAY_MS)

    @property
    def records(self):
        """Each key's last event, by value."""
        keys = {entry.key.decode() for entry in self.topics.events.compacted()}
        return {e.indicator.value: e for e in self.events() if e.indicator.key in keys}
