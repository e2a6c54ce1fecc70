"""Splunk Enterprise Security, through its threat intelligence API."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from threatweave.domain.entities import HASH_TYPES
from threatweave.export.display import description_of
from threatweave.export.ecs import variant_id
from threatweave.export.values import MOST_FORMS, logged_forms
from threatweave.settings.destinations import LoginServer
from threatweave.sinks.delivery.endpoint import Endpoint
from threatweave.sinks.delivery.mirror import Delivery, Mirror, Revision

Row = dict[str, object]

# Each type's collection, and its field there.
_PLACES = {
    **dict.fromkeys(("ipv4", "ipv6", "cidr"), ("ip_intel", "ip")),
    **dict.fromkeys(("domain", "onion"), ("ip_intel", "domain")),
    **dict.fromkeys(HASH_TYPES, ("file_intel", "file_hash")),
    "file_name": ("file_intel", "file_name"),
    "url": ("http_intel", "url"),
    "user_agent": ("http_intel", "http_user_agent"),
    "email": ("email_intel", "src_user"),
    "registry_key": ("registry_intel", "registry_path"),
}
_COLLECTIONS = sorted({collection for collection, _ in _PLACES.values()})


class _Answer(Struct):
    status: bool


class SplunkMirror(Mirror[Row | None]):
    """An id is `collection/key`. An entry is a row to save, or None to delete it."""

    batch_size = 500

    def __init__(self, server: LoginServer, delivery: Delivery) -> None:
        super().__init__(delivery)
        self._endpoint = Endpoint(server, delivery)
        self._items_url = f"{self._endpoint.url}/services/data/threat_intel/item"

    def entries(self, revision: Revision) -> Iterator[tuple[str, Row | None]]:
        key, view = revision
        if view is None:
            for variant in range(MOST_FORMS):
                yield from ((f"{name}/{variant_id(key, variant)}", None) for name in _COLLECTIONS)
            return
        kind, value = view.indicator.type, view.indicator.value
        if kind not in _PLACES or revision.was_never_live:
            return
        collection, field = _PLACES[kind]
        about = f"{description_of(kind, view.roles, view.indicates)} (TLP:{view.tlp.upper()})"
        is_live = view.is_live(datetime.now(UTC))
        for variant, form in enumerate(logged_forms(kind, value)):
            row_key = variant_id(key, variant)
            row = {"_key": row_key, field: form, "description": about, "threat_key": "threatweave"}
            yield f"{collection}/{row_key}", dict(row) if is_live else None

    def send(self, batch: dict[str, Row | None]) -> Iterator[str]:
        additions: dict[str, dict[str, Row]] = defaultdict(dict)
        for name, row in batch.items():
            if row:
                additions[name.partition("/")[0]][name] = row
            elif self._delete(name):
                yield name
        for collection, rows in additions.items():
            form = {"item": msgspec.json.encode([*rows.values()]).decode()}
            response = self._endpoint.request("POST", f"{self._items_url}/{collection}", data=form)
            if self._endpoint.read(response, _Answer).status:
                yield from rows

    def close(self) -> None:
        self._endpoint.close()

    def _delete(self, name: str) -> bool:
        """Whether the row is gone. The API's own refusal says that it has no such row."""
        response = self._endpoint.request("DELETE", f"{self._items_url}/{name}", also=[400, 404])
        return self._endpoint.read(response, _Answer).status or not response.is_success
