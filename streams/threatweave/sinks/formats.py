"""The formats that give JSON objects for a document. Each is imported on first use."""

from collections.abc import Callable, Iterator

from threatweave.domain.events import Enrichment

JsonFormat = Callable[[Enrichment, int | None], Iterator[tuple[str, object]]]
"""Takes a result and the most bytes that an object and its key may have. Gives keys and objects."""

_STIX_KEY_BYTES = len("bundle--") + 36


def native_events(enrichment: Enrichment, _limit: int | None) -> Iterator[tuple[str, object]]:
    return ((event.document.id, event) for event in enrichment.events)


def _ecs(enrichment: Enrichment, _limit: int | None) -> Iterator[tuple[str, object]]:
    from threatweave.export.ecs import ecs_events

    return ((event["event"]["id"], event) for event in ecs_events(enrichment))


def _stix(enrichment: Enrichment, limit: int | None) -> Iterator[tuple[str, object]]:
    from threatweave.export.stix import stix_bundles

    room = limit and limit - _STIX_KEY_BYTES
    return ((bundle["id"], bundle) for bundle in stix_bundles(enrichment, room))


def _misp(enrichment: Enrichment, _limit: int | None) -> Iterator[tuple[str, object]]:
    from threatweave.export.misp import misp_event

    found = misp_event(enrichment)
    yield found["Event"]["uuid"], found


EXPORT_FORMATS: dict[str, JsonFormat] = {"ecs": _ecs, "stix": _stix, "misp": _misp}
"""Those that are made for other systems, and so keep to the TLP ceiling."""
