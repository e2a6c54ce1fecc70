"""What clusters and `forget` send to the STIX topic, if that export is on."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
from msgspec.structs import replace

from threatweave.domain.clusters import ClusterEvent
from threatweave.domain.tlp import Tlp, is_within
from threatweave.export.stix import cluster_bundles, revoked_owner_bundle
from threatweave.kafka.publisher import Record, record_limit
from threatweave.settings import Settings
from threatweave.state.compacted import KeyValue


def cluster_groupings(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
    """One for each event under the ceiling, and a revocation for each part that has gone."""
    if not settings.exports.stix:
        return
    events = [msgspec.json.decode(value, type=ClusterEvent) for _, value in records if value]
    latest = {event.cluster_id: event for event in events}
    for key, value in records:
        cluster_id, _, part = key.decode().partition("/")
        if part and not value and cluster_id in latest:
            events.append(replace(latest[cluster_id], part=int(part), members=[]))
    for event in events:
        if is_within(event.tlp, settings.exports.max_tlp):
            key = event.key.encode()
            for bundle in cluster_bundles(event, record_limit(settings.kafka) - len(key)):
                yield Record(settings.topics.stix, key, msgspec.json.encode(bundle))


def revoked_groupings(
    settings: Settings, groups: Iterable[tuple[tuple[str, ...], Tlp]]
) -> Iterator[Record]:
    """For groups that single documents gave, each with its document's marking."""
    for members, tlp in groups if settings.exports.stix else ():
        if is_within(tlp, settings.exports.max_tlp):
            bundle = revoked_owner_bundle(members, tlp)
            yield Record(settings.topics.stix, bundle["id"].encode(), msgspec.json.encode(bundle))
