"""The records follow from the current evidence alone, and each view from that under its ceiling."""

import random
from collections import defaultdict

import pytest
from msgspec.structs import replace

from tests.identity.faults import send_through_faults
from tests.identity.reference import current
from tests.identity.test_properties import SEEDS
from tests.indicators.board import Board, report, verdict
from threatweave.domain.indicators import IndicatorView
from threatweave.domain.tlp import TLP_LEVELS, is_within
from threatweave.state import keeper, replica
from threatweave.state.indicators.report_evidence import AnalystVerdict

NAMES = ["a", "b", "c", "ipv4:192.0.2.1", "ipv4:192.0.2.2"]
HISTORY = ("event_id", "revision", "created", "modified", "revivals", "withdrawal")


def random_history(rng):
    def record():
        tlp = rng.choice(TLP_LEVELS)
        if rng.random() < 0.15:
            return verdict(rng.choice(NAMES), rng.choice(["benign", "malicious", None]), tlp=tlp)
        return report(
            f"doc-{rng.randrange(6)}",
            " ".join(rng.sample(NAMES, rng.randrange(3))),
            tlp=tlp,
            days_ago=rng.choice([0, 3, 50, 170, 400]),
            roles=rng.sample(["c2", "phishing"], rng.randrange(2)),
            indicates=rng.sample(["Glimmer", "GLIMMER", "Moth"], rng.randrange(2)),
            source=rng.choice([None, "rss", "mail"]),
        )

    return [record() for _ in range(rng.randint(10, 50))]


def fields(view, leave_out=()):
    return {
        name: getattr(view, name)
        for name in IndicatorView.__struct_fields__
        if name not in leave_out
    }


def listed(board):
    """What each ceiling's view says of the values that are not withdrawn."""
    return {
        (value, ceiling): fields(view, HISTORY)
        for value, event in board.records.items()
        for ceiling in TLP_LEVELS
        if (view := event.view(ceiling)) and view.status != "withdrawn"
    }


def accused(records):
    """The rule in its plainest form: the values that should not be withdrawn."""
    rulings = {
        r.name: r.ruling for r in current(records) if isinstance(r, AnalystVerdict) and r.name
    }
    names = {a.name for r in current(records) for a in getattr(r, "accusations", ())}
    return {n.partition(":")[2] for n in names | rulings.keys() if rulings.get(n) != "benign"}


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffling_duplicates_crashes_and_late_writers_end_as_a_clean_run(seed, monkeypatch):
    rng = random.Random(seed)
    records, clean = random_history(rng), Board()
    clean.send(*current(records))
    assert {value for value, ceiling in listed(clean) if ceiling == "red"} == accused(records)

    monkeypatch.setattr(keeper, "NAMES_A_STEP", rng.choice([2, 1000]))
    monkeypatch.setattr(replica, "BATCH", rng.choice([3, 1000]))
    board = Board()
    send_through_faults(board, records, rng)
    assert listed(board) == listed(clean)
    for event in board.events():
        for ceiling in filter(event.view, TLP_LEVELS):
            view, last = event.view(ceiling), board.records[event.indicator.value].view(ceiling)
            assert view.revision < last.revision or fields(view) == fields(last)
            assert view.modified < last.modified or fields(view) == fields(last)

    for topic in board.topics:
        topic.compact()
    board.lose_store()
    assert board.send() == []


def what_a_sink_gets(board, ceiling):
    views = defaultdict(list)
    for view in filter(None, (event.view(ceiling) for event in board.events())):
        if views[view.indicator][-1:] != [fields(view)]:
            views[view.indicator].append(fields(view))
    return views


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sink_gets_the_very_same_with_and_without_what_is_above_its_ceiling(seed):
    rng = random.Random(seed)
    ceiling, whole, censored = rng.choice(TLP_LEVELS[:-1]), Board(), Board()
    for record in random_history(rng):
        whole.days_passed = censored.days_passed = whole.days_passed + rng.choice([0, 0, 0.5, 9])
        whole.send(record)
        # A version that is marked higher still replaces the earlier one.
        empty = {"name": None} if isinstance(record, AnalystVerdict) else {"accusations": []}
        censored.send(record if is_within(record.tlp, ceiling) else replace(record, **empty))
    assert what_a_sink_gets(whole, ceiling) == what_a_sink_gets(censored, ceiling)

    for event in whole.events():
        assert all(is_within(view.tlp, event.tlp) for view in event.under.values())
        if is_within(event.tlp, ceiling):
            assert fields(event, HISTORY) == fields(event.view(ceiling), HISTORY)
    for views in what_a_sink_gets(whole, "red").values():
        assert [view["revision"] for view in views] == list(range(1, len(views) + 1))
