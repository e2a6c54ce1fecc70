"""One real worker process, from the outside."""

import json
import socket
import time

import pytest

from tests.brokers.relay import Relay
from tests.worker import faulty_worker
from tests.worker.ledger import Ledger, settle, short_documents, with_bad_messages
from tests.worker.triton_gateway import TritonGateway
from threatweave import Enricher
from threatweave.kafka.publisher import Publisher, Record

RULES_ONLY = {"ENRICH__RULES_ONLY": True, "CLUSTERS__ENABLED": False}


def headers_of(message):
    return {name: value.decode() for name, value in message.headers()}


def test_publishes_what_the_library_finds_and_counts_it(stream, triton):
    messages = with_bad_messages(short_documents(24, seed=1))
    worker = stream.start_worker(
        ENRICH__TRITON__URL=triton.url, EXPORTS__ECS=True, EXPORTS__STIX=True
    )
    stream.send(messages[:12], "reports")
    stream.send(messages[12:], "pages")
    enricher = Enricher()

    ledger = settle(stream, messages)

    ledger.assert_same(Ledger.expected(messages, enricher))
    assert ledger.duplicates == 0
    bundles = [json.loads(message.value()) for message in stream.catch_up("stix")]
    assert sum(item["type"] == "report" for b in bundles for item in b["objects"]) == 24
    assert {event["event"]["kind"] for event in stream.wait_for("ecs", 1)} == {"enrichment"}
    entities = stream.events("entities")
    assert worker.metric("threatweave_documents_total") == 24
    assert worker.metric("threatweave_entities_total") == len(entities)
    assert worker.metric("threatweave_dead_letters_total", reason="malformed") == 1
    assert worker.metric("threatweave_end_to_end_seconds_count") == 24
    assert worker.metric("threatweave_batch_size_sum") == len(messages)
    assert worker.metric("threatweave_model_info") == len(enricher.models)
    assert worker.metric("threatweave_backlog_bytes") == 0
    assert worker.metric("threatweave_pool_cpu_seconds_total") > 0
    assert worker.metric("threatweave_pool_memory_bytes") > 10**7
    assert worker.get("/readyz") == worker.get("/healthz") == (200, "ok\n")
    exposed = worker.get("/metrics")[1]
    with socket.socket() as other_address:
        assert other_address.connect_ex(("127.0.0.2", worker.port)) != 0
    assert worker.stop() == 0
    assert {json.loads(line)["level"] for line in worker.lines} <= {"info", "warning"}
    for private in ("example", "vendor_", "doc-1", "APT28"):
        assert private not in worker.log + exposed


def test_a_wrong_profile_is_named_and_replay_recovers_its_dead_letters(stream):
    originals = [
        Record(
            stream.topic("pages"),
            b"\xff%d" % number,
            b'{"id": "p%d", "page": {"text": "Mail a@example.org"}}' % number,
            [("trace", b"\x00\x01"), ("empty", None)],
            partition=1,
            timestamp=1_790_000_000_000 + number,
        )
        for number in range(6)
    ]
    stream.publisher.publish(originals)
    worker = stream.start_worker(WORKER__DEAD_LETTER_WINDOW=10, **RULES_ONLY)

    worker.wait_for_log("worker.dead_letter_share")
    assert worker.stop() == 0
    letter = next(m for m in stream.catch_up("dead_letters") if m.key() == originals[2].key)
    assert (letter.value(), letter.headers()[:2]) == (originals[2].value, originals[2].headers)
    context = dict(letter.headers())
    assert context["__connect.errors.topic"].decode() == stream.topic("pages")
    assert (context["__connect.errors.partition"], context["__connect.errors.offset"]) == (
        b"1",
        b"2",
    )
    shown = stream.run("tail", "dead-letters", "--no-follow").stdout.splitlines()
    assert sorted(json.loads(line)["offset"] for line in shown) == list(range(6))

    stream.start_worker(INPUT__PAGES__FIELDS__CONTENT="page.text", **RULES_ONLY)
    assert stream.run("replay", "--dry-run").stdout == "Would replay 6, skipped 0\n"
    assert stream.run("replay").stdout == "Replayed 6, skipped 0\n"
    assert stream.run("replay").stdout == "Replayed 0, skipped 0\n"

    documents = stream.wait_for("documents", 6)
    assert {event["document"]["kind"] for event in documents} == {"page"}
    again = stream.catch_up("pages")
    seen = [(m.key(), m.value(), m.headers()[:2]) for m in again]
    assert sorted(seen) == sorted([(r.key, r.value, r.headers) for r in originals] * 2)
    assert len(stream.catch_up("dead_letters")) == 6


