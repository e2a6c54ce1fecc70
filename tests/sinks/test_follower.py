"""`deliver` on Kafka, with a mock of the bulk API that fails on demand."""

import json
from unittest.mock import Mock

import httpx
import msgspec
import pytest
from confluent_kafka import TopicPartition

from tests.export.builders import indicator
from tests.sinks.destinations import RecordedDelivery, mock_server, publish, start_deliver
from tests.worker.servers import free_port
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.sinks.delivery import follower
from threatweave.telemetry.health import Health


class BulkApi:
    def __init__(self):
        self.documents, self.failures = {}, {}

    @property
    def names(self):
        return {found["threat"]["indicator"]["name"] for found in self.documents.values()}

    def __call__(self, request):
        if not request.path.endswith("/_bulk"):
            return 200, {"hits": {"hits": []}}
        lines, items = map(json.loads, request.body.splitlines()), []
        for line in lines:
            [(action, target)] = line.items()
            document = next(lines) if action == "index" else None
            name = document and document["threat"]["indicator"]["name"]
            status, why = self.failures.get(name, (200, None))
            items.append({action: {"status": status, "error": why and {"type": why}}})
            if not why:
                self.documents.pop(target["_id"], None)
                self.documents |= {target["_id"]: document} if document else {}
        return 200, {"items": items}


@pytest.fixture
def api():
    api = BulkApi()
    with mock_server(api) as server:
        api.flags = ("opensearch", "--url", server.url)
        yield api


def test_a_partial_failure_is_not_committed_and_shows_in_the_probes(stream, api):
    api.failures = {"b.example": (429, "rejected_execution_exception")}
    publish(stream, *(indicator("domain", f"{name}.example") for name in "abc"))
    stream.variables["DELIVER__PORT"] = port = free_port()
    deliver = start_deliver(stream, *api.flags)
    deliver.wait_for_log("could not take 1 yet")
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as probes:
        assert probes.get("/readyz").text == "waiting for opensearch\n"
        assert 'delivery_ready{sink="opensearch"} 0' in probes.get("/metrics").text
    assert deliver.stop() == 0
    assert ".example" not in deliver.log

    api.failures = {"c.example": (400, "mapper_parsing_exception")}
    second = stream.run("deliver", *api.flags, "--no-follow")

    assert api.names == {"a.example", "b.example", "c.example"}
    assert (second.returncode, "refused 1" in second.stdout) == (1, True)


def test_it_goes_on_where_it_stopped_and_keeps_to_the_ceiling(stream, api):
    public = indicator("domain", "both.example", tlp="clear", indicates=[])
    gone = indicator("url", "gone.example/a")
    publish(
        stream,
        gone,
        indicator("domain", "red.example", tlp="red"),
        indicator("domain", "both.example", tlp="red", under={"amber+strict": public}),
    )
    first = stream.run("deliver", *api.flags, "--no-follow")
    assert first.stdout.startswith("Listed 2, removed 0"), first.stderr
    assert "held back 1" in first.stdout

    topic, key = stream.topic("indicators"), gone.indicator.key.encode()
    stream.publisher.publish([Record(topic, key, None), Record(topic, b"junk", b"\xff")])
    second = stream.run("deliver", *api.flags, "--no-follow")
    assert second.stdout.startswith("Listed 0, removed 1, refused 0, unreadable 1")
    assert api.names == {"both.example"}
    assert "Glimmer" not in str(api.documents)

    stream.run("deliver", *api.flags, "--no-follow", "--from-beginning", "--max-tlp", "red")
    assert api.names == {"both.example", "red.example"}


@pytest.fixture
def consumer(monkeypatch):
    consumer = Mock()
    monkeypatch.setattr(follower, "reader", lambda *_, **__: consumer)
    monkeypatch.setattr(follower, "ensure_topics", Mock())
    return consumer


def run_once(consumer, partitions):
    consumer.subscribe = lambda _, on_assign: on_assign(consumer, partitions)
    mirror = Mock(delivery=RecordedDelivery("misp"), takes_bundles=False)
    follower.Follower(Settings(), mirror, "amber", Health()).run(from_beginning=True, follow=False)


def test_a_later_releases_record_stops_it_and_is_not_committed(consumer):
    event = msgspec.to_builtins(indicator("domain", "c2.example.com"))
    value = json.dumps(event | {"schema_version": 2, "status": "paused"}).encode()
    consumer.consume.side_effect = [[Mock(error=lambda: None, value=lambda: value)]]
    with pytest.raises(SetupError, match="upgrade"):
        run_once(consumer, [TopicPartition("threat.indicators", 0)])
    consumer.commit.assert_not_called()


def test_a_single_run_that_could_only_stand_by_does_not_pass_for_done(consumer):
    with pytest.raises(UnavailableError, match="Another `deliver misp`"):
        run_once(consumer, [])
