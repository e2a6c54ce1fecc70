"""One suite for both runtimes, on the shipped weights."""

import http.client
import json

import pytest

from tests.serving.documents import ALL, DEFENCE, PAGE, RECIPE, REPORT, REPORT_ZH
from tests.threats.held_out import MESSAGES
from threatweave.serving.server import LocalTriton


@pytest.fixture(params=["in_process", "on_triton"])
def enricher(request, in_process, on_triton):
    return {"in_process": in_process, "on_triton": on_triton}[request.param]


def found(result):
    return {(event.entity.type, event.entity.value) for event in result.entities}


def labels(result):
    return {label.id: label for label in result.document.labels}


def test_both_runtimes_give_the_same_events(in_process, on_triton):
    here, there = ([r.to_dicts() for r in e.enrich_many(ALL)] for e in (in_process, on_triton))
    assert here == there


def test_batch_mates_change_nothing(enricher):
    alone = [enricher.enrich(document).to_dicts() for document in ALL]
    assert [result.to_dicts() for result in enricher.enrich_many(ALL[::-1])][::-1] == alone


def test_both_runtimes_give_the_same_names_and_relations(in_process, on_triton):
    here, there = (list(e.enrich_many(MESSAGES[::4])) for e in (in_process, on_triton))
    assert any(result.document.relations for result in here)
    assert [result.to_dicts() for result in here] == [result.to_dicts() for result in there]


def test_a_date(enricher):
    assert ("date", "March 2024") in found(enricher.enrich(REPORT))


def test_a_product_and_its_version_in_one_word(enricher):
    result = enricher.enrich("WordPress4.7.1版本存在SQL注入漏洞。")
    assert found(result) >= {("software", "WordPress"), ("version", "4.7.1版本")}


@pytest.mark.parametrize("text", [REPORT, REPORT_ZH])
def test_techniques_with_their_sentence_and_tactic(enricher, text):
    techniques = labels(enricher.enrich(text))
    assert techniques["T1566"].tactics == ["initial-access"]
    evidence = techniques["T1053"].evidence[0]
    assert any(cue in text[evidence.start : evidence.end] for cue in ("scheduled task", "计划任务"))


def test_a_written_id_is_a_label_and_implies_its_parent(enricher):
    techniques = labels(enricher.enrich("See T1574.012 for more."))
    assert techniques["T1574.012"].score == techniques["T1574"].score == 1.0


def test_a_topic_from_the_title_implies_its_parent(enricher):
    topics = labels(enricher.enrich({"content": "详见下文。", "title": "某医院遭勒索软件攻击"}))
    assert topics["malware.ransomware"].name_zh == "勒索软件"
    assert topics["malware"].evidence == []


def test_a_recipe_gets_no_label(enricher):
    assert labels(enricher.enrich(RECIPE)) == {}


def test_a_sports_page_has_no_malware_and_no_technique(enricher):
    result = enricher.enrich("Hockey\nSoccer\nScout\nDelete account\nNadal keeps Spain alive.")
    assert labels(result) == {}
    assert not {"malware", "threat_actor", "tool"} & {kind for kind, _ in found(result)}


def test_two_posters_are_two_owners(enricher):
    groups = enricher.enrich(PAGE).document.identities
    assert [[member.value for member in group.members] for group in groups] == [
        ["marla@example.org", "marla_lens_7"],
        ["okon@example.net", "+12025550143"],
    ]


def test_sensitive_names(enricher):
    assert ("sensitive.organization", "美国海军") in found(enricher.enrich(DEFENCE))


@pytest.mark.parametrize("filler", ["The weather stayed calm that day.\n", "and so on, "])
def test_the_end_of_a_long_document_or_sentence_is_read(enricher, filler):
    text = filler * 400 + "and the attackers then targeted banks in Portugal."
    (place,) = [e.entity for e in enricher.enrich(text).entities if e.entity.value == "Portugal"]
    assert (place.mentions[0].start, place.mention_count) == (text.index("Portugal"), 1)


def test_triton_serves_the_three_models_with_dynamic_batching():
    with LocalTriton() as server:
        connection = http.client.HTTPConnection(server.host, server.ports.http)
        for model in ("ner", "classifier", "conre"):
            connection.request("GET", f"/v2/models/{model}/config")
            config = json.load(connection.getresponse())
            assert config["backend"] == "onnxruntime"
            assert "dynamic_batching" in config
        connection.close()
    assert server.process.poll() is not None
