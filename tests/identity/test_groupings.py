"""Clusters and forgetting on the STIX topic."""

import json

from tests.identity.test_redaction import OWNED, enrich, published
from tests.identity.world import World, page
from threatweave.settings import Settings
from threatweave.state.clusters.groupings import cluster_groupings, revoked_groupings
from threatweave.state.forgetting import ForgetList

SETTINGS = Settings(exports={"stix": True})


def groupings(records):
    bundles = [json.loads(record.value) for record in records if record.topic == "threat.stix"]
    return [item for bundle in bundles for item in bundle["objects"] if item["type"] == "grouping"]


def exported(world, *evidence):
    start = world.topics.events.end
    world.send(*evidence)
    records = [entry[1:] for entry in world.topics.events.entries[start:]]
    return groupings(cluster_groupings(SETTINGS, records))


def test_neither_end_of_a_red_merge_is_exported():
    world = World()
    assert len(exported(world, page("1", "a b", tlp="clear"), page("2", "c d", tlp="clear"))) == 2
    assert exported(world, page("3", "b c", tlp="red")) == []


def test_a_part_that_a_cluster_no_longer_needs_is_revoked():
    world = World(max_event_bytes=2**14)
    first, second = exported(world, page("1", " ".join(f"n{n}" for n in range(300))))
    kept, revoked = exported(world, page("1", "n0 n1"))
    assert (kept["id"], len(kept["object_refs"])) == (first["id"], 2)
    assert (revoked["id"], revoked["revoked"]) == (second["id"], True)


def test_a_documents_grouping_is_revoked_without_naming_a_member():
    [given] = groupings(published(enrich(), ForgetList()))
    members = tuple(map(":".join, OWNED))
    records = list(revoked_groupings(SETTINGS, [(members, "amber"), (members, "red")]))
    [revoked] = groupings(records)
    assert (revoked["id"], revoked["revoked"]) == (given["id"], True)
    assert revoked["modified"] > given["modified"]
    assert not set(revoked["object_refs"]) & set(given["object_refs"])
