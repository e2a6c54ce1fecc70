"""The cluster writer on a broker, through the faults that it must survive."""

import shutil
import signal
import sqlite3
from contextlib import ExitStack, closing

from tests.brokers.relay import Relay
from tests.clustering.helpers import WriterThread, last_values, send, with_state_dir
from tests.identity.world import live_clusters, page, sets
from tests.worker.harness import Stream
from threatweave.kafka.publisher import Record
from threatweave.state import kafka_log
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.compacted import encoded


def reach(writer, stream, *clusters):
    writer.wait_until(lambda: stream.live_clusters() == sets(*clusters), "the clusters")


def ids(stream):
    return live_clusters(last_values(stream, "clusters").values())


def test_ids_outlive_the_store_and_compaction(stream, broker, tmp_path):
    with WriterThread(stream.settings) as writer:
        send(stream, page("1", "a b"), page("2", "c d"), page("3", "x y"))
        reach(writer, stream, "a b", "c d", "x y")
        send(stream, page("4", "b c"), page("3", "x z"))
        reach(writer, stream, "a b c d", "x z")
        writer.wait_until(lambda: writer.metric("largest_cluster_size") == 4, "the gauges")
        assert writer.metric("clusters") == 2
    before = ids(stream)
    stream.wait_for_messages("evidence", 6)  # the five, and the first crawl's tombstone
    shutil.rmtree(stream.settings.worker.state_dir)

    with Stream(broker, tmp_path, EXPORTS__STIX=True) as compacted:
        for topic in ("evidence", "clusters"):
            records = last_values(stream, topic).items()
            compacted.publisher.publish([Record(compacted.topic(topic), *r) for r in records])
        with WriterThread(compacted.settings) as writer:
            send(compacted, page("5", "p q"))
            reach(writer, compacted, "a b c d", "x z", "p q")
        assert before.items() < ids(compacted).items()
        assert len(compacted.messages("clusters")) == len(last_values(stream, "clusters")) + 1
        [bundle] = compacted.wait_for("stix", 1)
        [grouping] = (item for item in bundle["objects"] if item["type"] == "grouping")
        assert compacted.events("clusters")[-1]["cluster_id"] in grouping["name"]


def test_a_store_that_cannot_be_written_passes_the_role_on_or_is_waited_out(stream, tmp_path):
    (broken := tmp_path / "broken").write_text("A file in the folder's place stops even root.")
    send(stream, page("1", "a b"))
    with ExitStack() as running:
        first = running.enter_context(WriterThread(with_state_dir(stream.settings, broken)))
        first.wait_until(lambda: first.health.failing == ["clusters"], "readiness to go off")
        assert stream.live_clusters() == set()
        writer = running.enter_context(WriterThread(stream.settings))
        reach(writer, stream, "a b")

        [store] = stream.settings.worker.state_dir.glob("*.sqlite")
        with closing(sqlite3.connect(store, timeout=60)) as meddler:
            # It fails after the event is confirmed, which must not publish the event twice.
            meddler.execute(
                "CREATE TRIGGER full BEFORE INSERT ON placements WHEN new.name = 'telegram:c'"
                " BEGIN SELECT raise(ABORT, 'disk full'); END"
            )
            send(stream, page("2", "c d"))
            writer.wait_until(lambda: writer.health.failing == ["clusters"], "readiness to go off")
            meddler.execute("DROP TRIGGER full")
        send(stream, page("3", "e f"))
        reach(writer, stream, "a b", "c d", "e f")
        writer.wait_until(lambda: not writer.health.failing, "readiness")
    assert [event["action"] for event in stream.events("clusters")] == ["created"] * 3


def test_a_huge_cluster_gets_through_refusals_and_an_outage_in_parts_that_fit(
    broker, tmp_path, monkeypatch
):
    monkeypatch.setattr(kafka_log, "PATIENCE_SECONDS", 3)
    chain = [page(str(n), " ".join(f"n{m}" for m in range(n, n + 31))) for n in range(0, 900, 30)]
    with (
        Relay(broker) as relay,
        Stream(broker, tmp_path, KAFKA__MAX_MESSAGE_BYTES=2**14) as stream,
        ExitStack() as refusal,
    ):
        kafka = stream.settings.kafka.model_copy(update={"brokers": relay.address})
        refusal.enter_context(stream.refusing("clusters"))
        send(stream, *chain[:20])
        with WriterThread(stream.settings.model_copy(update={"kafka": kafka})) as writer:
            writer.wait_until(lambda: writer.health.failing == ["clusters"], "a refusal")
            relay.cut()
            send(stream, *chain[20:])
            refusal.close()
            relay.mend()
            reach(writer, stream, " ".join(f"n{m}" for m in range(901)))
        assert len(last_values(stream, "clusters")) > 3
        assert all(len(message) < 2**14 for message in stream.messages("clusters"))


def test_workers_take_over_from_a_frozen_writer_and_a_killed_one(stream):
    records = [page("steady", "steady email:steady")]

    def send_and_check(round):
        records.extend(page(f"{round}-{n}", f"o{n} r{round}n{n}") for n in range(40))
        records.extend(page(f"bridge-{n}", f"o{n} o{n + round + 1}") for n in range(0, 40, 5))
        send(stream, *records)
        expected = clusters_of(encoded(record)[1] for record in records)
        return lambda: stream.wait_until(lambda: stream.live_clusters() == expected, "clusters")

    def writing(worker):
        return worker.metric("threatweave_cluster_writer")

    workers = [stream.start_worker(ENRICH__RULES_ONLY=True) for _ in range(2)]
    send_and_check(0)()
    [kept] = [key for key, members in ids(stream).items() if "telegram:steady" in members]
    second, first = sorted(workers, key=writing)

    check = send_and_check(1)
    first.process.send_signal(signal.SIGSTOP)
    second.wait_until(lambda: writing(second), "the take-over")
    check()
    send_and_check(2)()
    first.process.send_signal(signal.SIGCONT)
    stream.wait_until(lambda: writing(first) + writing(second) == 1, "a single writer")
    first, second = sorted(workers, key=writing)

    check = send_and_check(3)
    second.kill()
    first.wait_until(lambda: writing(first), "the take-over")
    check()
    assert "telegram:steady" in ids(stream)[kept]
