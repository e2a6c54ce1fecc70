"""Ids, revisions and the content of cluster events."""

import msgspec
import pytest

from tests.identity.world import World, link, names, page, sets
from threatweave.domain.clusters import Support
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.state.compacted import encoded


@pytest.fixture
def world():
    return World()


def test_an_event_has_the_fields_of_the_contract(world):
    world.send(page("feed-17", "a_77 email:a@example.org", score=0.97, models={"conre": "9"}))
    [entry] = world.topics.events.entries
    event = msgspec.json.decode(entry.value)
    assert entry.key.decode() == event.pop("cluster_id")
    assert len(event.pop("event_id")) == 32
    assert event == {
        "type": "cluster",
        "schema_version": 1,
        "tlp": "amber",
        "models": {"conre": "9", "clusters": "4"},
        "revision": 1,
        "action": "created",
        "members": [
            {"type": "email", "value": "a@example.org"},
            {"type": "telegram", "value": "a_77"},
        ],
        "member_count": 2,
        "evidence": [{"document_id": "feed-17", "score": 0.97}],
        "evidence_count": 1,
        "analyst_links": 0,
        "leads": [],
        "since": 1,
        "merged_from": [],
        "merged_into": None,
        "split_from": None,
        "part": 0,
        "parts": 1,
    }


def test_an_id_survives_growth(world):
    [created] = world.send(page("1", "b c"))
    [updated] = world.send(page("2", "a b", score=0.8))
    assert (updated.cluster_id, updated.revision) == (created.cluster_id, 2)
    assert updated.action == "updated"
    assert updated.evidence == [Support("1", 0.9), Support("2", 0.8)]


def test_the_oldest_id_wins_a_merge_and_the_other_redirects(world):
    [older] = world.send(page("1", "y z"))
    [larger] = world.send(page("2", "a b c d"))
    kept, retired = world.send(page("3", "a z"))
    assert (kept.cluster_id, kept.action) == (older.cluster_id, "merged")
    assert kept.merged_from == [retired.cluster_id] == [larger.cluster_id]
    assert (retired.action, retired.merged_into, retired.members) == ("merged", kept.cluster_id, [])


def test_a_recrawl_splits_and_the_largest_part_keeps_the_id(world):
    [whole] = world.send(page("1", "a b"), page("2", "c d e"), page("3", "b c"))
    small, large = world.send(page("3"))
    assert (large.cluster_id, large.action, large.member_count) == (whole.cluster_id, "split", 3)
    assert (small.split_from, small.action, small.member_count) == (whole.cluster_id, "split", 2)


def test_a_cluster_without_evidence_is_removed_and_its_id_not_used_again(world):
    [created] = world.send(page("1", "a b", tlp="red"))
    [removed] = world.send(page("1"))
    assert (removed.cluster_id, removed.action) == (created.cluster_id, "removed")
    assert (removed.members, removed.tlp) == ([], "red")
    [again] = world.send(page("1", "a b"))
    assert again.cluster_id != created.cluster_id


def test_duplicates_and_unchanged_recrawls_publish_nothing(world):
    record = page("1", "a b")
    world.send(record)
    assert world.send(record, page("1", "a b")) == []


def test_a_late_duplicate_does_not_undo_a_recrawl(world):
    first, second = page("1", "a b"), page("1", "a c")
    world.send(first, second)
    assert world.send(first) == []
    assert world.clusters == sets("a c")
    assert [entry[1:] for entry in world.topics.evidence.compacted()] == [encoded(second)]


def test_the_tlp_is_the_strictest_of_the_supporting_evidence(world):
    def tlp_after(record):
        return world.send(record)[-1].tlp

    assert tlp_after(page("1", "a b", tlp="clear")) == "clear"
    assert tlp_after(page("2", "a b", tlp="red")) == "red"
    assert tlp_after(page("2")) == "clear"
    assert tlp_after(link("a b", tlp="amber+strict")) == "amber+strict"


def test_evidence_past_the_first_thousand_is_counted_and_sets_the_tlp(world):
    pages = [page(str(n), "a b", tlp="clear") for n in range(1100)]
    [event] = world.send(*pages, page("last", "a b", score=0.6, tlp="red"))
    assert (len(event.evidence), event.evidence_count, event.tlp) == (1000, 1101, "red")


