import pytest

from threatweave import Enricher
from threatweave.domain.errors import BadInputError
from threatweave.kafka.publisher import record_limit
from threatweave.settings import Settings
from threatweave.worker import outputs


@pytest.fixture(scope="module")
def enrichment():
    lines = [f"C2 server: host{number}.example[.]net" for number in range(300)]
    return Enricher(rules_only=True).enrich({"content": "\n".join(lines), "title": "t" * 1000})


def test_a_large_stix_report_is_split_to_fit_its_topic(enrichment):
    settings = Settings(kafka={"max_message_bytes": 2**15}, exports={"stix": True, "ecs": True})

    found = outputs.outputs_of(enrichment, settings, sent_at=None)

    assert sum(record.topic == "threat.stix" for record in found.findings) > 1
    assert max(record.size for record in found.findings) <= record_limit(settings.kafka)
    assert [record.topic for record in found.closing] == ["threat.documents"]


def test_events_that_add_up_past_the_limit_are_refused_whole(enrichment, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_OUTPUT_BYTES", 300 * 1000)
    with pytest.raises(BadInputError, match="the sum of") as refusal:
        outputs.outputs_of(enrichment, Settings(), sent_at=None)
    assert refusal.value.reason == "too_large"
