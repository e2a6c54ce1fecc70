"""An indicator's next event, from its testimony and from what was last published.

Each TLP ceiling has its own view, with its own revisions and times. A view changes only when the
evidence up to its ceiling does, so a sink's output is the same with restricted reports as without.
"""

import hashlib

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from threatweave.domain.events import stable_id
from threatweave.domain.indicators import Indicator, IndicatorEvent, IndicatorView, Status
from threatweave.domain.tlp import TLP_LEVELS, Tlp, is_within
from threatweave.state.indicators.indicator_store import Testimony
from threatweave.state.indicators.report_evidence import from_ms, to_ms
from threatweave.state.indicators.summary import summary


class Stamp(Struct, array_like=True, gc=False):
    """What we keep of a published view. Times are in milliseconds."""

    tlp: Tlp
    status: Status
    revision: int
    revivals: int
    created: int
    modified: int
    first_seen: int
    last_seen: int
    digest: str


Stamps = dict[Tlp, Stamp]
"""Each under the highest ceiling that it serves, as in an event. Its own is under `red`."""


def next_event(
    indicator: Indicator, testimony: list[Testimony], stamps: Stamps, now: int, max_bytes: int
) -> IndicatorEvent | None:
    """None if what was published is still right."""
    markings = {witness.tlp for witness, _ in testimony}
    views: dict[Tlp, IndicatorView] = {}
    view: IndicatorView | None = None
    last: Stamp | None = None
    has_changed = False
    for ceiling, stamp in zip(TLP_LEVELS, _by_ceiling(stamps), strict=True):
        if ceiling in markings or stamp is not last:
            last, below = stamp, view
            visible = [said for said in testimony if is_within(said[0].tlp, ceiling)]
            former = (stamp.tlp, stamp.first_seen, stamp.last_seen) if stamp else None
            # Five views, each with two lists and a value.
            view = summary(indicator, visible, former, now, max_bytes // 20)
            if view:
                digest = _digest(view)
                # An event holds the views below its own, so it is new whenever one of those is.
                has_changed |= stamp is None or stamp.digest != digest
                _continue(view, stamp, now, has_changed)
                view.event_id = stable_id(
                    indicator.key, str(view.revision), str(view.modified), digest
                )
            if below and below != view:
                views[TLP_LEVELS[TLP_LEVELS.index(ceiling) - 1]] = below
    return IndicatorEvent(**asdict(view), under=views) if view and has_changed else None


def stamps_after(event: IndicatorEvent, earlier: Stamps) -> Stamps:
    """What to keep of an event that follows these stamps on the topic."""
    stamps = {ceiling: _stamp(view) for ceiling, view in event.under.items()}
    stamps["red"] = _stamp(event)
    if not earlier or earlier["red"].revision < event.revision or earlier == stamps:
        return stamps
    # Two writers crossed, so consumers that go by revision disagree with those that go by order.
    # A digest that nothing matches makes us publish once more, above both.
    both = zip(TLP_LEVELS, _by_ceiling(earlier), _by_ceiling(stamps), strict=True)
    return {
        ceiling: old if old == new and old else _above(*known)
        for ceiling, old, new in both
        if (known := [stamp for stamp in (old, new) if stamp])
    }


def _above(*stamps: Stamp) -> Stamp:
    latest = max(stamps, key=lambda stamp: (stamp.revision, stamp.revivals))
    return replace(latest, modified=max(stamp.modified for stamp in stamps), digest="")


def _by_ceiling(stamps: Stamps) -> list[Stamp | None]:
    """For each of the levels, what `IndicatorEvent.view` would choose."""
    chosen: list[Stamp | None] = []
    stamp = None
    for ceiling in reversed(TLP_LEVELS):
        stamp = stamps.get(ceiling, stamp)
        chosen.append(stamp if stamp and is_within(stamp.tlp, ceiling) else None)
    return chosen[::-1]


def _continue(view: IndicatorView, stamp: Stamp | None, now: int, has_changed: bool) -> None:
    if stamp is None:
        return
    is_revived = stamp.status == "withdrawn" != view.status
    view.revision = stamp.revision + has_changed
    view.revivals = stamp.revivals + is_revived
    view.modified = from_ms(max(now, stamp.modified + 1) if has_changed else stamp.modified)
    view.created = view.modified if is_revived else from_ms(stamp.created)


def _stamp(view: IndicatorView) -> Stamp:
    times = map(to_ms, (view.created, view.modified, view.first_seen, view.last_seen))
    created, modified, first_seen, last_seen = times
    counts = view.revision, view.revivals
    return Stamp(
        view.tlp, view.status, *counts, created, modified, first_seen, last_seen, _digest(view)
    )


def _digest(view: IndicatorView) -> str:
    """Differs when consumers need a new revision."""
    times = view.first_seen, view.last_seen, view.valid_until
    said = view.confidence, view.analyst, view.roles, view.indicates, view.sources
    content = msgspec.json.encode((view.tlp, view.status, times, said, view.source_count))
    return hashlib.blake2b(content, digest_size=6).hexdigest()
