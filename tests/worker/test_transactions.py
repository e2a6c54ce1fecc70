"""Producers that write in transactions, whose markers take offsets of their own."""

import json

from confluent_kafka import Producer

from tests.worker.servers import DEADLINE_SECONDS


def test_only_committed_messages_are_enriched_and_no_lag_is_left(stream, broker):
    producer = Producer({"bootstrap.servers": broker, "transactional.id": stream.topic("reports")})
    producer.init_transactions(DEADLINE_SECONDS)

    def begin(name, partition):
        producer.begin_transaction()
        value = json.dumps({"id": name, "content": "calm"})
        producer.produce(stream.topic("reports"), value, partition=partition)
        assert producer.flush(DEADLINE_SECONDS) == 0

    def enriched():
        return [json.loads(m.value())["document"]["id"] for m in stream.catch_up("documents")]

    def shows_no_lag():
        lines = worker.get("/metrics")[1].splitlines()
        lags = [line.split()[-1] for line in lines if line.startswith("threatweave_consumer_lag")]
        return set(lags) == {"0.0"}

    worker = stream.start_worker(ENRICH__RULES_ONLY=True, CLUSTERS__ENABLED=False)
    for name, partition in (("aborted", 0), ("kept", 0), ("aborted alone", 1)):
        begin(name, partition)
        end = producer.commit_transaction if name == "kept" else producer.abort_transaction
        end(DEADLINE_SECONDS)
    begin("open", 0)

    worker.wait_until(lambda: stream.committed() == 6, "a commit past the three markers")
    worker.wait_until(shows_no_lag, "the lag to go")
    assert enriched() == ["kept"]

    producer.commit_transaction(DEADLINE_SECONDS)

    worker.wait_until(lambda: stream.committed() == 8, "a commit past the last marker")
    assert enriched() == ["kept", "open"]
