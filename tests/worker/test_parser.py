from contextlib import closing

import pytest

from tests.worker.misbehaving import misbehave, refuse_to_start
from threatweave.domain.errors import SetupError
from threatweave.worker.parser import ParserProcess


def parse(parser, *values):
    results = parser.parse([(value, "report") for value in values])
    return [getattr(result, "reason", result) for result in results]


@pytest.mark.parametrize(
    ("value", "reason"),
    [(b"spin", "poison"), (b"sleep", "poison"), (b"exit", "poison"), (b"grow", "too_large")],
)
def test_only_the_culprit_fails(value, reason):
    with closing(ParserProcess(misbehave, seconds=0.4, memory_mb=256)) as parser:
        assert parse(parser, b"a", value, b"b") == [b"A", reason, b"B"]


def test_a_child_killed_from_outside_condemns_no_message():
    with closing(ParserProcess(misbehave, seconds=60, memory_mb=256)) as parser:
        parser.process.kill()
        assert parse(parser, b"a", b"b") == [b"A", b"B"]


def test_a_child_that_cannot_start_is_a_wrong_setup():
    with pytest.raises(SetupError, match="no patterns"):
        ParserProcess(refuse_to_start, seconds=60, memory_mb=256)
