"""Nothing at a lower marking reveals what a higher one said."""

import random

import msgspec
import pytest

from tests.identity.reference import current
from tests.identity.test_properties import SEEDS, random_history
from tests.identity.world import World, link, names, page
from threatweave.domain.clusters import name_of
from threatweave.domain.tlp import is_within
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.clusters.explain import Explainer


def public(document_id, *groups):
    return page(document_id, *groups, tlp="clear")


@pytest.fixture
def world():
    """Two public clusters. The smaller has the older id."""
    world = World()
    world.send(public("1", "a b"))
    world.send(public("2", "c d e"))
    return world


@pytest.mark.parametrize("secret", [page("3", "b c", tlp="red"), link("b c", tlp="red")])
def test_a_redirect_is_as_secret_as_the_merge(world, secret):
    kept, retired = world.send(secret)
    assert (kept.tlp, retired.tlp, retired.merged_into) == ("red", "red", kept.cluster_id)


def test_an_id_does_not_pass_from_one_public_cluster_to_another_through_a_secret_link(world):
    before = world.id_of("a")
    world.send(link("b c", tlp="red"))
    world.lose_store()
    events = world.send(link("b c", None))
    assert world.id_of("a") == before
    assert {(e.tlp, e.split_from, e.action == "split") for e in events} == {("clear", None, False)}


def test_an_id_with_none_of_its_public_members_left_stays_secret(world):
    before = world.id_of("a")
    world.send(page("3", "b c", tlp="red"))
    created, retired = world.send(public("1"), public("3"))
    assert (created.tlp, created.action, created.merged_from) == ("clear", "created", [])
    assert (retired.tlp, retired.cluster_id) == ("red", before)
    assert retired.merged_into == created.cluster_id


def test_a_cut_is_as_secret_as_the_cannot_link(world):
    [cut] = world.send(link("c e", "cannot_link", tlp="red"))
    [removed] = world.send(link("a b", "cannot_link", tlp="red"))
    [grown] = world.send(public("4", " ".join(member.value for member in cut.members)))
    assert (cut.tlp, removed.tlp, grown.tlp) == ("red", "red", "red")
    assert Explainer(world.keeper.replica).explain("telegram:a").tlp == "red"


def test_a_hub_that_only_secret_pages_show_does_not_leave_a_public_cluster_in_public(world):
    events = world.send(*(page(f"s{n}", f"e x{n} email:y{n}", tlp="red") for n in range(4)))
    [left] = [event for event in events if event.cluster_id == world.id_of("c")]
    assert ([*map(name_of, left.members)], left.tlp) == (names("c d"), "red")


def test_secret_evidence_that_changes_nothing_leaves_a_cluster_public(world):
    vendors = [public(f"v{n}", f"escrow v{n} email:v{n}") for n in range(5)]
    world.send(*vendors, page("s", "escrow p q", tlp="red"), link("a c", "cannot_link", tlp="red"))
    events = world.send(public("3", "a b"), public("v5", "escrow v5 email:v5"))
    assert [event.tlp for event in events] == ["clear", "clear"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_reader_learns_only_what_the_evidence_under_its_ceiling_gives(seed):
    rng = random.Random(seed)
    records, _ = random_history(rng, ["must_link", "cannot_link", None])
    ceiling = rng.choice(["clear", "green", "amber"])
    for record in records:
        record.tlp = rng.choice(["clear", "clear", ceiling, "red"])
    world, shown = World(hub_partners=rng.choice([2, 3])), {}
    for count, record in enumerate(records, 1):
        before = dict(shown)
        if not (events := [e for e in world.send(record) if is_within(e.tlp, ceiling)]):
            continue
        allowed = [r for r in current(records[:count]) if is_within(r.tlp, ceiling)]
        clusters = clusters_of(map(msgspec.json.encode, allowed), world.options)
        for event in events:
            shown[event.cluster_id] = members = frozenset(map(name_of, event.members))
            earlier = before.get(event.cluster_id, frozenset())
            if members:
                assert members in clusters
                assert members & earlier or not earlier
                pages = {getattr(r, "document_id", None) for r in allowed}
                assert {support.document_id for support in event.evidence} <= pages
            elif event.merged_into:
                assert earlier & shown[event.merged_into]
            else:
                assert earlier and not any(earlier & cluster for cluster in clusters)
            for related in filter(None, [*event.merged_from, event.split_from]):
                assert members & before[related]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_marking_is_left_higher_than_a_rebuild_would_make_it(seed):
    rng = random.Random(seed)
    records, _ = random_history(rng, ["must_link", "cannot_link", None])
    world = World(hub_partners=rng.choice([2, 3]))
    for record in records:
        world.send(record)
        assert not published_by_a_rebuild(world)


def published_by_a_rebuild(world):
    end, keeper = world.topics.events.end, world.new_keeper(world.new_database())
    while not keeper.step():
        pass
    return world.events(end)
