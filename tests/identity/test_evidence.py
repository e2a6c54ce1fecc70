"""From an enrichment to its evidence record, and the stored formats."""

import re

import msgspec
import pytest

from tests.identity.world import World, sets
from threatweave.domain.entities import Identifier
from threatweave.domain.events import (
    DocumentEvent,
    DocumentRef,
    Enrichment,
    Entity,
    EntityEvent,
    Identity,
    Mention,
)
from threatweave.domain.statements import Arrival
from threatweave.state.clusters.page_evidence import page_evidence, read_evidence
from threatweave.state.compacted import encoded, now_ms

PROFILE = "Welcome\nPosted 2026-03-01: write to @heron_a or @heron_b for prices\nFooter"


def enrichment(text, **document):
    """Every @handle of the text, in one group."""
    common = {"event_id": "", "tlp": "green", "models": {"conre": "9"}}
    reference = DocumentRef(**{"id": "feed-17", "kind": "page"} | document)
    entities = [
        Entity(
            type="telegram",
            value=match[1],
            confidence=1,
            method="rule",
            verdict="unknown",
            verdict_reason="",
            mentions=[Mention(*match.span(), match[0])],
            mention_count=1,
            context="",
            refs=[],
        )
        for match in re.finditer(r"\[?@\]?(\S+)", text)
    ]
    members = [Identifier(entity.type, entity.value) for entity in entities]
    event = DocumentEvent(
        **common,
        document=reference,
        entity_count=len(entities),
        labels=[],
        identities=[Identity(members, 0.9)] if len(members) > 1 else [],
    )
    events = [EntityEvent(**common, document=reference, entity=entity) for entity in entities]
    return Enrichment(events, event, text)


def evidence_record(found, sent_at=None):
    return encoded(page_evidence(found, Arrival("raw", 0, 7, sent_at)))


def record_of(text, **document):
    return read_evidence(evidence_record(enrichment(text, **document))[1])


def wording(text):
    return record_of(text).groups[0].wording


def test_a_redelivery_gives_the_same_record():
    first, second = (evidence_record(enrichment(PROFILE), sent_at=1_700_000_000_000) for _ in "12")
    assert first == second


@pytest.mark.parametrize("sent_at", [None, -1, 0, 2**62])
def test_a_missing_or_absurd_timestamp_counts_as_now(sent_at):
    before = now_ms()
    record = read_evidence(evidence_record(enrichment(PROFILE), sent_at=sent_at)[1])
    assert before <= record.observed_at <= now_ms()


def test_a_document_is_known_by_its_source_and_id():
    assert record_of(PROFILE, source="a").subject == record_of("Gone", source="a").subject
    assert record_of(PROFILE, source="a").subject != record_of(PROFILE, source="b").subject


def test_a_document_without_groups_leaves_nothing_of_itself():
    _, value = evidence_record(enrichment("Only @one", url="https://example.org/a"))
    assert b"feed-17" not in value
    assert b"example" not in value


def test_a_value_that_cannot_be_stored_does_not_spoil_the_record():
    [group] = record_of(f"@a @b @c\0d @{'x' * 2000}").groups
    assert group.members == ["telegram:a", "telegram:b"]


@pytest.mark.parametrize(
    "mirror",
    [
        PROFILE.replace("Welcome", "MIRROR 2 of our forum").replace("Footer", "Other ads"),
        PROFILE.replace("2026-03-01", "2026/04/17"),
        PROFILE.replace("@", "[@]").replace(" for ", "   FOR "),
        PROFILE.replace("heron_b", "a_swapped_handle"),
    ],
)
def test_a_mirror_has_the_same_wording(mirror):
    assert wording(mirror) == wording(PROFILE)


def test_other_words_are_another_wording():
    texts = [PROFILE, "Scammer: @heron_a alias @heron_b", "联系 @heron_a 或 @heron_b", "骗子 @a @b"]
    assert len(set(map(wording, texts))) == 4


# Records as version 1 wrote them. Never edit these: users' topics hold their like.
VERSION_1_EVIDENCE = {
    "page/00000000000000000000000000000001/1790000000000": """{"type":"page","schema_version":1,
        "subject":"page/00000000000000000000000000000001","observed_at":1790000000000,
        "document_id":"feed-17","url":null,"tlp":"green","models":{"conre":"9"},"groups":[{
        "members":["telegram:a","telegram:b","telegram:gone"],"score":0.9,"wording":"00ff"}]}""",
    "link/00000000000000000000000000000002/1790000000000": """{"type":"link","schema_version":1,
        "subject":"link/00000000000000000000000000000002","observed_at":1790000000000,
        "pair":["telegram:b","telegram:c"],"relation":"must_link","tlp":"amber","note":""}""",
    "forget/6b433ed281dbce690e19bde9fe228afd/1790000000000": """{"type":"forget",
        "schema_version":1,"subject":"forget/6b433ed281dbce690e19bde9fe228afd",
        "observed_at":1790000000000,"salt":"5a17","key_check":"e9bfc0cb26ab030d5931e939770e30e9",
        "digest":"6b433ed281dbce690e19bde9fe228afd","applied":true}""",
}
VERSION_1_CLUSTER = """{"type":"cluster","schema_version":1,"event_id":"e","tlp":"green",
    "models":{},"cluster_id":"0123456789abcdef0123456789abcdef","revision":412,"action":"created",
    "members":[{"type":"telegram","value":"a"},{"type":"telegram","value":"b"}],"member_count":2,
    "evidence":[{"document_id":"feed-17","score":0.9}],"evidence_count":1,"analyst_links":0,
    "since":1,"merged_from":[],"merged_into":null,"split_from":null,"part":0,"parts":1}"""


def test_version_1_topics_still_open():
    world = World(retention_days=100_000)
    cluster_id = msgspec.json.decode(VERSION_1_CLUSTER)["cluster_id"]
    world.topics.evidence.append([(k.encode(), v.encode()) for k, v in VERSION_1_EVIDENCE.items()])
    world.topics.events.append([(cluster_id.encode(), VERSION_1_CLUSTER.encode())])
    [event] = world.send()
    assert (event.cluster_id, event.revision) == (cluster_id, 413)
    assert world.clusters == sets("a b c")


def test_subjects_and_wordings_are_made_as_in_version_1():
    record = record_of(PROFILE, source="rss")
    assert record.subject == "page/2cbf3416c8803a53f8feb47623599e84"
    assert record.groups[0].wording == "5a9cc4778b4b1c8d"
