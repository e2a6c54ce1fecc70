"""A forgotten identifier stays out of everything that a later document gives."""

import json
import pickle

import pytest

from threatweave import Enricher
from threatweave.domain.entities import Identifier
from threatweave.domain.events import Identity
from threatweave.settings import Settings
from threatweave.state.forgetting import ForgetList
from threatweave.state.redaction import redacted
from threatweave.worker.outputs import outputs_of

PAGE = {
    "id": "profile-quiet_heron",
    "kind": "page",
    "title": "Quiet_Heron's shop",
    "url": "https://market.example/u/%40quiet_heron",
    "content": "Telegram: @Quiet_Heron or https://t.me/quiet_heron, mail shop[@]example.org,"
    " Jabber: shop@xmpp.example.net. 联系quiet_heron。\n"
    "The C2 server is c2.example[.]net, says quiet_heron.",
}
OWNED = [
    ("telegram", "quiet_heron"),
    ("email", "shop@example.org"),
    ("jabber", "shop@xmpp.example.net"),
]


def forgetting(name):
    """As it reaches a process of the pool."""
    return pickle.loads(pickle.dumps(ForgetList([ForgetList().new_record(name, 1)])))


def enrich(**changes):
    found = Enricher(rules_only=True, include_text=True).enrich(PAGE | changes)
    found.document.identities = [Identity([Identifier(*member) for member in OWNED], 0.9)]
    return found


def published(found, forgotten):
    outputs = outputs_of(found, Settings(exports={"ecs": True, "stix": True}), None, forgotten)
    return outputs.findings + outputs.closing


@pytest.mark.parametrize("name", ["telegram:quiet_heron", "*:quiet_heron"])
def test_no_record_on_any_topic_holds_it(name):
    before, after = published(enrich(), ForgetList()), published(enrich(), forgetting(name))
    assert {record.topic for record in after} == {record.topic for record in before}
    assert [r.topic for r in after if b"quiet_heron" in (r.key + r.value).lower()] == []

    def subjects(records):
        return [json.loads(r.value)["subject"] for r in records if "evidence" in r.topic]

    assert subjects(after) == subjects(before)


def test_the_rest_of_the_document_stands_with_its_offsets():
    whole = enrich()
    rest = redacted(whole, forgetting("*:quiet_heron"))
    assert [e.entity.value for e in rest.entities] == [
        e.entity.value for e in whole.entities if "quiet_heron" not in e.entity.value
    ]
    assert rest.document.entity_count == len(rest.entities)
    assert rest.document.identities[0].members == [Identifier(*member) for member in OWNED[1:]]
    assert rest.document.document.title == "***********'s shop"
    for mention in (m for event in rest.entities for m in event.entity.mentions):
        assert rest.document.text[mention.start : mention.end] == mention.text
        assert mention.text in (whole.text[mention.start : mention.end], "*" * len("t.me"))


def test_a_defanged_spelling_is_masked_even_where_a_context_cuts_it():
    for gap in range(75, 100):
        found = enrich(content=f"c2.example[.]net {'x' * gap} shop[@]example[.]org")
        [kept] = redacted(found, forgetting("*:shop@example.org")).entities
        assert kept.entity.context.rstrip("* ").endswith("x")


def test_a_short_one_is_masked_as_a_word_and_not_inside_others():
    found = enrich(content="QQ: 12345678 (Telegram: @herons) 联系herons购买, not oldherons")
    assert redacted(found, forgetting("*:herons")).text.endswith("联系******购买, not oldherons")


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("*:kite@example.net", "kite[@]example[.]net"),
        ("*:kite@example.net", "kite%40example.net"),
        ("*:+12025550143", "1 (202) 555-0143"),
        ("*:heron7", "联系heron7购买"),
    ],
)
def test_a_title_or_an_id_alone_may_spell_it_in_any_way(name, written):
    found = enrich(title=f"Call {written} now", id=f"about {written}")
    about = redacted(found, forgetting(name)).document.document
    assert about.title.replace("联系", "").replace("购买", "").replace("*", "") == "Call  now"
    assert written not in about.id


def test_a_document_that_does_not_name_it_is_left_as_it_is():
    found = enrich()
    assert redacted(found, forgetting("*:mal")) is found


def test_a_typed_name_spares_an_account_of_that_name_elsewhere():
    found = enrich(content="https://twitter.com/quiet_heron and https://t.me/quiet_heron")
    left = redacted(found, forgetting("telegram:quiet_heron")).entities
    assert [e.entity.type for e in left if "heron" in e.entity.value] == ["twitter"]
