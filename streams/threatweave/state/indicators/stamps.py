"""What the writer keeps of an indicator's last event, to know what the next one must say."""

import hashlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threatweave.domain.indicators import IndicatorEvent, IndicatorView, Status
from threatweave.domain.tlp import TLP_LEVELS, Tlp, is_within
from threatweave.state.compacted import to_ms


class Stamp(Struct, array_like=True, gc=False):
    """Of one view. Times are in milliseconds."""

    tlp: Tlp
    status: Status
    revision: int
    revivals: int
    created: int
    modified: int
    first_seen: int
    last_seen: int
    digest: str
    revocation: tuple[int, Tlp] | None = None


Stamps = dict[Tlp, Stamp]
"""Each under the highest ceiling that it serves, as in an event. Its own is under `red`."""


def stamps_after(event: IndicatorEvent, earlier: Stamps) -> Stamps:
    """What to keep of an event that follows these stamps on the topic."""
    stamps = {ceiling: _stamp(view) for ceiling, view in event.under.items()}
    stamps["red"] = _stamp(event)
    if not earlier or earlier["red"].revision < event.revision or earlier == stamps:
        return stamps
    # Two writers crossed, so consumers that go by revision disagree with those that go by order.
    # A digest that nothing matches makes us publish once more, above both.
    both = zip(TLP_LEVELS, by_ceiling(earlier), by_ceiling(stamps), strict=True)
    return {
        ceiling: old if old == new and old else _above(*known)
        for ceiling, old, new in both
        if (known := [stamp for stamp in (old, new) if stamp])
    }


def _above(*stamps: Stamp) -> Stamp:
    # A revocation that either writer has sent stands.
    latest = max(stamps, key=lambda stamp: (stamp.revivals, bool(stamp.revocation), stamp.revision))
    return replace(
        latest,
        revision=max(stamp.revision for stamp in stamps),
        modified=max(stamp.modified for stamp in stamps),
        digest="",
    )


def by_ceiling(stamps: Stamps) -> list[Stamp | None]:
    """For each of the levels, what `IndicatorEvent.view` would choose."""
    chosen: list[Stamp | None] = []
    stamp = None
    for ceiling in reversed(TLP_LEVELS):
        stamp = stamps.get(ceiling, stamp)
        chosen.append(stamp if stamp and is_within(stamp.tlp, ceiling) else None)
    return chosen[::-1]


def stamp_at(ceiling: Tlp, stamps: Stamps) -> Stamp | None:
    return by_ceiling(stamps)[TLP_LEVELS.index(ceiling)]


def _stamp(view: IndicatorView) -> Stamp:
    times = map(to_ms, (view.created, view.modified, view.first_seen, view.last_seen))
    created, modified, first_seen, last_seen = times
    revocation = view.revocation
    return Stamp(
        view.tlp,
        view.status,
        view.revision,
        view.revivals,
        created,
        modified,
        first_seen,
        last_seen,
        digest_of(view),
        (to_ms(revocation.at), revocation.tlp) if revocation else None,
    )


def digest_of(view: IndicatorView) -> str:
    """Differs when consumers need a new revision."""
    times = view.first_seen, view.last_seen, view.valid_until
    said = view.confidence, view.analyst, view.roles, view.indicates, view.sources
    content = msgspec.json.encode((view.tlp, view.status, times, said, view.source_count))
    return hashlib.blake2b(content, digest_size=6).hexdigest()
