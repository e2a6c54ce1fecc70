"""Elasticsearch and OpenSearch: one index that holds the live indicators, in ECS."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.resources import files

import msgspec
from msgspec import Struct

from threatweave.domain.errors import SetupError
from threatweave.export.ecs import Fields, compared_fields, indicator_events, variant_id
from threatweave.export.values import MOST_FORMS, timestamp
from threatweave.settings.destinations import SearchCluster
from threatweave.sinks.delivery.endpoint import Endpoint
from threatweave.sinks.delivery.mirror import Delivery, Mirror, Revision

UPKEEP_SECONDS = 3600
UPKEEP_PAGE = 5000


class _Failure(Struct):
    type: str = ""


class _Result(Struct):
    status: int
    error: _Failure | None = None


class _BulkAnswer(Struct):
    items: list[dict[str, _Result]]


class _QueryAnswer(Struct):
    updated: int = 0
    deleted: int = 0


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
        response = self._endpoint.request(
            "POST",
            f"{self._index_url}/_bulk",
            content=msgspec.json.Encoder().encode_lines(lines),
            headers={"Content-Type": "application/x-ndjson"},
        )
        items = self._endpoint.read(response, _BulkAnswer).items
        for name, item in zip(batch, items, strict=False):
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
        stamp = {"now": timestamp(datetime.now(UTC))}
        renewal = {"source": "ctx._source['@timestamp'] = params.now", "params": stamp}
        self._by_query("delete", {"threatweave.valid_until": {"lte": "now"}})
        self._by_query("update", {"@timestamp": {"lt": "now-14d"}}, script=renewal)

    def _by_query(self, action: str, bounds: Fields, **body: object) -> None:
        """A page at a time, so that no request outlasts its timeout."""
        changed = UPKEEP_PAGE
        while changed == UPKEEP_PAGE:
            response = self._endpoint.request(
                "POST",
                f"{self._index_url}/_{action}_by_query",
                params={"conflicts": "proceed", "refresh": "true"},
                json={"query": {"range": bounds}, "max_docs": UPKEEP_PAGE, **body},
            )
            answer = self._endpoint.read(response, _QueryAnswer)
            changed = answer.updated + answer.deleted
