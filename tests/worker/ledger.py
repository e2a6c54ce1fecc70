"""Seeded inputs, and the check of what came out against what should have."""

import hashlib
import json
import random
from collections import Counter
from typing import NamedTuple

from tests.indicators.board import Board
from threatweave.ingest.messages import read_message
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.clusters.page_evidence import page_evidence
from threatweave.state.compacted import encoded
from threatweave.state.indicators.report_evidence import report_evidence

OUTPUTS = ("entities", "documents")


def short_documents(count, seed, *, first=0):
    """Reports in two languages, and pages. The same hosts and vendors recur."""
    chance = random.Random(seed)
    documents = []
    for number in range(first, first + count):
        digest = hashlib.md5(b"%d" % number).hexdigest()
        vendor, mailbox = chance.randrange(2 + number // 8), chance.randrange(2)
        kind, content = chance.choice(
            [
                ("report", f"APT28 dropped {digest} from c{number // 8}.example[.]net."),
                ("report", f"海莲花使用的木马 {digest} 连接 c{number // 8}.example[.]net。"),
                (
                    "page",
                    f"To order, message me on Telegram @vendor_{vendor} or write to my email "
                    f"vendor{vendor}.{mailbox}@example.org.",
                ),
            ]
        )
        documents.append({"id": f"doc-{number}", "kind": kind, "content": content})
    return documents


def with_bad_messages(documents, every=50):
    messages = []
    for number, document in enumerate(documents):
        messages += [b'{"id": "cut-%d", "content": "' % number] * (number % every == 0)
        messages.append(document)
    return messages


def listed(records):
    """What the last of each key's records says, apart from its times and history."""
    events = map(json.loads, filter(None, dict(records).values()))
    said = ("status", "tlp", "confidence", "roles", "source_count")
    return {
        event["indicator"]["value"]: (
            [event[field] for field in said],
            sorted(name["value"] for name in event["indicates"]),
        )
        for event in events
    }


def indicators_of(evidence):
    """What a writer that meets no fault makes of these keys and values."""
    board = Board()
    board.topics.evidence.append(list(evidence))
    board.settle()
    return listed(entry[1:] for entry in board.topics.events.entries)


def pairs(messages):
    return [(message.key(), message.value()) for message in messages]


class Ledger(NamedTuple):
    events: dict[str, dict]
    """By event id."""
    dead_letters: set[bytes]
    clusters: set[frozenset[str]]
    indicators: dict[str, tuple]
    duplicates: int = 0

    def assert_same(self, other):
        assert self.events.keys() == other.events.keys(), "other events were published"
        for event_id, event in self.events.items():
            assert event == other.events[event_id], f"{event} is not {other.events[event_id]}"
        assert self.dead_letters == other.dead_letters
        assert self.clusters == other.clusters
        assert self.indicators == other.indicators

    @classmethod
    def expected(cls, messages, enricher):
        """What the library gives for these messages, with no broker."""
        good = [json.dumps(m).encode() for m in messages if isinstance(m, dict)]
        enrichments = list(enricher.enrich_many([read_message(m, kind="report") for m in good]))
        return cls(
            {event["event_id"]: event for found in enrichments for event in found.to_dicts()},
            {message for message in messages if isinstance(message, bytes)},
            clusters_of(encoded(page_evidence(found))[1] for found in enrichments),
            indicators_of(encoded(p) for found in enrichments for p in report_evidence(found)),
        )

    @classmethod
    def published(cls, stream):
        arrived = [event for topic in OUTPUTS for event in stream.events(topic)]
        events = {}
        for event in arrived:
            assert events.setdefault(event["event_id"], event) == event, "a duplicate differs"
        letters = {message.value() for message in stream.messages("dead_letters")}
        indicators = listed(pairs(stream.messages("indicators")))
        return cls(events, letters, stream.live_clusters(), indicators, len(arrived) - len(events))


def settle(stream, messages):
    """Waits for the last commit, checks that every input is accounted for, returns the ledger."""
    stream.wait_for_commits()
    for topic in (*OUTPUTS, "dead_letters"):
        stream.catch_up(topic)
    clusters = clusters_of(message.value() for message in stream.catch_up("evidence"))
    stream.wait_until(lambda: stream.live_clusters() == clusters, "the clusters")
    indicators = indicators_of(pairs(stream.catch_up("indicator_evidence")))
    stream.wait_until(
        lambda: listed(pairs(stream.messages("indicators"))) == indicators, "the indicators"
    )
    ledger = Ledger.published(stream)._replace(clusters=clusters, indicators=indicators)
    events = ledger.events.values()
    promised = {e["document"]["id"]: e["entity_count"] for e in events if e["type"] == "document"}
    assert promised.keys() == {m["id"] for m in messages if isinstance(m, dict)}
    assert Counter(promised) == Counter(e["document"]["id"] for e in events if "entity" in e)
    assert ledger.dead_letters == {m for m in messages if isinstance(m, bytes)}
    return ledger
