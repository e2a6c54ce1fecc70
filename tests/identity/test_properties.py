"""Whatever happens on the way, the topic ends as a batch recomputation says it should."""

import os
import random
from collections import defaultdict

import msgspec
import pytest

from tests.identity.faults import die_at_a_statement, send_through_faults
from tests.identity.reference import current, reference_clusters
from tests.identity.world import World, link, page
from threatweave.domain.clusters import AnalystLink, name_of
from threatweave.settings.state_options import ClusterOptions
from threatweave.state import keeper, replica
from threatweave.state.clusters import graph, indexing, policy
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.clusters.explain import Explainer

SEEDS = range(int(os.environ.get("THREATWEAVE_TEST_SEEDS", "25")))


def random_history(rng, relations):
    """Crawls and recrawls of a few owners' pages, dense enough in mistakes to meet every rule."""
    kinds = rng.choice([["telegram"], ["telegram", "email", "bitcoin", "onion"]])
    owners = [[f"{rng.choice(kinds)}:o{o}n{n}" for n in range(rng.randint(2, 4))] for o in range(7)]
    everyone = [name for owner in owners for name in owner]
    shared = rng.sample(everyone, 2)
    records = []
    for _ in range(rng.randint(10, 70)):
        if rng.random() < 0.1:
            records.append(link(" ".join(rng.sample(everyone, 2)), rng.choice(relations)))
            continue
        groups, free = [], set(everyone)
        for owner in rng.sample(owners, rng.choice([0, 1, 1, 1, 1, 2])):
            group = set(rng.sample(owner, rng.randint(1, len(owner))))
            group |= set(rng.sample(everyone, rng.choice([0, 0, 0, 1, 1, 2])))
            group |= set(shared[: rng.choice([0, 0, 0, 0, 1, 2])])
            if group & free:
                groups.append(" ".join(sorted(group & free)))
                free -= group
        records.append(
            page(
                f"doc-{rng.randrange(30)}",
                *groups,
                wording=f"w{rng.randrange(12)}",
                score=rng.choice([0.4, 0.8, 0.9, 0.9, 0.9]),
                tlp=rng.choice(["clear", "green", "amber", "red"]),
            )
        )
    return records, everyone


