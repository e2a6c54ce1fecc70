import itertools
import subprocess
import sys

import pytest

from tests.serving.documents import DEFENCE, REPORT
from threatweave import Enricher
from threatweave.domain.errors import BadInputError


@pytest.fixture(scope="module")
def rules():
    return Enricher(rules_only=True)


def ids(result):
    return [event.event_id for event in result.events]


def test_ids_are_fixed_for_ever(rules):
    result = rules.enrich({"id": "feed-17", "content": "c2.example[.]com"})
    assert ids(result) == ["ed25026e2ac9b5430679fb123ce361cd", "971ad610043a38b33fb6acbcfbdcf54b"]


def test_ids_do_not_depend_on_the_models(rules, in_process):
    assert set(ids(rules.enrich(REPORT))) < set(ids(in_process.enrich(REPORT)))


@pytest.mark.parametrize(
    "change", [{"content": REPORT + " "}, {"source": "rss"}, {"id": "b"}, {"tlp": "red"}]
)
def test_ids_differ_with_source_or_content(rules, change):
    message = {"id": "a", "content": REPORT}
    assert set(ids(rules.enrich(message))).isdisjoint(ids(rules.enrich(message | change)))


def test_mentions_are_capped_and_counted(rules):
    (event,) = rules.enrich("\ufeff😀 203.0.113[.]9\r\n" * 1200).entities
    assert (len(event.entity.mentions), event.entity.mention_count) == (1000, 1200)
    assert (event.entity.mentions[0].start, event.entity.mentions[0].text) == (3, "203.0.113[.]9")


def test_a_document_with_no_finding_still_has_its_event(rules):
    (event,) = rules.enrich("Nothing here.").to_dicts()
    assert (event["type"], event["tlp"], event["entity_count"]) == ("document", "amber", 0)
    assert "text" not in event
    assert list(event["models"]) == ["rules"]


def test_the_text_that_html_offsets_index_comes_on_request():
    message = {"content": "<p>See <b>CVE-2021-44228</b></p>", "content_type": "text/html"}
    entity, document = Enricher(rules_only=True, include_text=True).enrich(message).to_dicts()
    (mention,) = entity["entity"]["mentions"]
    assert document["text"][mention["start"] : mention["end"]] == "CVE-2021-44228"


def test_documents_before_a_bad_one_are_not_lost(rules):
    results = rules.enrich_many(["first", {"title": "no content"}])
    assert next(results).text == "first"
    with pytest.raises(BadInputError, match="no content"):
        next(results)


def test_batches_that_overlap_keep_their_order_and_lose_nothing(rules):
    texts = [f"post {number}" for number in range(1000)]
    results = rules.enrich_many([*texts, {"title": "no content"}])
    assert [next(results).text for _ in texts] == texts
    with pytest.raises(BadInputError, match="no content"):
        next(results)


def test_an_endless_feed_is_read_only_a_little_ahead(rules):
    numbers = itertools.count()
    next(rules.enrich_many(f"post {number}" for number in numbers))
    assert next(numbers) <= 512


def test_too_many_findings_are_refused(rules, monkeypatch):
    monkeypatch.setattr("threatweave.extract.hits.MAX_FINDINGS", 2)
    with pytest.raises(BadInputError, match="limit of 2 findings"):
        rules.enrich("CVE-2021-1111 CVE-2021-2222 CVE-2021-3333")


def test_sensitive_types_are_opt_in():
    assert not [e for e in Enricher().enrich(DEFENCE).entities if "sensitive" in e.entity.type]


def test_a_floor_on_confidence(in_process):
    floored = Enricher(min_confidence=1).enrich(REPORT)
    assert [event.entity.value for event in floored.entities] == ["c2.example.com"]
    assert floored.document.labels == []


def test_serving_imports_no_torch():
    code = "import sys, threatweave; threatweave.Enricher().enrich('a b'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "onnxruntime" in modules
    assert not {"torch", "transformers", "huggingface_hub", "faust"} & set(modules)


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    code = "import threatweave; threatweave.Enricher().enrich('a b')"
    subprocess.run([sys.executable, "-c", code], env={"HOME": str(tmp_path)}, check=True)
    assert [path.name for path in tmp_path.glob(".cache/*")] == ["threatweave"]
