"""When a store is resumed, and when it is not to be trusted."""

import os
import sqlite3
import stat

import pytest

from tests.identity.world import World, page
from threatweave.settings import Settings
from threatweave.settings.state_options import ClusterOptions
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.store_files import delete_unused_stores, writers_replica


@pytest.fixture
def settings(tmp_path):
    return Settings(worker={"state_dir": tmp_path / "state"})


def topics_with(*records):
    world = World()
    world.send(*records)
    return world.topics


@pytest.fixture
def topics(settings):
    topics = topics_with(page("1", "a b"), page("2", "c d"))
    with writers_replica(settings, ClusterReplica, topics) as replica:
        replica.catch_up()
    return topics


def resumes_at(settings, topics):
    with writers_replica(settings, ClusterReplica, topics) as replica:
        return replica.offsets[0]


def test_a_store_is_resumed_and_private(settings, topics):
    assert resumes_at(settings, topics) == 2
    [store] = settings.worker.state_dir.glob("*.sqlite")
    assert stat.S_IMODE(store.stat().st_mode) == 0o600


@pytest.mark.parametrize("records", [0, 1, 5])
def test_a_store_of_topics_that_were_made_anew_is_not(settings, topics, records):
    assert resumes_at(settings, topics_with(*(page(f"p{n}", "x y") for n in range(records)))) == 0


def test_nor_is_one_made_by_other_rules(settings, topics):
    stricter = settings.model_copy(update={"clusters": ClusterOptions(min_score=0.95)})
    assert resumes_at(stricter, topics) == 0


def test_nor_one_so_old_that_it_may_have_missed_tombstones(settings, topics):
    for path in settings.worker.state_dir.iterdir():
        os.utime(path, (1e9, 1e9))
    assert resumes_at(settings, topics) == 0


def test_writers_that_share_a_folder_never_share_a_store(settings, topics):
    with writers_replica(settings, ClusterReplica, topics) as first:
        assert resumes_at(settings, topics) == 0
        assert len(list(settings.worker.state_dir.glob("*.sqlite"))) == 2
        delete_unused_stores(settings, ClusterReplica)
        assert len(list(settings.worker.state_dir.glob("*.sqlite"))) == 1
        assert first.offsets[0] == 2
    assert resumes_at(settings, topics) == 2


def test_a_damaged_store_is_dropped_for_the_next_try(settings, topics):
    [store] = settings.worker.state_dir.glob("*.sqlite")
    store.write_bytes(b"not a database" * 1000)
    with pytest.raises(sqlite3.DatabaseError):
        resumes_at(settings, topics)
    assert resumes_at(settings, topics) == 0
