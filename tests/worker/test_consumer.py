from types import SimpleNamespace

import pytest
from faust.types import TP

from threatweave.worker.consumer import Backlog

PARTITION = TP("raw", 0)


def message(offset):
    return SimpleNamespace(
        tp=PARTITION, topic="raw", offset=offset, key=None, value=b"x", headers=None
    )


def test_the_commit_steps_over_gaps_but_never_over_an_unfinished_message():
    backlog, messages = Backlog(), [message(offset) for offset in (0, 7, 8)]
    for fetched in messages:
        backlog.add(fetched)

    with pytest.raises(RuntimeError):
        backlog.finish(messages[1])
    assert backlog.finished_to == {PARTITION: 0}
    backlog.finish(messages[0])
    backlog.finish(messages[1])
    assert backlog.finished_to == {PARTITION: 8}
    backlog.finish(messages[2])
    assert backlog.bytes.total() == 0


def test_the_commit_passes_a_marker_only_when_all_before_it_is_finished():
    backlog, fetched = Backlog(), message(4)
    backlog.add(fetched)
    backlog.read_to[PARTITION] = 6

    assert backlog.finished_to == {PARTITION: 4}
    backlog.finish(fetched)
    assert backlog.finished_to == {PARTITION: 6}


def test_a_copy_from_before_a_rebalance_is_not_the_refetched_message():
    backlog = Backlog()
    backlog.add(message(3))
    assert not backlog.holds(message(3))
