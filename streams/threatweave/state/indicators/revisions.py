"""An indicator's next event, from its testimony and from what was last published.

Each TLP ceiling has its own view, with its own revisions and times. A view changes only when the
evidence up to its ceiling does, so a sink's output is the same with restricted reports as without.
"""

from datetime import timedelta

from msgspec.structs import asdict

from threatweave.domain.events import stable_id
from threatweave.domain.indicators import Indicator, IndicatorEvent, IndicatorView, Withdrawal
from threatweave.domain.tlp import TLP_LEVELS, Tlp, is_within
from threatweave.state.compacted import from_ms
from threatweave.state.indicators.indicator_store import Testimony
from threatweave.state.indicators.stamps import Stamp, Stamps, by_ceiling, digest_of
from threatweave.state.indicators.summary import summary

LAPSES_AFTER = timedelta(days=90)
"""What has long been listed as expired is not revoked when its evidence goes."""


def next_event(
    indicator: Indicator, testimony: list[Testimony], stamps: Stamps, now: int, max_bytes: int
) -> IndicatorEvent | None:
    """None if what was published is still right."""
    markings = {witness.tlp for witness, _ in testimony}
    views: dict[Tlp, IndicatorView] = {}
    view: IndicatorView | None = None
    last: Stamp | None = None
    new_from: Tlp | None = None
    for ceiling, stamp in zip(TLP_LEVELS, by_ceiling(stamps), strict=True):
        if ceiling in markings or stamp is not last:
            last, below = stamp, view
            visible = [said for said in testimony if is_within(said[0].tlp, ceiling)]
            former = (stamp.tlp, stamp.first_seen, stamp.last_seen) if stamp else None
            # Five views, each with two lists and a value.
            view = summary(indicator, visible, former, now, max_bytes // 20)
            if view:
                digest = digest_of(view)
                # An event holds the views below its own, so it is new whenever one of those is.
                if stamp is None or stamp.digest != digest:
                    new_from = new_from or ceiling
                _continue(view, stamp, now, has_changed=new_from is not None)
                view.event_id = stable_id(
                    indicator.key, str(view.revision), str(view.modified), digest
                )
            if below and below != view:
                views[TLP_LEVELS[TLP_LEVELS.index(ceiling) - 1]] = below
    return (
        IndicatorEvent(**asdict(view), under=views, new_from=new_from)
        if view and new_from
        else None
    )


def _continue(view: IndicatorView, stamp: Stamp | None, now: int, *, has_changed: bool) -> None:
    if stamp:
        is_revived = bool(stamp.revocation) and view.status != "withdrawn"
        view.revision = stamp.revision + has_changed
        view.revivals = stamp.revivals + is_revived
        view.modified = from_ms(max(now, stamp.modified + 1) if has_changed else stamp.modified)
        view.created = view.modified if is_revived else from_ms(stamp.created)
    if view.status != "withdrawn":
        return
    if stamp and stamp.revocation:
        view.withdrawal = Withdrawal(from_ms(stamp.revocation[0]), stamp.revocation[1])
    else:
        is_stale = view.modified - max(view.created, view.valid_until) > LAPSES_AFTER
        view.withdrawal = Withdrawal(view.modified, view.tlp, is_stale and not view.analyst)