@pytest.mark.parametrize(("limit", "size"), [(512_000, 14_000), (16_384, 2_000)])
def test_a_huge_cluster_comes_whole_in_parts_that_fit(limit, size):
    world = World(max_event_bytes=limit)
    everyone = " ".join(f"email:用户{n}@example.org" for n in range(size))
    others = [
        page(f"{n}" * 500, "email:用户0@example.org email:用户1@example.org") for n in range(300)
    ]
    events = world.send(page("list", everyone), *others)
    assert world.clusters == sets(everyone)
    assert {(e.revision, e.parts, e.member_count) for e in events} == {(1, len(events), size)}
    assert len(events) > 1
    assert max(len(e.key) + len(e.value) for e in world.topics.events.entries) < limit * 0.9

    world.lose_store()
    assert world.send() == []
    world.send(page("list"))
    assert [entry.key.decode() for entry in world.topics.events.compacted()] == [events[0].key]


def test_a_merge_of_very_many_clusters_fits():
    world = World(max_event_bytes=16_384)
    world.send(*(page(str(n), f"a{n} b{n}") for n in range(600)))
    events = world.send(page("all", " ".join(f"a{n}" for n in range(600))))
    assert sum(event.merged_into is not None for event in events) == 599
    assert max(len(entry.value) for entry in world.topics.events.entries) < 16_384 * 0.9


@pytest.mark.parametrize("written", range(5))
def test_a_crash_between_any_two_events_keeps_the_ids(world, written):
    world.send(page("1", "a b"), page("2", "c d e"), page("3", "b c"), page("4", "p q"))
    world.send(page("5", "r s t"))
    divided, oldest, absorbed = map(world.id_of, "cpr")
    world.topics.events.accepts = written
    if written < 4:
        with pytest.raises(UnavailableError):
            world.send(page("3"), page("6", "q r"))
    else:
        world.send(page("3"), page("6", "q r"))
    world.lose_store()
    world.settle()
    assert world.clusters == sets("a b", "c d e", "p q r s t")
    assert (world.id_of("c"), world.id_of("r")) == (divided, oldest)
    assert [e.merged_into for e in world.events() if e.cluster_id == absorbed][-1] == oldest


@pytest.mark.parametrize("late_one_is_last", [True, False])
def test_a_former_writers_late_event_is_overruled(world, late_one_is_last):
    [first] = world.send(page("1", "a b"))
    stale = encoded(msgspec.structs.replace(first, revision=7))
    [right] = world.send(page("2", "b c"))
    world.topics.events.append([stale] if late_one_is_last else [stale, encoded(right)])
    [correction] = world.send()
    assert (correction.cluster_id, correction.revision) == (first.cluster_id, 8)
    assert correction.members == right.members


def test_a_writer_without_the_role_publishes_nothing(world):
    world.keeper._may_write = lambda: False
    world.write(page("1", "a b"), page("1", "a c"))
    assert not any(world.keeper.step() for _ in range(3))
    assert (world.topics.events.end, world.topics.evidence.end) == (0, 2)


def test_evidence_expires_but_analysts_links_stand():
    world = World(retention_days=30)
    world.send(page("1", "a b"), page("2", "c d"), link("x y"))
    world.days_passed = 29
    assert world.send() == []
    recrawl = page("2", "c d")
    recrawl.observed_at += 20 * 86_400_000
    world.write(recrawl)
    world.days_passed = 31
    world.settle()
    assert world.clusters == sets("c d", "x y")
    left = [entry.value for topic in world.topics for entry in topic.compacted()]
    assert len(left) == 4
    assert not any(names("a")[0].encode() in value for value in left)


def test_evidence_that_arrives_expired_is_never_published(world):
    assert world.send(page("1", "a b", at=1000)) == []


@pytest.mark.parametrize("junk", [b"", b"\xff\xfe", b"[1]", b'{"type": "page"}', b"[" * 100_000])
def test_records_that_are_not_ours_are_passed_over(world, junk):
    for topic in world.topics:
        topic.append([(b"\xffkey", junk), (b"", junk), (page("0").key.encode(), junk)])
    world.write(page("1", "a b"))
    world.settle()
    assert world.keeper.replica.published.totals() == (1, 2)


@pytest.mark.parametrize("topic", ["evidence", "events"])
def test_a_record_from_a_later_release_stops_the_writer(world, topic):
    getattr(world.topics, topic).append([(b"new/kind", b'{"type": "new", "schema_version": 3}')])
    with pytest.raises(SetupError, match="upgrade"):
        world.settle()


@pytest.mark.parametrize(("batches_a_round", "events"), [(100, 1), (2, 3)])
def test_a_backlog_is_published_in_rounds(world, monkeypatch, batches_a_round, events):
    monkeypatch.setattr("threatweave.state.replica.BATCH", 2)
    monkeypatch.setattr("threatweave.state.keeper.BATCHES_A_ROUND", batches_a_round)
    world.settle()
    assert len(world.send(*(page(str(n), "a b") for n in range(12)))) == events
