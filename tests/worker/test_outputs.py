from types import SimpleNamespace

import msgspec
import pytest

from threatweave import Enricher
from threatweave.domain.errors import BadInputError
from threatweave.domain.statements import Arrival
from threatweave.kafka.publisher import record_limit
from threatweave.settings import Settings
from threatweave.sinks import topics
from threatweave.state.compacted import now_ms
from threatweave.state.forgetting import ForgetList
from threatweave.worker import outputs

ARRIVAL = Arrival("raw", 0, 0, now_ms() - 60_000)


@pytest.fixture(scope="module")
def enrichment():
    lines = [f"C2 server: host{number}.example[.]net" for number in range(300)]
    return Enricher(rules_only=True).enrich({"content": "\n".join(lines), "title": "t" * 1000})


def test_a_large_stix_report_is_split_to_fit_its_topic(enrichment):
    settings = Settings(kafka={"max_message_bytes": 2**15}, exports={"stix": True, "ecs": True})

    found = outputs.outputs_of(enrichment, settings, None, ForgetList())

    assert sum(record.topic == "threat.stix" for record in found.findings) > 1
    assert max(record.size for record in found.findings) <= record_limit(settings.kafka)
    assert [record.topic for record in found.closing] == ["threat.documents"]


def test_events_that_add_up_past_the_limit_are_refused_whole(enrichment, monkeypatch):
    monkeypatch.setattr(outputs, "MAX_OUTPUT_BYTES", 300 * 1000)
    with pytest.raises(BadInputError, match="the sum of") as refusal:
        outputs.outputs_of(enrichment, Settings(), None, ForgetList())
    assert refusal.value.reason == "too_large"


def published(found):
    records = []
    sink = topics.TopicSink(SimpleNamespace(publish=records.extend))
    sink.add(found)
    sink.flush()
    return records


def test_a_feed_waits_packed_and_its_exports_do_not_count_against_the_limit(
    enrichment, monkeypatch
):
    plain = published(outputs.outputs_of(enrichment, Settings(), ARRIVAL, ForgetList()))
    monkeypatch.setattr(outputs, "MAX_OUTPUT_BYTES", sum(record.size for record in plain))
    monkeypatch.setattr(topics, "PACK_BYTES", 2**16)

    found = outputs.outputs_of(
        enrichment, Settings(exports={"stix": True, "ecs": True}), ARRIVAL, ForgetList()
    )

    records = published(found)
    exported = ("threat.ecs", "threat.stix")
    native = [r for r in records if r.topic not in exported and not r.key.startswith(b"links/")]
    assert msgspec.json.encode(native) == msgspec.json.encode(plain)
    assert sum(record.topic == "threat.ecs" for record in records) == 300
    assert 0 < 10 * sum(map(len, found.packs)) < sum(record.size for record in records)


@pytest.mark.parametrize(("ceiling", "exported"), [({}, False), ({"max_tlp": "TLP:RED"}, True)])
def test_a_red_report_reaches_the_exports_only_if_asked(ceiling, exported):
    red = Enricher(rules_only=True).enrich({"content": "C2: evil.example[.]net", "tlp": "red"})
    settings = Settings(exports={"stix": True, "ecs": True, **ceiling})

    found = outputs.outputs_of(red, settings, None, ForgetList())

    reached = {record.topic for record in found.findings}
    assert "threat.entities" in reached
    assert ("threat.ecs" in reached) == ("threat.stix" in reached) == exported != found.held_back
