"""Against a real OpenSearch."""

import json
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.deploy.programs import DOCKER
from tests.export.builders import SHA256, indicator
from tests.sinks.destinations import OpenSearch, RecordedDelivery, publish, send, start_deliver
from threatweave.domain.rule_types import RULE_TYPES
from threatweave.settings.destinations import SearchCluster
from threatweave.sinks.delivery import elastic

pytestmark = pytest.mark.opensearch

# Which indicators Elastic's prebuilt indicator-match rules read.
RULES_FILTER = [
    {"range": {"@timestamp": {"gte": "now-30d/d"}}},
    {"wildcard": {"event.module": "ti_*"}},
    {"term": {"event.kind": "enrichment"}},
    {"term": {"event.category": "threat"}},
    {"term": {"event.type": "indicator"}},
]


@pytest.fixture(scope="module")
def server():
    with closing(OpenSearch()) as server:
        server.start()
        yield server


@pytest.fixture
def index():
    return f"logs-ti_{uuid.uuid4().hex}.indicator"


@pytest.fixture
def start(server, index):
    cluster = SearchCluster(url=server.url, index=index)
    return lambda: elastic.ElasticMirror(cluster, RecordedDelivery("opensearch"))


def matches(server, index, field, logged):
    query = {"bool": {"filter": [*RULES_FILTER, {"term": {f"threat.indicator.{field}": logged}}]}}
    return [found["message"] for found in server.search(index, query)]


def log_line(server, line, pipeline="_none"):
    """The line as OpenSearch stores it."""
    path = f"/events/_doc/{uuid.uuid4().hex}"
    server.client.put(path, params={"pipeline": pipeline}, json=line).raise_for_status()
    return server.client.get(path).json()["_source"]


@pytest.mark.parametrize(
    ("kind", "value", "field", "logged"),
    [
        ("ipv4", "203.0.113.7", "ip", "203.0.113.7"),
        ("ipv6", "2001:db8::7", "ip", "2001:0db8:0:0:0:0:0:7"),
        ("url", "a.example/B?c=1", "url.full", "https://a.example/B?c=1"),
        ("domain", "пример.example", "url.domain", "xn--e1afmkfd.example"),
        ("sha256", SHA256, "file.hash.sha256", SHA256),
    ],
)
def test_a_log_line_matches_until_the_withdrawal(server, index, start, kind, value, field, logged):
    mirror, line = start(), log_line(server, {"seen": logged})
    send(mirror, indicator(kind, value))
    assert matches(server, index, field, line["seen"]) == ["C2 of Glimmer RAT"]

    send(mirror, indicator(kind, value, "withdrawn", revision=2))
    send(mirror, indicator(kind, value, "withdrawn", revision=2))
    assert server.search(index) == []


def test_the_template_takes_every_type(server, index, start):
    values = {"ipv4": "203.0.113.7", "ipv6": "::7", "cidr": "203.0.113.0/24", "asn": "AS4200000000"}
    kinds, mirror = [kind for kind, entry in RULE_TYPES.items() if entry.ecs], start()
    send(mirror, *(indicator(kind, values.get(kind, "http://2026-03-01")) for kind in kinds))
    assert len(server.search(index)) == len(kinds)


@pytest.mark.parametrize(
    ("reported", "logged"),
    [
        (r"HKCU\Software\Kite", r"HKEY_USERS\S-1-5-21-1-2-3-1001\Software\Kite"),
        (r"HKCU\Software\Kite", r"HKU\S-1-5-21-1-2-3-1001\Software\Kite"),
        (r"HKCU\Software\Classes\kite", r"HKEY_USERS\S-1-5-21-1-2-3-1001_Classes\kite"),
    ],
)
def test_a_users_key_matches_what_agents_record(server, index, start, reported, logged):
    pipeline = json.loads((DOCKER / "siem" / "registry-pipeline.json").read_bytes())
    server.client.put("/_ingest/pipeline/registry", json=pipeline).raise_for_status()
    send(start(), indicator("registry_key", reported))

    line = log_line(server, {"registry": {"path": logged}}, "registry")

    assert matches(server, index, "registry.path", line["registry"]["any_user_path"])


def test_upkeep_renews_the_live_and_drops_the_expired_page_by_page(
    server, index, start, monkeypatch
):
    monkeypatch.setattr(elastic, "UPKEEP_PAGE", 2)
    send(start(), *(indicator("ipv4", f"203.0.113.{number}") for number in range(6)))
    long_ago = (datetime.now(UTC) - timedelta(40)).isoformat()
    for number, found in enumerate(server.search(index)):
        found["@timestamp"] = long_ago
        if number % 2:
            found["threatweave"]["valid_until"] = long_ago
        server.client.put(f"/{index}/_doc/{found['event']['id']}?refresh=true", json=found)

    start().flush()

    assert len(server.search(index)) == 3
    assert len(server.search(index, {"bool": {"filter": RULES_FILTER}})) == 3


def test_killing_either_side_midway_loses_nothing(server, index, stream):
    def hosts(numbers, *status):
        return [indicator("domain", f"h{number}.example", *status) for number in numbers]

    def listed():
        return {found["threat"]["indicator"]["name"] for found in server.search(index)}

    stream.variables["DELIVER__OPENSEARCH__INDEX"] = index
    first = start_deliver(stream, "opensearch", "--url", server.url)
    first.wait_for_log("Ready")
    publish(stream, *hosts(range(1500)))
    first.wait_until(listed, "the first indicators")
    server.kill()
    publish(stream, *hosts(range(1500, 2000)), *hosts(range(0, 2000, 4), "withdrawn"))
    first.wait_for_log("did not answer")
    first.kill()

    second = start_deliver(stream, "opensearch", "--url", server.url)
    second.wait_for_log("did not answer")
    server.start()

    expected = {f"h{number}.example" for number in range(2000) if number % 4}
    second.wait_for_log("Delivered")
    second.wait_until(lambda: listed() == expected, "all but the withdrawn")


def test_a_report_is_found_with_its_malware_and_role_until_an_analyst_clears_it(
    server, index, stream, tmp_path
):
    report = tmp_path / "report.txt"
    report.write_text("Emotet is back. Emotet calls its C2 server at c2.example[.]net every hour.")
    stream.variables["DELIVER__OPENSEARCH__INDEX"] = index
    stream.start_worker(ENRICH__RULES_ONLY=True, EXPORTS__STIX=True)
    deliver = start_deliver(stream, "opensearch", "--url", server.url)

    assert stream.run("send", report).returncode == 0
    deliver.wait_for_log("Delivered")
    [found] = server.search(index)
    assert matches(server, index, "url.domain", "c2.example.net") == ["C2 of Emotet"]
    assert (found["threat"]["software"]["id"], found["tags"]) == ("S0367", ["c2"])

    assert stream.run("verdict", "c2.example.net", "benign").returncode == 0
    deliver.wait_until(lambda: not server.search(index), "the withdrawal")
    objects = [item for bundle in stream.wait_for("stix", 2) for item in bundle["objects"]]
    versions = sorted((i["modified"], i["id"], "revoked" in i) for i in objects if "pattern" in i)
    assert [version[1:] for version in versions] == [(versions[0][1], r) for r in (False, True)]
