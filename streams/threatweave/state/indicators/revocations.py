"""What the indicator writer sends to the STIX topic, if that export is on."""

from collections.abc import Iterator, Sequence

import msgspec

from threatweave.domain.indicators import IndicatorEvent
from threatweave.export.stix_indicators import overruling_bundle
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.compacted import KeyValue


def overrulings(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
    """Only what the documents' own bundles don't say: withdrawals, returns, analysts' verdicts."""
    if not settings.exports.stix:
        return
    forgotten = {key for key, value in records if not value}
    for key, value in records:
        event = msgspec.json.decode(value, type=IndicatorEvent) if value else None
        view = event and event.view(settings.exports.max_tlp)
        is_news = view and (view.status == "withdrawn" or view.revivals or view.analyst)
        if view and is_news and (bundle := overruling_bundle(view, erase=key in forgotten)):
            yield Record(settings.topics.stix, key, msgspec.json.encode(bundle))
