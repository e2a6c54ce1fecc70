"""A bad document costs only itself, a slow one only its partition, and a flood only its topic."""

import gzip

from tests.worker import faulty_worker as faults
from tests.worker.ledger import short_documents
from tests.worker.test_worker import RULES_ONLY, headers_of
from tests.worker.triton_gateway import TritonGateway, holds_token
from threatweave.kafka.publisher import Record

SECRET = "victim-77.example.net"


def ids(events):
    return sorted(event["document"]["id"] for event in events)


def reasons(letters):
    return {letter.key().decode(): headers_of(letter)["threatweave.reason"] for letter in letters}


def test_each_poison_document_is_set_aside_alone(stream):
    expected = dict.fromkeys(
        (faults.CRASH, faults.HANG, faults.RAISE, faults.BREAK_MODELS, faults.HANG_MODELS), "poison"
    )
    expected[faults.GROW_MODELS] = "too_large"
    poison = [{"id": word, "content": f"{word} {SECRET}"} for word in expected]
    good = short_documents(len(poison), seed=2)
    stream.send([m for pair in zip(poison, good, strict=True) for m in pair], partition=0)
    bomb = gzip.compress(bytes(2**20)) * 4096
    stream.publisher.publish([Record(stream.topic("reports"), b"bomb", bomb)])
    worker = stream.start_worker(
        faulty=True, WORKER__PARSE_SECONDS=2, WORKER__ENRICH_SECONDS=2, **RULES_ONLY
    )

    documents = stream.wait_for("documents", len(good))
    letters = stream.wait_for_messages("dead_letters", len(poison) + 1)

    assert ids(documents) == [message["id"] for message in good]
    assert reasons(letters) == expected | {"bomb": "too_large"}
    assert worker.metric("threatweave_parser_restarts_total") >= 4
    assert worker.stop() == 0
    assert stream.committed() == len(good) + len(letters)
    assert SECRET not in worker.log + str([letter.headers() for letter in letters])


def test_a_slow_document_past_the_backlog_limit_holds_up_only_its_partition(stream, tmp_path):
    slow = {"id": "slow", "content": f"{faults.WAIT_FOR}{tmp_path / 'go'} {'calm ' * 2**14}"}
    behind, beside, pages = (short_documents(40, seed=4, first=first) for first in (0, 40, 80))
    stream.send([slow, *behind], partition=0)
    worker = stream.start_worker(
        faulty=True, WORKER__BACKLOG_BYTES=2**16, WORKER__BATCH_SIZE=4, **RULES_ONLY
    )
    worker.wait_until((tmp_path / "go.pid").exists, "the slow document to start")

    stream.send(beside, partition=1)
    stream.send(pages, "pages")

    assert set(ids(stream.wait_for("documents", 80))) == {m["id"] for m in beside + pages}
    worker.wait_until(lambda: stream.committed() == 80, "the other partitions' commits")
    (tmp_path / "go").touch()
    rest = stream.wait_for("documents", 121)[80:]
    assert set(ids(rest)) == {message["id"] for message in (slow, *behind)}


def test_a_flood_of_malformed_messages_holds_back_only_its_topic(stream):
    stream.send([b'{"id": "cut-%d", "content": "' % number for number in range(3000)], "pages")
    worker = stream.start_worker(**RULES_ONLY)
    worker.wait_for_log(f"{stream.topic('pages')} is held back")

    stream.send(short_documents(50, seed=5))

    stream.wait_for("documents", 50)
    assert len(stream.catch_up("dead_letters")) < 3000
    worker.wait_until(
        lambda: worker.metric("threatweave_topic_held", topic=stream.topic("pages")), "the metric"
    )
    assert worker.metric("threatweave_topic_held", topic=stream.topic("reports")) == 0
    assert worker.get("/readyz")[0] == 200
    assert worker.stop() == 0
    assert stream.committed() == 50 + len(stream.catch_up("dead_letters"))


def test_tombstones_are_skipped(stream):
    stream.publisher.publish([Record(stream.topic("pages"), b"%d" % n, None) for n in range(1500)])
    stream.send(short_documents(4, seed=6), "pages")
    worker = stream.start_worker(**RULES_ONLY)

    worker.wait_until(lambda: stream.committed() == 1504, "the last commit")

    assert len(stream.catch_up("documents")) == 4
    assert stream.catch_up("dead_letters") == []
    assert worker.metric("threatweave_tombstones_total") == 1500
    assert "held back" not in worker.log


def test_a_document_that_triton_always_fails_is_a_dead_letter(stream, triton):
    first, last = short_documents(2, seed=7)
    stream.send([first, {"id": "cursed", "content": "A banana was seen."}, last], partition=0)
    with TritonGateway(triton.url) as models:
        models.refuses = holds_token("banana")
        worker = stream.start_worker(ENRICH__TRITON__URL=models.url, CLUSTERS__ENABLED=False)

        assert ids(stream.wait_for("documents", 2)) == [first["id"], last["id"]]
        assert reasons(stream.wait_for_messages("dead_letters", 1)) == {"cursed": "poison"}
        assert worker.get("/readyz")[0] == 200