def content(world):
    """Everything in the live events but their ids, history and marking."""
    last = {event.key: event for event in world.events()}
    return sorted(
        msgspec.json.encode((e.members, e.evidence, e.evidence_count, e.analyst_links, e.leads))
        for e in last.values()
        if e.members
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_every_step_equals_the_batch_recomputation(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(keeper, "NAMES_A_STEP", rng.choice([1, 3, 1000]))
    records, _ = random_history(rng, ["must_link", None])
    world = World(hub_partners=rng.choice([2, 3, 4]), corroboration=rng.choice([2, 2, 3]))
    for count, record in enumerate(records, 1):
        world.send(record)
        assert world.clusters == reference_clusters(records[:count], world.options)


@pytest.mark.parametrize("seed", SEEDS)
def test_cannot_links_only_ever_cut_and_always_hold(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(keeper, "NAMES_A_STEP", rng.choice([1, 3, 1000]))
    records, _ = random_history(rng, ["must_link", "cannot_link", "cannot_link", None])
    world = World(hub_partners=rng.choice([3, 4]))
    for count, record in enumerate(records, 1):
        world.send(record)
        so_far = map(msgspec.json.encode, records[:count])
        assert world.clusters == clusters_of(so_far, world.options)
    apart = [
        set(record.pair)
        for record in current(records)
        if isinstance(record, AnalystLink) and record.relation == "cannot_link"
    ]
    uncut = reference_clusters(records, world.options)
    assert not any(pair <= cluster for pair in apart for cluster in world.clusters)
    assert all(any(cluster <= whole for whole in uncut) for cluster in world.clusters)
    assert {whole for whole in uncut if not any(pair <= whole for pair in apart)} <= world.clusters


@pytest.mark.parametrize("seed", SEEDS)
def test_shuffling_duplicates_crashes_and_late_writers_end_as_a_clean_run(seed, monkeypatch):
    rng = random.Random(seed)
    records, everyone = random_history(rng, ["must_link", "cannot_link", None])
    clean = World(hub_partners=3)
    forgotten = rng.sample(everyone, rng.choice([0, 0, 1, 2]))
    records += [clean.forget_record(name) for name in forgotten]
    clean.send(*records)

    monkeypatch.setattr(keeper, "NAMES_A_STEP", rng.choice([2, 1000]))
    monkeypatch.setattr(replica, "BATCH", rng.choice([3, 1000]))
    monkeypatch.setattr(keeper, "BATCHES_A_ROUND", rng.choice([1, 100]))
    world = World(hub_partners=3)
    send_through_faults(world, records, rng)

    assert world.clusters == clean.clusters
    assert content(world) == content(clean)
    left = b"".join(entry.value for topic in world.topics for entry in topic.compacted())
    assert not any(name.split(":")[1].encode() in left for name in forgotten)

    before = world.by_id
    for topic in world.topics:
        topic.compact()
    world.lose_store()
    assert world.send() == []
    assert world.by_id == before


@pytest.mark.parametrize("number", range(50))
def test_a_death_at_any_statement_loses_no_change_to_a_hub(number):
    world = World(hub_partners=2)
    records = [page("1", "a b escrow"), page("2", "c d escrow"), page("3", "e f help")]
    world.send(*records)
    later = [page("2", "c d"), page("4", "g h help")]
    world.write(*later)
    die_at_a_statement(world, number)
    world.send(last := page("5", "c d"))
    assert world.clusters == reference_clusters([*records, *later, last], world.options)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_hub_is_judged_by_the_same_sample_in_a_stream_as_in_a_batch(seed, monkeypatch):
    for module in (graph, indexing):
        monkeypatch.setattr(module, "SAMPLE", 3)
    records, _ = random_history(random.Random(seed), ["must_link"])
    world, at_once = World(hub_partners=2), World(hub_partners=2)
    for record in records:
        world.send(record)
    at_once.send(*records)
    assert world.keeper.replica.store.graph.hubs == at_once.keeper.replica.store.graph.hubs
    assert content(world) == content(at_once)


@pytest.mark.parametrize("seed", SEEDS)
def test_revisions_rise_and_every_redirect_leads_on(seed):
    rng = random.Random(seed)
    records, _ = random_history(rng, ["must_link", "cannot_link", None])
    world = World(hub_partners=3)
    for record in records:
        record.tlp = "amber"  # An event names no id that is marked above it.
        world.send(record)
    history = defaultdict(list)
    for event in world.events():
        history[event.cluster_id].append(event)
    assert len({event.event_id for event in world.events()}) == len(world.events())
    for events in history.values():
        assert [event.revision for event in events] == list(range(1, len(events) + 1))
        assert all(event.members for event in events[:-1]), "a retired id came back"
        if target := events[-1].merged_into:
            merge = next(e for e in history[target] if events[0].cluster_id in e.merged_from)
            assert merge.since <= events[0].since
            assert set(map(name_of, merge.members)) & set(map(name_of, events[-2].members))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_short_cut_for_large_groups_changes_nothing(seed, monkeypatch):
    monkeypatch.setattr(policy, "LARGE_GROUP", 2)
    records, _ = random_history(random.Random(seed), ["must_link"])
    options = ClusterOptions(corroboration=2 + seed % 2)
    found = clusters_of(map(msgspec.json.encode, records), options)
    assert found == reference_clusters(records, options)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_explanation_ties_every_member_to_an_earlier_one(seed):
    records, everyone = random_history(random.Random(seed), ["must_link", "cannot_link"])
    world = World(hub_partners=2 + seed % 2)
    world.send(*records)
    explainer = Explainer(world.keeper.replica)
    for name in filter(explainer.knows, everyone):
        explanation = explainer.explain(name)
        listed = [tie.identifier for tie in explanation.members]
        published = world.by_id.get(explanation.cluster_id, {name})
        assert sorted(map(name_of, listed)) == sorted(published)
        for index, tie in enumerate(explanation.members[1:], 1):
            assert tie.partner in listed[:index]
            assert tie.pages or tie.reason == "must_link"
        assert not {tie.identifier for tie in explanation.kept_apart} & set(listed)
