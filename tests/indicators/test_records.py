"""What an indicator's record says, and how it changes."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from tests.export.validation import validator
from tests.indicators.board import START, Board, report, verdict
from threatweave import Enricher
from threatweave.domain.entities import Indicated
from threatweave.domain.statements import Arrival
from threatweave.state.compacted import from_ms
from threatweave.state.indicators.report_evidence import report_evidence

NOW = from_ms(START)


@pytest.fixture
def board():
    return Board()


def evidence(content, offset=0, max_bytes=2**20, **fields):
    found = Enricher(rules_only=True).enrich({"id": "feed-17", "content": content, **fields})
    return report_evidence(found, Arrival("raw", 0, offset, START), max_bytes)


def test_one_record_sums_up_all_documents(board):
    board.send(report("old", "a", days_ago=30, roles=["phishing"], indicates=["glimmer"]))
    new = report("new", "a", days_ago=2, roles=["c2"], indicates=["Glimmer", "Moth"], source="rss")
    [event] = board.send(new)
    assert (event.revision, event.status, event.created) == (2, "active", NOW)
    assert event.modified > event.created
    assert [NOW - time for time in (event.first_seen, event.last_seen, event.valid_until)] == [
        timedelta(days) for days in (30, 2, -178)
    ]
    assert event.roles == ["c2", "phishing"]
    assert event.indicates == [Indicated("malware", name, 0.9) for name in ("Glimmer", "Moth")]
    assert ([s.document_id for s in event.sources], event.source_count) == (["new", "old"], 2)
    validator("indicator").validate(msgspec.json.decode(board.topics.events.entries[-1].value))


def test_confidence_rises_with_sources_and_not_with_one_sources_documents(board):
    sent = [report(str(n), "a", source=source) for n, source in enumerate("xxyz")]
    assert [board.send(record)[0].confidence for record in sent] == [0.9, 0.9, 0.99, 0.99]


def test_a_corrected_report_withdraws_what_only_it_said(board):
    board.send(*evidence("C2 servers: one.example[.]net and two.example[.]net"))
    board.send(report("other", "domain:two.example.net"))
    board.send(*evidence("Correction: we were wrong.", offset=1))
    assert {value: (e.status, e.source_count) for value, e in board.records.items()} == {
        "one.example.net": ("withdrawn", 0),
        "two.example.net": ("active", 1),
    }


def test_a_report_of_2016_is_expired_and_one_dated_ahead_counts_from_its_arrival(board):
    [old] = board.send(*evidence("C2: one.example[.]net", published_at="2016-03-01T00:00:00Z"))
    assert (old.status, old.first_seen) == ("expired", datetime(2016, 3, 1, tzinfo=UTC))
    ahead = evidence("C2: two.example[.]net", id="2", published_at="2999-01-01T00:00:00Z")
    assert board.send(*ahead)[0].last_seen == NOW


def test_a_record_expires_on_time_and_leaves_after_its_evidence():
    board = Board(retention_days=30)
    board.send(report("1", "a ipv4:192.0.2.1"))

    def after(days):
        board.days_passed = days
        return [(event.indicator.type, event.status) for event in board.send()]

    assert after(59.99) == []
    assert after(60) == [("ipv4", "expired")]
    assert after(180) == [("domain", "expired")]
    assert after(210) == [("domain", "withdrawn"), ("ipv4", "withdrawn")]
    assert (after(239), len(board.records)) == ([], 2)
    assert after(240) == []
    assert board.topics.events.compacted() == []
    assert not any(b".example" in entry.value for entry in board.topics.evidence.compacted())


def test_an_analyst_overrules_every_document_until_the_verdict_is_withdrawn(board):
    [first] = board.send(report("1", "a"))
    [gone] = board.send(verdict("a", "benign"))
    [still] = board.send(report("2", "a"))
    assert (gone.status, gone.analyst, still.status) == ("withdrawn", "benign", "withdrawn")
    board.days_passed = 1
    [back] = board.send(verdict("a", None))
    assert (back.status, back.analyst, back.revivals) == ("active", None, 1)
    assert back.created == back.modified > first.created == still.created


def test_a_verdict_needs_no_document(board):
    assert board.send(verdict("a", "benign")) == []
    [event] = board.send(verdict("a", "malicious"))
    assert (event.status, event.confidence, event.source_count) == ("active", 1, 0)
    assert [event.status for event in board.send(verdict("a", None))] == ["withdrawn"]


def test_a_restricted_report_neither_shows_in_a_public_indicator_nor_hides_it(board):
    [public] = board.send(report("1", "a", tlp="clear"))
    [event] = board.send(report("2", "a", tlp="red", indicates=["Secret"]))
    assert (event.tlp, event.source_count, event.view("red")) == ("red", 2, event)
    assert event.view("amber").event_id == public.event_id


def test_a_report_that_is_marked_higher_is_withdrawn_below(board):
    board.send(report("1", "a", tlp="green"))
    [event] = board.send(report("1", "a", tlp="red"))
    view = event.view("amber")
    assert (event.status, view.status, view.tlp, view.sources) == (
        "active",
        "withdrawn",
        "green",
        [],
    )
    assert event.view("clear") is None


def test_a_long_feed_comes_in_parts_that_count_only_together(board):
    feed = "Indicators of compromise\n" + "\n".join(f"c{n}.example[.]net" for n in range(900))
    first, again = evidence(feed, 0, 2**14), evidence("\n" + feed, 1, 2**14)
    assert len(first) > 2
    assert max(len(msgspec.json.encode(part)) for part in first) < 2**14
    assert len(board.send(*first)) == 900
    assert [board.send(part) for part in again] == [[]] * len(again)
    assert len(board.topics.evidence.compacted()) == len(again)


def test_no_event_is_larger_than_its_topic_takes():
    board = Board(max_event_bytes=2**14)
    levels = ["clear", "green", "amber", "amber+strict", "red"]
    board.send(
        *(
            report(
                "长" * 200 + str(n), f"{'a' * 700} {'b' * 9000}", tlp=tlp, indicates=[f"{n}" * 99]
            )
            for n, tlp in enumerate(levels * 10)
        )
    )
    [entry] = board.topics.events.entries
    assert len(entry.value) < 2**14 * 0.95
    assert board.keeper.replica.skipped == 1


@pytest.mark.parametrize("was_withdrawn", [False, True])
def test_a_forgotten_identifier_is_withdrawn_and_then_deleted(tmp_path, was_withdrawn):
    board = Board(tmp_path / "store.sqlite")
    named = "email:quiet_heron@example.org url:https://x.example/?to=quiet_heron%40example.org a"
    board.send(report("1", named), report("by-quiet_heron@example.org", "b"))
    board.send(*[report("1", "a")] * was_withdrawn)
    board.send(board.forget_record("*:quiet_heron@example.org"))
    board.send(report("2", named), verdict("email:quiet_heron@example.org", "malicious"))
    last = {event.indicator.type: event.status for event in board.events()}
    assert last == {"email": "withdrawn", "url": "withdrawn", "domain": "active"}
    left = [entry.value for topic in board.topics for entry in topic.compacted()]
    left += [path.read_bytes() for path in tmp_path.iterdir()]
    assert b"quiet_heron" not in b"".join(left)
    assert board.records.keys() == {"a.example", "b.example"}
    board.database.close()
