"""What only Kafka itself can show: its files after a forget, and its clock."""

import json

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.brokers.admin import confirm
from tests.brokers.cluster import KafkaCluster
from tests.clustering.helpers import last_values
from tests.worker.harness import Stream
from threatweave.kafka.publisher import Record
from threatweave.state.compacted import now_ms

COMPACTED = ("evidence", "clusters", "indicator_evidence", "indicators")
ADDRESS = "quiet_heron@example.org"


def configure(stream, topic, settings):
    entries = [
        ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        for name, value in settings.items()
    ]
    resource = ConfigResource("topic", stream.topic(topic), incremental_configs=entries)
    confirm(stream.admin.incremental_alter_configs([resource]))


def active(stream):
    events = map(json.loads, last_values(stream, "indicators").values())
    return {event["indicator"]["value"] for event in events if event["status"] == "active"}


@pytest.mark.kafka
def test_a_forgotten_identifier_leaves_the_brokers_files_and_stays_out_of_later_events(tmp_path):
    def topics_that_hold_it():
        found = set()
        for topic in COMPACTED:
            for path in (node.data / f"{stream.topic(topic)}-0").iterdir():
                try:
                    found |= {topic} if ADDRESS.encode() in path.read_bytes() else set()
                except FileNotFoundError:  # The cleaner has just swapped it for another.
                    found.add(topic)
        return found

    report = {"id": "1", "content": "Indicators of compromise\nquiet_heron[@]example[.]org"}
    with (
        KafkaCluster() as cluster,
        Stream(cluster.address, tmp_path, KAFKA__COMPRESSION="none") as stream,
    ):
        [node] = cluster.nodes
        stream.start_worker(ENRICH__RULES_ONLY=True)
        stream.send([report])
        assert stream.run("link", ADDRESS, "t.me/lone_stork").returncode == 0
        stream.wait_until(lambda: topics_that_hold_it() == set(COMPACTED), "every topic")
        assert stream.run("forget", ADDRESS).returncode == 0
        assert topics_that_hold_it() == set(COMPACTED)

        # A day passes, and nobody writes.
        for topic in COMPACTED:
            configure(stream, topic, {"segment.ms": 1000, "max.compaction.lag.ms": 1000})
        stream.wait_until(lambda: not topics_that_hold_it(), "compaction")

        stream.send([{"id": "2", "content": f"{report['content']}\nc2.example[.]net"}])
        stream.wait_until(lambda: active(stream) == {"c2.example.net"}, "the later report")
        [later] = [e for e in stream.wait_for("documents", 2) if e["document"]["id"] == "2"]
        entities = [e for e in stream.catch_up("entities") if e.key() == b"2"]
        assert len(entities) == later["entity_count"] > 0
        assert b"quiet_heron" not in b"".join(message.value() for message in entities)
        assert not topics_that_hold_it()


@pytest.mark.parametrize(
    ("timestamps", "partitions", "minutes_fast"),
    [
        pytest.param("LogAppendTime", (0, 1), (2, -30), id="as made now, two producers, no key"),
        pytest.param("CreateTime", (0, 0), (2, -30), id="as released, two producers"),
        pytest.param("CreateTime", (0, 1), (2, 2), id="as released, no key"),
    ],
)
def test_a_short_second_crawl_beats_a_long_first_one(stream, timestamps, partitions, minutes_fast):
    if timestamps == "CreateTime":
        configure(stream, "reports", {"message.timestamp.type": timestamps})
    contents = ["C2: first.example[.]net\n" + "Nothing new. " * 30_000, "C2: second.example[.]net"]
    for content, partition, minutes in zip(contents, partitions, minutes_fast, strict=True):
        value, clock = json.dumps({"id": "1", "content": content}), now_ms() + minutes * 60_000
        record = Record(stream.topic("reports"), None, value.encode(), (), partition, clock)
        stream.publisher.publish([record])
    stream.start_worker(ENRICH__RULES_ONLY=True, CLUSTERS__ENABLED=False)
    stream.wait_for("documents", 2)
    arrivals = [event["arrival"] for event in stream.wait_for("indicator_evidence", 2)]
    assert {arrival[-1] for arrival in arrivals} == {timestamps == "LogAppendTime"}
    # The writer reads in order, so this one's record shows that it has seen both crawls.
    stream.send([{"id": "2", "content": "C2: last.example[.]net"}])
    stream.wait_until(lambda: active(stream) == {"second.example.net", "last.example.net"}, "it")
