import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatweave.domain.errors import BadInputError
from threatweave.kafka import dead_letters
from threatweave.kafka.dead_letters import ARRIVAL, DeadLetterGuard, Inbound, Restorer, dead_letter
from threatweave.kafka.publisher import Record

LIMIT = 4096
blobs = st.none() | st.builds(lambda seed, n: seed * n, st.binary(max_size=8), st.integers(0, 2000))
names = st.sampled_from(["trace", "追踪", "__connect.errors.topic", "threatweave.part"])


def letters_of(message, text="bad"):
    return dead_letter(message, BadInputError(text), topic="dead", group="g", limit=LIMIT)


@settings(derandomize=True, deadline=None)
@given(blobs, blobs, st.lists(st.tuples(names, blobs), max_size=3))
def test_any_message_fits_the_limit_and_comes_back_whole(key, value, headers):
    message = Inbound(
        topic="raw", partition=1, offset=2, timestamp=3, key=key, value=value, headers=headers
    )
    letters = letters_of(message, "长" * 9000)
    restorer = Restorer()

    *early, last = map(restorer.restore, letters)

    assert all(letter.size <= LIMIT for letter in letters)
    assert not any(early)
    assert last == Record("raw", key, value, [*headers, (ARRIVAL, b"1/2/3")], timestamp=3)
    replayed = Inbound(topic="raw", partition=0, offset=9, timestamp=99, headers=last.headers)
    assert replayed.arrival == message.arrival


def test_parts_survive_a_retry_that_repeats_some():
    letters = letters_of(Inbound(topic="raw", partition=0, offset=0, value=bytes(3 * LIMIT)))
    restorer = Restorer()

    restored = filter(None, map(restorer.restore, [letters[1], *letters, *letters[2:]]))

    assert [record.value for record in restored] == [bytes(3 * LIMIT)]
    assert not restorer.incomplete


def test_a_foreign_record_is_refused():
    with pytest.raises(BadInputError):
        Restorer().restore(Record("dead", None, b"x", [("a", b"b")]))


def test_the_guard_bears_a_steady_share_and_a_bad_start(caplog):
    guard = DeadLetterGuard(share=0.5, window=10)
    guard.count([("raw", "malformed")] * 5 + [("raw", None)] * 10)
    guard.count([("raw", "malformed"), ("raw", None)] * 50)
    assert not guard.holds("raw")
    guard.count([("raw", "malformed")] * 2)
    assert guard.holds("raw")
    assert "raw is held back: 6 of its last 10 messages" in caplog.text


def test_a_healthy_topic_neither_hides_a_broken_one_nor_is_held_with_it():
    guard = DeadLetterGuard(0.5, 10)
    guard.count(([("pages", "malformed")] + [("reports", None)] * 9) * 6)
    assert guard.holds("pages")
    assert not guard.holds("reports")


@pytest.mark.parametrize(("reason", "held"), [("malformed", True), (None, False)])
def test_the_first_messages_after_a_hold_decide_the_next(monkeypatch, reason, held):
    guard = DeadLetterGuard(0.5, 10)
    with monkeypatch.context() as patch:
        patch.setattr(dead_letters, "HOLD_SECONDS", 0)
        guard.count([("raw", "malformed")] * 10)
    assert not guard.holds("raw")
    guard.count([("raw", reason)])
    assert guard.holds("raw") == held


def test_a_share_of_one_turns_the_guard_off():
    guard = DeadLetterGuard(1, 10)
    guard.count([("raw", "malformed")] * 100)
    assert not guard.holds("raw")
