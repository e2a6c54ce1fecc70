"""Which crawl replaces which."""

import msgspec
import pytest

from tests.identity.world import World, live_clusters, names, sets
from threatweave.domain.clusters import Group, PageEvidence
from threatweave.domain.events import stable_id
from threatweave.enrich import Enricher
from threatweave.settings import Settings
from threatweave.state.clusters.page_evidence import page_evidence
from threatweave.state.compacted import now_ms
from threatweave.state.forgetting import ForgetList
from threatweave.worker.outputs import outputs_of


@pytest.fixture(scope="module")
def enricher():
    return Enricher(rules_only=True)


def crawl(enricher, url, members, **fields):
    record = page_evidence(enricher.enrich({"id": "1", "url": url, "content": "", **fields}))
    return msgspec.structs.replace(record, groups=[Group(names(members), 0.9, members)])


def clusters(world):
    return set(live_clusters(entry.value for entry in world.topics.events.compacted()).values())


def test_an_error_page_leaves_no_evidence(enricher):
    def topics(status):
        result = enricher.enrich({"content": "Sorry", "status_code": status}, kind="page")
        outputs = outputs_of(result, Settings(), None, ForgetList())
        return {record.topic for record in outputs.findings + outputs.closing}

    assert topics(200) - topics(503) == {"threat.identity.evidence", "threat.indicators.evidence"}


def test_pages_with_one_id_and_no_source_are_told_apart_by_their_urls(enricher):
    world = World()
    world.send(crawl(enricher, "https://a.example/", "a b"))
    world.send(crawl(enricher, "https://b.example/", "c d"))
    assert clusters(world) == sets("a b", "c d")


def test_stored_evidence_stands_until_its_own_page_is_crawled_again(enricher):
    world = World()
    world.send(
        PageEvidence(
            subject="page/" + stable_id(None, "1"),
            observed_at=now_ms() - 1000,
            document_id="1",
            url="https://bob:hunter2@a.example/",
            groups=[Group(names("a b"), 0.9, "old")],
        )
    )
    world.send(crawl(enricher, "https://b.example/", "c d"))
    assert clusters(world) == sets("a b", "c d")
    world.send(crawl(enricher, "https://bob:hunter2@a.example/", "e f"))
    assert clusters(world) == sets("c d", "e f")
    world.topics.evidence.compact()
    assert not any(b"hunter2" in entry.value for entry in world.topics.evidence.entries)
    world.lose_store()
    world.settle()
    assert clusters(world) == sets("c d", "e f")
