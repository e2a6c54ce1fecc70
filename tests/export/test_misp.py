from datetime import timedelta

import pytest

from tests.export.builders import PUBLISHED, campaign_report, enrichment, found, whole_report
from tests.export.validation import loaded_by_pymisp
from threatweave.domain.rule_types import RULE_TYPES
from threatweave.export.misp import misp_event


def test_an_event_has_the_malicious_values_with_role_family_and_marking():
    event = loaded_by_pymisp(misp_event(campaign_report(tlp="green")))
    first = event.attributes[0]

    assert (first.type, first.value, first.to_ids) == ("domain", "c2.example.com", True)
    assert first.comment == "C2 of Glimmer RAT"
    assert {'threatweave:role="c2"', 'threatweave:malware="Glimmer RAT"'} < {
        tag.name for tag in first.tags
    }
    assert {"tlp:green", 'misp-galaxy:mitre-tool="Mimikatz - S0002"'} < {t.name for t in event.tags}
    assert event.distribution == 0


def test_only_live_malicious_values_are_for_detection():
    event = loaded_by_pymisp(misp_event(whole_report(), now=PUBLISHED + timedelta(100)))
    flags = {attribute.value: attribute.to_ids for attribute in event.attributes}

    assert flags["c2.example.com"] and not flags["203.0.113.7"] and not flags["CVE-2021-44228"]
    assert not {"vendor.example.org", "undecided.example.com"} & flags.keys()


@pytest.mark.parametrize("kind", [*RULE_TYPES, "ticket_number"])
def test_every_type_has_a_misp_type_in_a_category_that_allows_it(kind):
    [attribute] = loaded_by_pymisp(misp_event(enrichment(found(kind, "1234")))).attributes
    assert attribute.value == "1234"


def test_two_feeds_that_number_their_documents_alike_share_no_uuid():
    events = [misp_event(whole_report(id="17", source=name))["Event"] for name in ("rss", "mail")]
    first, second = (
        {item["uuid"] for item in (event, *event["Attribute"]) if not item.get("comment")}
        for event in events
    )
    assert len(first) > 1 and not first & second
