"""Elasticsearch and OpenSearch: one index that holds the live indicators, in ECS."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files

import msgspec
from msgspec import Struct, field

from threatweave.domain.errors import SetupError
from threatweave.export.ecs import Fields, compared_fields, indicator_events, variant_id
from threatweave.export.values import MOST_FORMS, timestamp
from threatweave.settings.destinations import SearchCluster
from threatweave.sinks.delivery.endpoint import Endpoint
from threatweave.sinks.delivery.mirror import Delivery, Mirror, Revision

UPKEEP_SECONDS = 3600
UPKEEP_PAGE = 1000


class _Failure(Struct):
    type: str = ""


class _Result(Struct):
    status: int
    error: _Failure | None = None


class _BulkAnswer(Struct):
    items: list[dict[str, _Result]]


class _Hit(Struct):
    id: str = field(name="_id")


class _Hits(Struct):
    hits: list[_Hit]


class _SearchAnswer(Struct):
    hits: _Hits


class ElasticMirror(Mirror[Fields | None]):
    """An entry is a document to index, or None to delete it."""

    batch_size = 1000

    def __init__(self, cluster: SearchCluster, delivery: Delivery) -> None:
        super().__init__(delivery)
        scheme = "ApiKey" if delivery.name == "elasticsearch" else "Bearer"
        self._endpoint = Endpoint(cluster, delivery, scheme)
        self._index = cluster.index
        self._index_url = f"{self._endpoint.url}/{cluster.index}"
        self._upkeep_due = time.monotonic()

    def entries(self, revision: Revision) -> Iterator[tuple[str, Fields | None]]:
        key, view = revision
        now = datetime.now(UTC)
        if view and view.is_live(now):
            for event in indicator_events(view, key, self.delivery.refs_of, now):
                yield event["event"]["id"], event
        else:
            forms = len([*compared_fields(view.indicator)]) if view else MOST_FORMS
            yield from ((variant_id(key, variant), None) for variant in range(forms))

    def flush(self) -> None:
        if time.monotonic() >= self._upkeep_due:
            self._install()
            self._keep_up()
            self._upkeep_due = time.monotonic() + UPKEEP_SECONDS
        super().flush()

    def send(self, batch: dict[str, Fields | None]) -> Iterator[str]:
        lines: list[Fields] = []
        for name, event in batch.items():
            lines += [{"index": {"_id": name}}, event] if event else [{"delete": {"_id": name}}]
        for name, item in zip(batch, self._bulk(lines), strict=False):
            [(action, result)] = item.items()
            why = result.error.type if result.error else ""
            if why == "security_exception":
                raise SetupError(f"The login may not {action} in {self._index}")
            if result.status == 400 and ("pars" in why or why == "illegal_argument_exception"):
                self.delivery.refused(1, why)
                yield name
            elif result.status < 300 or (action, result.status) == ("delete", 404):
                yield name

    def close(self) -> None:
        self._endpoint.close()

    def _bulk(self, lines: list[Fields], **params: str) -> list[dict[str, _Result]]:
        response = self._endpoint.request(
            "POST",
            f"{self._index_url}/_bulk",
            params=params,
            content=msgspec.json.Encoder().encode_lines(lines),
            headers={"Content-Type": "application/x-ndjson"},
        )
        return self._endpoint.read(response, _BulkAnswer).items

    def _install(self) -> None:
        template = files(__package__).joinpath("index_template.json").read_bytes()
        self._endpoint.request(
            "PUT",
            f"{self._endpoint.url}/_index_template/{self._index}",
            json={
                "index_patterns": [self._index],
                # Above the built-in templates for logs.
                "priority": 500,
                "template": msgspec.json.decode(template),
            },
        )
        if self._endpoint.request("HEAD", self._index_url, also=[404]).status_code == 404:
            self._endpoint.request("PUT", self._index_url)

    def _keep_up(self) -> None:
        """Drops what has expired while no worker ran, and renews the rest.

        Elastic's rules read only the last 30 days by `@timestamp`; an indicator may live longer.
        """
        renewal = {"doc": {"@timestamp": timestamp(datetime.now(UTC))}}
        self._change_all({"threatweave.valid_until": {"lte": "now"}}, "delete")
        self._change_all({"@timestamp": {"lt": "now-14d"}}, "update", renewal)

    def _change_all(self, bounds: Fields, action: str, *body: Fields) -> None:
        """A page at a time, and not by query: that needs scripts, which a cluster may forbid."""
        query = {"query": {"range": bounds}, "size": UPKEEP_PAGE, "_source": False}
        while True:
            response = self._endpoint.request("POST", f"{self._index_url}/_search", json=query)
            hits = self._endpoint.read(response, _SearchAnswer).hits.hits
            lines = [line for hit in hits for line in ({action: {"_id": hit.id}}, *body)]
            items = self._bulk(lines, refresh="true") if lines else []
            if not any(item[action].status < 300 for item in items):
                return
