"""The formats that give JSON objects for a document. Each is imported on first use."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from threatweave.domain.events import Enrichment


class Transport(NamedTuple):
    """What is known where a document comes and goes by Kafka."""

    limit: int | None = None
    """The most bytes that an object and its key may have."""
    received: datetime | None = None


JsonFormat = Callable[[Enrichment, Transport], Iterator[tuple[str, Any]]]
"""Gives a result's objects, each with its key."""

_STIX_KEY_BYTES = len("bundle--") + 36


def native_events(enrichment: Enrichment, _transport: Transport) -> Iterator[tuple[str, object]]:
    return ((event.document.id, event) for event in enrichment.events)


def _ecs(enrichment: Enrichment, transport: Transport) -> Iterator[tuple[str, object]]:
    from threatweave.export.ecs import ecs_events

    events = ecs_events(enrichment, received=transport.received)
    return ((event["event"]["id"], event) for event in events)


def _stix(enrichment: Enrichment, transport: Transport) -> Iterator[tuple[str, object]]:
    from threatweave.export.stix import stix_bundles

    room = transport.limit and transport.limit - _STIX_KEY_BYTES
    bundles = stix_bundles(enrichment, room, received=transport.received)
    return ((bundle["id"], bundle) for bundle in bundles)


def _misp(enrichment: Enrichment, _transport: Transport) -> Iterator[tuple[str, object]]:
    from threatweave.export.misp import misp_event

    found = misp_event(enrichment)
    yield found["Event"]["uuid"], found


EXPORT_FORMATS: dict[str, JsonFormat] = {"ecs": _ecs, "stix": _stix, "misp": _misp}
"""Those that are made for other systems, and so keep to the TLP ceiling."""
