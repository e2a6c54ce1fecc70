"""Which crawl of a document counts, whatever the producers' clocks say."""

import itertools

import pytest

from tests.identity.world import World, page, sets
from threatweave.domain.statements import Arrival
from threatweave.state.compacted import now_ms
from threatweave.state.versions import observed_at

NOW = now_ms()


def crawl(members, partition, offset, seconds, *, by_broker=False):
    arrival = Arrival("pages", partition, offset, NOW + seconds * 1000, by_broker)
    return page("1", members, at=observed_at(arrival), arrival=arrival)


@pytest.mark.parametrize(
    "crawls",
    [
        pytest.param([crawl("a b", 0, 1, 120), crawl("y z", 0, 2, 0)], id="fast, then right"),
        pytest.param([crawl("a b", 0, 1, 0), crawl("y z", 0, 2, -3600)], id="right, then slow"),
        pytest.param([crawl("a b", 0, 1, 10**9), crawl("y z", 0, 2, -60)], id="absurd"),
        pytest.param([crawl("a b", 0, 9, 120), crawl("y z", 1, 2, 121)], id="fast and unkeyed"),
        pytest.param(
            [crawl("a b", 0, 1, 120), crawl("c d", 0, 2, -60), crawl("y z", 1, 1, 0)],
            id="a fast crawl that was replaced does not hide another partition's",
        ),
        pytest.param(
            [crawl("a b", 0, 1, 0, by_broker=True), crawl("y z", 0, 2, 0, by_broker=True)],
            id="one batch",
        ),
        pytest.param(
            [crawl("a b", 0, 900, -9, by_broker=True), crawl("y z", 0, 0, 0, by_broker=True)],
            id="a topic made anew",
        ),
        pytest.param([page("1", "a b", at=NOW - 1000), crawl("y z", 0, 0, 0)], id="an upgrade"),
    ],
)
def test_the_last_crawl_wins_in_any_order_of_processing(crawls):
    for order in itertools.permutations(crawls):
        world = World()
        for record in (*order, order[0]):
            world.send(record)
        assert world.clusters == sets("y z")
        world.topics.evidence.compact()
        world.lose_store()
        assert world.send() == []


def test_an_earlier_crawl_in_another_partition_does_not_return_when_the_last_expires():
    world = World(retention_days=1)
    world.send(crawl("a b", 0, 1, -7200), crawl("y z", 1, 1, 0))
    world.days_passed = 2
    assert [event.action for event in world.send()] == ["removed"]
    assert world.topics.evidence.compacted() == []