def test_a_5_mb_report_and_every_compression_go_through(stream):
    filler = "Nothing of note happened on this day, or on the one after it.\n" * 85_000
    stream.send([{"id": "big", "content": f"{filler}The server was 203.0.113[.]9."}])
    codecs = ("none", "gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        publisher = Publisher(stream.settings.kafka.model_copy(update={"compression": codec}))
        value = json.dumps({"id": codec, "content": "calm " * 200}).encode()
        publisher.publish([Record(stream.topic("pages"), None, value)])
    stream.start_worker(ENRICH__INCLUDE_TEXT=True, **RULES_ONLY)

    documents = {event["document"]["id"]: event for event in stream.wait_for("documents", 6)}

    assert documents.keys() == {"big", *codecs}
    assert len(documents["big"]["text"]) > 5 * 2**20
    (found,) = stream.wait_for("entities", 1)
    assert found["entity"]["mentions"][0]["start"] == len(filler) + len("The server was ")


def test_an_event_past_the_limit_becomes_a_dead_letter_in_parts(stream):
    limit = 2**14
    message = {"id": "wide", "content": "The server was 203.0.113[.]9. " + "calm " * 10_000}
    stream.send([message, {"id": "small", "content": "calm"}], partition=0)
    worker = stream.start_worker(
        KAFKA__MAX_MESSAGE_BYTES=limit, ENRICH__INCLUDE_TEXT=True, **RULES_ONLY
    )

    assert [event["document"]["id"] for event in stream.wait_for("documents", 1)] == ["small"]
    assert worker.stop() == 0
    assert stream.catch_up("entities") == []
    parts = stream.catch_up("dead_letters")
    assert [headers_of(part)["threatweave.part"] for part in parts] == ["1/4", "2/4", "3/4", "4/4"]
    assert max(len(part.value()) for part in parts) < limit
    assert stream.run("replay", "--reason", "poison").stdout == "Replayed 0, skipped 0\n"
    assert stream.run("replay", "--reason", "too_large").stdout == "Replayed 1, skipped 0\n"
    assert (
        sum(
            event == message
            for event in map(json.loads, (m.value() for m in stream.catch_up("reports")))
        )
        == 2
    )


def test_a_slow_batch_keeps_its_membership_bounds_the_backlog_and_drains(stream, triton):
    messages = short_documents(2000, seed=3)
    with TritonGateway(triton.url) as models:
        models.fault = "hang"
        worker = stream.start_worker(
            ENRICH__TRITON__URL=models.url,
            ENRICH__TRITON__TIMEOUT_SECONDS=600,
            WORKER__BACKLOG_BYTES=2**16,
            WORKER__BATCH_SIZE=4,
            WORKER__DRAIN_SECONDS=200,
            CLUSTERS__ENABLED=False,
        )
        stream.send(messages)
        worker.wait_until(lambda: models.spoiled, "a batch to reach Triton")
        past_the_session = time.monotonic() + 1.5 * stream.settings.kafka.session_seconds
        worker.wait_until(lambda: time.monotonic() > past_the_session, "time to pass")
        worker.wait_until(lambda: worker.metric("threatweave_consumer_lag") > 0, "the lag")

        assert 0 < worker.metric("threatweave_backlog_bytes") < 2**20
        assert worker.metric("threatweave_rebalances_total") == 1
        assert stream.catch_up("documents") == stream.catch_up("dead_letters") == []
        worker.process.terminate()
        worker.wait_ready(False)
        models.fault = None
        assert worker.wait() == 0

    assert 0 < len(stream.catch_up("documents")) == stream.committed() < len(messages)


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"KAFKA__CREATE_TOPICS": False, "TOPICS__ENTITIES": "absent"}, "No topic absent"),
        ({"ENRICH__MODELS": "/", "ENRICH__RULES_ONLY": False}, "not a model repository"),
        ({"KAFKA__BROKER": "127.0.0.1:1"}, "kafka.broker:"),
    ],
)
def test_a_wrong_setup_stops_the_worker_at_the_start(stream, variables, named):
    worker = stream.start_worker(**RULES_ONLY | variables)
    assert worker.wait() == 78
    assert named in worker.log


def test_a_worker_waits_for_its_broker_and_stops_when_refused_its_group(stream, broker):
    with Relay(broker) as relay, stream.admin.denying("read", "group", stream.settings.kafka.group):
        relay.cut()
        worker = stream.start_worker(KAFKA__BROKERS=relay.address, **RULES_ONLY)
        worker.wait_for_log("Cannot reach kafka.brokers")
        assert worker.get("/readyz") == (503, "waiting for kafka\n")

        relay.mend()

        assert worker.wait() == 78
    assert "kafka.group" in worker.log


def test_a_failure_inside_faust_stops_the_worker_with_nothing_committed(stream):
    stream.send([{"id": "a", "content": faulty_worker.BREAK_AGENT}])
    assert stream.start_worker(faulty=True, **RULES_ONLY).wait() == 1
    assert stream.committed() == 0
