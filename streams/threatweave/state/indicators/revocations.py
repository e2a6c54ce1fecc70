"""What the indicator writer sends to the STIX topic: all that documents' bundles cannot say."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

import msgspec

from threatweave.domain.indicators import Indicator, IndicatorEvent
from threatweave.domain.tlp import Tlp, is_within
from threatweave.export.stix_core import Maker, StixObject, plain_bundle, version_time
from threatweave.export.stix_indicators import indicator_ids, overruling_bundle
from threatweave.export.stix_names import link_object
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.compacted import KeyValue, from_ms
from threatweave.state.indicators.stamps import Stamps, by_ceiling, stamp_at
from threatweave.state.indicators.stix_records import IndicatorHistory, LinkHistory
from threatweave.state.versions import after


def overrulings(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
    """Each revision of an indicator but the first, which its document's bundle has given."""
    if not settings.exports.stix:
        return
    ceiling = settings.exports.max_tlp
    forgotten = {key for key, value in records if not value}
    for key, value in records:
        event = msgspec.json.decode(value, type=IndicatorEvent) if value else None
        # To repeat a view would show that something above the ceiling has named the value.
        view = event.view(ceiling) if event and is_within(event.new_from, ceiling) else None
        is_news = view and (view.revision > 1 or view.status == "withdrawn" or view.analyst)
        if view and is_news and (bundle := overruling_bundle(view, erase=key in forgotten)):
            yield Record(settings.topics.stix, key, msgspec.json.encode(bundle))


def link_versions(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
    """A bundle for each relationship's history among these evidence records."""
    for key, value in records if settings.exports.stix else ():
        if value and key.startswith(b"relationship/"):
            history = msgspec.json.decode(value, type=LinkHistory)
            if is_within(history.tlp, settings.exports.max_tlp):
                bundle = msgspec.json.encode(_link_bundle(history))
                yield Record(settings.topics.stix, history.subject.encode(), bundle)


def _link_bundle(history: LinkHistory) -> StixObject:
    # `deliver` versions the same id in whole milliseconds.
    moment = from_ms(history.observed_at) + timedelta(microseconds=999)
    maker, link = Maker(history.tlp, version_time(moment)), history.link
    ends = link.verb, link.source, link.target
    made = link_object(maker, *ends, link.confidence / 100, link.description, history.revivals)
    return plain_bundle(
        history.key, maker, [made | {"revoked": True} if history.is_revoked else made]
    )


def history_subject(key: str) -> str:
    return f"revoked/{key}"


def next_history(
    indicator: Indicator, stamps: Stamps, last: IndicatorHistory | None, ceiling: Tlp
) -> IndicatorHistory | None:
    """None unless it has been revoked or has come back, at some ceiling, since the last."""
    if _turns(stamps) == _turns(last.stamps if last else {}):
        return None
    successors: dict[str, str | None] = {}
    if (stamp := stamp_at(ceiling, stamps)) and (stamp.revocation or stamp.revivals):
        ids = zip(
            indicator_ids(indicator, 0), indicator_ids(indicator, stamp.revivals), strict=True
        )
        successors = {first: None if stamp.revocation else live for first, live in ids}
    return IndicatorHistory(
        subject=history_subject(indicator.key),
        observed_at=after([last] if last else []),
        stamps=stamps,
        successors=successors,
    )


def _turns(stamps: Stamps) -> list[int]:
    return [2 * s.revivals + bool(s.revocation) if s else 0 for s in by_ceiling(stamps)]
