"""The commands that read the indicators and clusters, and `deliver` to each sink.

The sinks' servers are mocks that accept everything at once, so only our side is timed.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace

import msgspec

from benchmarks import ecosystem, indicators
from benchmarks.speed.run import Run, run_command, table
from benchmarks.speed.service import fresh_stream
from benchmarks.writers import catch_up
from tests.sinks.destinations import mock_server, secret_file
from tests.worker.harness import Stream
from threatweave.cli.deliver import MIRRORS
from threatweave.kafka.publisher import Record
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.compacted import encoded
from threatweave.state.indicators.indicator_replica import IndicatorReplica

SIZES = (100, 10_000)
# Enough that the simulation has a cluster.
LEAST_SIZE = 20


def commands(run: Run) -> None:
    sizes, cells = [max(LEAST_SIZE, run.scaled(size)) for size in SIZES], defaultdict(list)
    for size in sizes:
        with fresh_stream(run) as stream, mock_server(_accept) as server:
            _fill(stream, size)
            environment = stream.environment(
                LOG__LEVEL="warning", **_destinations(stream, server.url)
            )
            for case, arguments in _cases(stream):
                taken, peak = run_command(arguments, environment)
                cells[case].append(f"{taken:.2f} s, {peak:.0f} MB")
    table(
        "Commands on the state, with start-up, and without the writer's store",
        ("", *(f"{size:,} indicators and identifiers" for size in sizes)),
        ((case, *each) for case, each in cells.items()),
    )


def _fill(stream: Stream, size: int) -> None:
    """Publishes simulated evidence, and the events that the real writers make of it."""
    pages = ecosystem.evidence(size, seed=1, false_links=0.03, median_pages=2)
    for kind, topic, evidence in (
        (IndicatorReplica, "indicator_evidence", indicators.reports(size, seed=1)),
        (ClusterReplica, "evidence", pages),
    ):
        records = [Record(stream.topic(topic), *encoded(each), partition=0) for each in evidence]
        stream.publisher.publish(records)
        (folder := stream.folder / kind.NAME).mkdir()
        catch_up(kind, folder, stream.settings)


def _cases(stream: Stream) -> Iterator[tuple[str, list[str]]]:
    value = indicators.name(3)
    clusters = (msgspec.json.decode(message.value()) for message in stream.catch_up("clusters"))
    largest = max(clusters, key=lambda event: len(event["members"]))
    yield "`indicators VALUE`", ["indicators", value]
    for form in ("table", "blocklist", "json"):
        yield f"`indicators --format {form}`", ["indicators", "--format", form]
    yield "`cluster`, for the largest", ["cluster", largest["cluster_id"]]
    for sink in MIRRORS:
        yield f"`deliver {sink}`", ["deliver", sink, "--no-follow"]
    yield "`verdict`", ["verdict", value, "benign"]


def _destinations(stream: Stream, url: str) -> dict[str, object]:
    settings = {
        **{f"{sink}__url": url for sink in ("elasticsearch", "opensearch", "sentinel", "splunk")},
        "taxii__url": f"{url}/root/collections/all",
        "misp__folder": stream.folder / "feed",
        "sentinel__login_url": url,
        "sentinel__workspace_id": uuid.uuid4(),
        "sentinel__tenant_id": "tenant",
        "sentinel__client_id": "client",
        "sentinel__client_secret_file": secret_file(stream.folder, "secret"),
    }
    return {f"DELIVER__{name.upper()}": value for name, value in settings.items()}


def _accept(request: SimpleNamespace) -> tuple[int, object]:
    if request.path.endswith("/_bulk"):
        actions = sum(
            line.startswith(('{"index"', '{"delete"')) for line in request.body.split("\n")
        )
        return 200, {"items": [{"index": {"status": 201}}] * actions}
    if request.path.endswith("/_search"):
        return 200, {"hits": {"hits": []}}
    if request.path.endswith("/objects/"):
        return 202, {"id": "upload", "status": "complete"}
    return 200, {"status": True, "access_token": "token", "expires_in": 3600}
