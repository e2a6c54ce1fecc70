"""A TAXII 2.1 collection, such as OpenCTI's push ingester."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import filterfalse
from urllib.parse import quote

import msgspec
from msgspec import Struct

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.export.stix_core import StixObject, without
from threatweave.export.stix_indicators import current_objects
from threatweave.settings.destinations import LoginServer
from threatweave.sinks.delivery.endpoint import Endpoint
from threatweave.sinks.delivery.mirror import Delivery, Mirror, Revision, StixRecord
from threatweave.telemetry.health import FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS

MEDIA_TYPE = "application/taxii+json;version=2.1"
_HEADERS = {"Accept": MEDIA_TYPE, "Content-Type": MEDIA_TYPE}
PENDING_SECONDS = 1800
_IDS_A_QUERY = 30


class _Version(Struct):
    id: str
    version: datetime


class _UploadStatus(Struct):
    id: str
    status: str
    failure_count: int = 0
    failures: list[_Version] = []


class _ManifestPage(Struct):
    more: bool = False
    next: str | None = None
    objects: list[_Version] = []


class TaxiiMirror(Mirror[StixObject]):
    """Indicators come from the state alone; reports, names and clusters from the STIX topic."""

    batch_size = 500
    takes_bundles = True

    def __init__(self, collection: LoginServer, delivery: Delivery) -> None:
        super().__init__(delivery)
        self._endpoint = Endpoint(collection, delivery)
        self._collection = self._endpoint.url.removesuffix("/objects")
        self._api_root, found, _ = self._collection.rpartition("/collections/")
        if not found:
            raise SetupError("deliver.taxii.url must be a collection's, ending in /collections/ID")

    def entries(self, revision: Revision) -> Iterable[tuple[str, StixObject]]:
        view = revision.view
        objects = current_objects(view, self.delivery.refs_of) if view else ()
        return _by_id(filterfalse(self._is_outdated, objects))

    def bundle_entries(self, bundle: StixRecord) -> Iterable[tuple[str, StixObject]]:
        """One document's word on an indicator must not undo a withdrawal."""
        has_indicators = any(item["type"] == "indicator" for item in bundle.objects)
        dropped = {i["id"] for i in bundle.objects if has_indicators and _is_about_an_indicator(i)}
        dropped |= {item["id"] for item in bundle.objects if self._is_outdated(item)}
        kept = without(bundle.objects, dropped)
        # What a container holds should be there before it.
        return _by_id(sorted(kept, key=lambda item: "object_refs" in item))

    def _is_outdated(self, item: StixObject) -> bool:
        """A revocation can be read first. What has come back since then has a new id."""
        is_live_link = item["type"] == "relationship" and "revoked" not in item
        return is_live_link and item["id"] in self.delivery.revoked

    def send(self, batch: dict[str, StixObject]) -> Iterable[str]:
        response = self._endpoint.request(
            "POST",
            f"{self._collection}/objects/",
            content=msgspec.json.encode({"objects": list(batch.values())}),
            headers=_HEADERS,
        )
        status = self._completed(self._endpoint.read(response, _UploadStatus))
        repeats = self._count_repeats(status.failures, batch.values())
        self.delivery.refused(status.failure_count - repeats, f"see the status {status.id!r}")
        return batch

    def close(self) -> None:
        self._endpoint.close()

    def _completed(self, status: _UploadStatus) -> _UploadStatus:
        """202 means only that the server will try."""
        url = f"{self._api_root}/status/{quote(status.id, safe='')}/"
        waited, pause = 0.0, FIRST_PAUSE_SECONDS
        while status.status != "complete":
            self.delivery.pause(pause)
            waited, pause = waited + pause, min(2 * pause, LONGEST_PAUSE_SECONDS)
            response = self._endpoint.request("GET", url, headers=_HEADERS, also=[404])
            if response.status_code == 404 or waited > PENDING_SECONDS:
                raise UnavailableError("taxii did not finish an upload")
            status = self._endpoint.read(response, _UploadStatus)
        return status

    def _count_repeats(self, failures: Sequence[_Version], sent: Iterable[StixObject]) -> int:
        """Some servers call it a failure when they have that version already."""
        ids = list(dict.fromkeys(failure.id for failure in failures))
        held: set[tuple[str, datetime | None]] = set()
        for start in range(0, len(ids), _IDS_A_QUERY):
            for found in self._manifest(ids[start : start + _IDS_A_QUERY]):
                held |= {(found.id, found.version), (found.id, None)}
        # An upload may have several versions of one id, of which only some failed.
        missing = sum(
            item["id"] in ids and (item["id"], _modified(item)) not in held for item in sent
        )
        return max(0, len(failures) - missing)

    def _manifest(self, ids: Sequence[str]) -> Iterator[_Version]:
        # medallion gives no second page without a limit.
        query = {"match[id]": ",".join(ids), "match[version]": "all", "limit": "1000"}
        position: dict[str, str] = {}
        while True:
            response = self._endpoint.request(
                "GET",
                f"{self._collection}/manifest/",
                params=query | position,
                headers=_HEADERS,
                also=[403, 404],
            )
            if not response.is_success:
                return
            page = self._endpoint.read(response, _ManifestPage)
            yield from page.objects
            if not (page.more and page.objects):
                return
            last = response.headers.get("X-TAXII-Date-Added-Last", "")
            position = {"next": page.next} if page.next else {"added_after": last}


def _by_id(objects: Iterable[StixObject]) -> Iterator[tuple[str, StixObject]]:
    """Every version is sent: two reports may come in either order."""
    return ((f"{item['id']} {item.get('modified')}", item) for item in objects)


def _modified(item: StixObject) -> datetime | None:
    return datetime.fromisoformat(item["modified"]) if "modified" in item else None


def _is_about_an_indicator(item: StixObject) -> bool:
    is_link = item.get("source_ref", "").startswith("indicator--")
    return is_link or item["type"] in ("indicator", "observed-data")
