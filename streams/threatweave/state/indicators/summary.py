"""What some testimony amounts to: an indicator's status, dates, confidence, roles and names."""

from math import prod

from threatweave.domain.entities import Indicated
from threatweave.domain.indicators import (
    ONE_SOURCE,
    Indicator,
    IndicatorView,
    Source,
    Status,
    lifetime,
)
from threatweave.domain.tlp import Tlp, strictest
from threatweave.state.compacted import fitting, from_ms
from threatweave.state.indicators.indicator_store import Testimony

RULES_VERSION = "1"
MAX_LISTED = 20
MOST_BY_SOURCES = 0.99
"""Confidence. Only an analyst gives 1."""


def summary(
    indicator: Indicator,
    testimony: list[Testimony],
    former: tuple[Tlp, int, int] | None,
    now: int,
    max_list_bytes: int,
) -> IndicatorView | None:
    """A view without its history, or None if there is nothing to say or to withdraw.

    The testimony comes latest first. `former` is the marking and the first and last time seen that
    were last published: a withdrawal repeats them when no evidence is left.
    """
    levels = {witness.tlp for witness, _ in testimony}
    ruling = next((witness.ruling for witness, _ in testimony if witness.ruling), None)
    times = [witness.seen_at for witness, _ in testimony if witness.ruling != "benign"]
    if times:
        first_seen, last_seen = times[-1], times[0]
    elif former:
        marking, first_seen, last_seen = former
        levels.add(marking)
    else:
        return None
    moment, seen = from_ms(now), from_ms(last_seen)
    valid_until = seen + lifetime(indicator.type)
    status: Status = "active" if moment < valid_until else "expired"
    if ruling == "benign" or not times:
        status, confidence = "withdrawn", 0.0
    else:
        confidence = 1.0 if ruling else _confidence(testimony)
    sources = [witness.source for witness, _ in testimony if witness.source]
    return IndicatorView(
        event_id="",
        tlp=strictest(levels),
        models={"indicators": RULES_VERSION},
        indicator=indicator,
        revision=1,
        status=status,
        created=moment,
        modified=moment,
        first_seen=from_ms(first_seen),
        last_seen=seen,
        valid_until=valid_until,
        confidence=confidence,
        analyst=ruling,
        roles=sorted({role for _, details in testimony for role in details.roles}),
        indicates=fitting(_names(testimony)[:MAX_LISTED], max_list_bytes)[0],
        sources=fitting(sources[:MAX_LISTED], max_list_bytes)[0],
        source_count=len(sources),
    )


def _confidence(testimony: list[Testimony]) -> float:
    """Each source may be wrong by itself. Its documents repeat each other, so they count once."""
    best: dict[str | None, float] = {}
    for witness, details in testimony:
        name = (witness.source or Source("")).source
        best[name] = max(best.get(name, 0), details.confidence)
    all_wrong = prod(1 - ONE_SOURCE * confidence for confidence in best.values())
    return round(min(1 - all_wrong, MOST_BY_SOURCES), 3)


def _names(testimony: list[Testimony]) -> list[Indicated]:
    """Each once whatever its case, in the order of the latest document, then of the next."""
    names: dict[tuple[str, str], Indicated] = {}
    for _, details in testimony:
        for kind, value, confidence in details.indicates:
            known = names.get(key := (kind, value.casefold()))
            if known is None or known.confidence < confidence:
                names[key] = Indicated(kind, known.value if known else value, confidence)
    return list(names.values())
