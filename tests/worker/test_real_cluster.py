"""What only a cluster of several brokers, or a hosted one, does to a worker."""

import gzip
import json
import threading

import pytest
from confluent_kafka.admin import ConfigResource

from tests.brokers.admin import Admin, confirm
from tests.brokers.cluster import KafkaCluster
from tests.brokers.relay import Relay
from tests.worker.harness import Stream
from tests.worker.ledger import settle, short_documents
from tests.worker.servers import DEADLINE_SECONDS
from threatweave.domain.errors import UnavailableError
from threatweave.kafka.topics import ensure_topics
from threatweave.settings import Settings

pytestmark = pytest.mark.kafka

LIGHT = {"ENRICH__RULES_ONLY": True, "CLUSTERS__ENABLED": False}
# aiokafka's request, by its key and version. The lag meter's has a later version.
OFFSET_FETCH = bytes([0, 9, 0, 3])


@pytest.fixture(scope="module")
def three_brokers():
    with KafkaCluster(3, settings={"default.replication.factor": 2}) as cluster:
        yield cluster.address


def replicas(admin, topic):
    return {len(partition.replicas) for partition in admin.partitions(topic)}


def restart_under_a_moving_coordinator(stream, relay):
    """Returns the worker, whose request for offsets was held until the coordinator had moved."""
    asked, moved = threading.Event(), threading.Event()

    def hold_offset_fetch(request):
        if request.startswith(OFFSET_FETCH):
            asked.set()
            moved.wait(DEADLINE_SECONDS)

    relay.before_request = hold_offset_fetch
    # The held request holds up the heartbeats too.
    worker = stream.start_worker(KAFKA__BROKERS=relay.address, KAFKA__SESSION_SECONDS=120)
    worker.wait_until(asked.is_set, "the request for offsets")
    stream.admin.move_coordinators()
    moved.set()
    return worker


def test_a_coordinator_that_moves_under_an_offset_fetch_rewinds_nothing(three_brokers, tmp_path):
    with Stream(three_brokers, tmp_path, **LIGHT) as stream, Relay(three_brokers) as relay:
        sent = short_documents(10, seed=1)
        stream.send(sent)
        worker = stream.start_worker()
        settle(stream, sent)

        # A coordinator resigns a moment after it has moved, so it may still answer.
        for _ in range(5):
            assert worker.stop() == 0
            later = short_documents(10, seed=1, first=len(sent))
            stream.send(later)
            sent += later

            worker = restart_under_a_moving_coordinator(stream, relay)

            assert settle(stream, sent).duplicates == 0
            if "offsets could not be fetched" in worker.log:
                return
        pytest.fail("the old coordinator never refused the request")


def test_topics_take_the_replication_that_the_brokers_were_given(three_brokers, tmp_path):
    with Stream(three_brokers, tmp_path) as stream:
        assert replicas(stream.admin, stream.topic("evidence")) == {2}


def test_no_topic_is_made_with_too_few_replicas_while_a_cluster_starts():
    with KafkaCluster(3, late=1) as cluster:
        settings, admin = Settings(kafka={"brokers": cluster.address}), Admin(cluster.address)
        with pytest.raises(UnavailableError, match=r"3 replicas.*kafka\.replication"):
            ensure_topics(settings, create=True)
        assert admin.list_topics(timeout=DEADLINE_SECONDS).topics == {}

        cluster.nodes[-1].start().wait_ready()
        made = ensure_topics(settings, create=True)

        admin.wait_known(*(topic.name for topic in made))
        assert replicas(admin, settings.topics.evidence) == {3}
        (config,) = confirm(admin.describe_configs([ConfigResource("topic", "threat.entities")]))
        assert config["min.insync.replicas"].value == "2"


@pytest.mark.parametrize(
    "cap",
    [
        {"create.topic.policy.class.name": "SizePolicy", "message.max.bytes": 1_100_000},
        {"socket.request.max.bytes": 1_100_000},
    ],
    ids=["by policy", "by request size"],
)
def test_a_broker_that_caps_messages_gets_records_within_its_cap(cap, tmp_path):
    filler = "Nothing of note happened on this day. "
    fits = {"id": "fits", "content": filler * 5_000}
    packed = gzip.compress(json.dumps({"id": "grows", "content": filler * 32_000}).encode())
    with (
        KafkaCluster(settings=cap) as cluster,
        Stream(cluster.address, tmp_path, KAFKA__COMPRESSION="none", **LIGHT) as stream,
    ):
        worker = stream.start_worker(ENRICH__INCLUDE_TEXT=True)
        stream.send([fits], partition=0)
        stream.send([packed], partition=1)

        assert [event["document"]["id"] for event in stream.wait_for("documents", 1)] == ["fits"]
        (letter,) = stream.wait_for_messages("dead_letters", 1)
        assert dict(letter.headers())["threatweave.reason"] == b"too_large"
        assert worker.stop() == 0
        refused = stream.run("send", "-", input=json.dumps({"content": filler * 32_000}))
        assert refused.stdout == "Sent 0, skipped 1\n"
