"""Stores and their two topics, as earlier formats left them."""

import gzip
import json
from pathlib import Path

import pytest

from tests.identity.world import World, page, sets
from tests.indicators.board import Board, report
from threatweave.state.clusters.explain import Explainer

RELEASED = Path(__file__).with_name("released")


def reopened(kind, folder, store_name, *topic_names):
    store = folder / "store.sqlite"
    store.write_bytes(gzip.decompress((RELEASED / f"{store_name}.db.gz").read_bytes()))
    world = kind(store, retention_days=100_000, start=False)
    for name, topic in zip(topic_names, world.topics, strict=True):
        records = map(json.loads, (RELEASED / f"{name}.jsonl").read_text().splitlines())
        topic.append([(key.encode(), value and value.encode()) for key, value in records])
    assert world.can_resume()
    world.restart()
    return world


@pytest.fixture(params=[1, 2])
def world(tmp_path, request):
    names = (f"{name}-{request.param}" for name in ("store", "evidence", "clusters"))
    world = reopened(World, tmp_path, *names)
    yield world
    world.database.close()


def test_it_opens_whole_with_nothing_to_read_again(world):
    replica = world.keeper.replica
    assert replica.offsets == (
        world.topics.evidence.end,
        world.topics.events.end,
    )
    before = world.id_of("a")
    world.settle()
    explanation = Explainer(replica).explain("telegram:a")
    assert (explanation.cluster_id, explanation.tlp) == (before, "red")
    assert [tie.note for tie in explanation.members if tie.note] == ["Same key"]
    assert [p.url for p in explanation.kept_apart[-1].pages] == ["https://forum.example/t/1"]


def test_its_ids_hubs_links_and_forget_list_stay_in_force(world):
    before = world.id_of("a")
    world.send(page("new", "a b d quiet_heron bitcoin:escrow"), page("again", "q s"), page("grown"))
    assert world.by_id[before] in sets("a b d linked")
    assert not any(sets("q s").pop() <= cluster for cluster in world.clusters)


@pytest.mark.parametrize("world", [2], indirect=True)
def test_only_a_one_sided_link_is_undone_and_the_markings_in_use_are_known(world):
    ids = set(world.by_id)
    [parted] = world.send()
    assert (world.by_id[parted.cluster_id], set(world.by_id)) == (*sets("a b linked"), ids)
    assert world.keeper.replica.store.markings == {"amber", "red"}
    before = world.by_id
    world.lose_store()
    assert (world.send(), world.by_id) == ([], before)


@pytest.mark.parametrize("world", [1], indirect=True)
def test_only_the_clusters_that_the_new_rules_change_are_published(world):
    before = world.by_id
    victims = world.id_of("victim")
    parted, kept = [event for event in world.send() if victims in (event.split_from, event.key)]
    assert (parted.split_from, kept.cluster_id, kept.revision) == (victims, victims, 2)
    assert world.clusters - set(before.values()) == sets(
        "a b linked", "victim email:victim", "bitcoin:fake email:fake qq:1"
    )
    world.lose_store()
    assert world.send() == []


@pytest.mark.parametrize("world", [3], indirect=True)
def test_a_store_of_format_3_keeps_its_ids_and_markings(world):
    assert (world.send(), world.clusters) == ([], sets("a b"))
    assert world.events()[-1].tlp == "red"


def test_an_indicator_store_of_format_1_still_knows_what_it_revoked(tmp_path):
    names = "indicator-store-1", "indicator-evidence-1", "indicators-1"
    board = reopened(Board, tmp_path, *names)
    board.settle()
    assert sum(entry.key.startswith(b"revoked/") for entry in board.topics.evidence.entries) == 1
    revivals = {e.indicator.value: e.revivals for e in board.send(report("2", "a b"))}
    assert revivals == {"a.example": 0, "b.example": 1}
    board.database.close()
