"""Relationships, and STIX 2.1's rules for versions, revocation and confidence."""

from collections import defaultdict
from datetime import datetime, timedelta

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st
from stix2validator import validate_instance

from tests.export.builders import (
    NOW,
    PUBLISHED,
    campaign_report,
    cluster,
    enrichment,
    found,
    indicator,
    named,
    technique,
    whole_report,
)
from tests.export.validation import assert_valid_stix
from threatweave.domain.tlp import TLP_LEVELS
from threatweave.export.stix import cluster_bundles, stix_bundles
from threatweave.export.stix_indicators import current_objects

# By OpenCTI's recipes for ids: Poland, Eastern Europe, Energy, and Tin Kite targets Poland.
OPENCTI_IDS = {
    "location--1b912957-41a5-55bf-a3ae-547612b0fda2",
    "location--8ff835b1-bf48-511c-9538-c4ee7bfe9bc6",
    "identity--166544e2-ba1f-5a6c-89cf-a63d0c01e91c",
    "relationship--3b815fda-7ca0-59f4-9940-ae64a38d5fcb",
}


def objects(report, now=NOW):
    return [item for bundle in stix_bundles(report, now=now) for item in bundle["objects"]]


def current(event):
    made = list(current_objects(event, lambda *_: []))
    assert_valid_stix({"type": "bundle", "id": "bundle" + made[0]["id"][8:], "objects": made})
    return [item for item in made if item["type"] == "indicator"]


def test_relations_and_indications_become_relationships_that_stix_defines():
    [bundle] = stix_bundles(campaign_report())
    names = {item["id"]: item.get("name") for item in bundle["objects"]}
    links = {
        (names[item["source_ref"]], item["relationship_type"], names[item["target_ref"]])
        for item in bundle["objects"]
        if item["type"] == "relationship"
    }

    assert_valid_stix(bundle)
    assert not [text for text in validate_instance(bundle).warnings if "{202}" in text]
    assert names.keys() >= OPENCTI_IDS
    assert links >= {
        ("UNC9001", "related-to", "Tin Kite"),
        ("Tin Kite", "originates-from", "Russia"),
        ("Operation Heron", "attributed-to", "Tin Kite"),
        *(("Tin Kite", "targets", n) for n in ("Energy", "Poland", "Silesia", "Acme Freight")),
        ("Tin Kite", "targets", "CVE-2021-44228"),
        ("UNC9001", "uses", "Mimikatz"),
        ("Spark Loader", "drops", "Glimmer RAT"),
        ("Glimmer RAT", "variant-of", "Quasar"),
        ("c2.example.com", "indicates", "Glimmer RAT"),
    }
    assert len(links) == 13 + 6
    assert b"Hunter2" not in msgspec.json.encode(bundle)


def test_places_and_sectors_carry_their_codes():
    by_name = {item.get("name"): item for item in objects(campaign_report())}
    assert by_name["Poland"]["country"] == "PL"
    assert by_name["Eastern Europe"]["region"] == "eastern-europe"
    assert by_name["Energy"]["sectors"] == ["energy"]


def test_every_inferred_object_has_a_confidence():
    [grouping] = cluster_bundles(cluster(("email", "a@example.org"), ("qq", "123456")))
    made = [*objects(whole_report()), *objects(campaign_report()), *grouping["objects"]]
    inferred = [item for item in made if "created_by_ref" in item]
    assert {"report", "indicator", "relationship", "grouping"} <= {i["type"] for i in inferred}
    assert all(0 < item["confidence"] <= 100 for item in inferred)


REPORTS = st.tuples(
    st.sampled_from(TLP_LEVELS),
    st.sampled_from([None, PUBLISHED, PUBLISHED.replace(year=2016), NOW + timedelta(9)]),
    st.sampled_from(["Tin Kite", "TIN KITE"]),
    st.sampled_from([[], [technique("T1566", "Phishing", "initial-access")]]),
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(REPORTS, min_size=2, max_size=5))
def test_an_id_has_one_creation_and_a_version_has_one_content(reports):
    created, contents = defaultdict(set), defaultdict(set)
    for number, (tlp, published, actor, labels) in enumerate(reports):
        report = enrichment(
            named("threat_actor", actor),
            named("threat_actor", "Sofacy", ("mitre-attack", "G0007", "APT28")),
            found("attack_technique", "T1566", "unknown"),
            found("ipv4", "203.0.113.7"),
            id=f"feed-{number}",
            title="One title",
            tlp=tlp,
            published_at=published,
            labels=labels,
        )
        for item in objects(report, NOW + timedelta(milliseconds=number)):
            if "modified" in item:
                assert item["created"] <= item["modified"]
                created[item["id"]].add(item["created"])
                contents[item["id"], item["modified"]].add(msgspec.json.encode(item))
    assert {len(seen) for seen in (*created.values(), *contents.values())} == {1}


def test_a_public_object_is_the_same_in_every_report():
    reports = [whole_report(tlp="clear"), whole_report(id="b", tlp="red", published_at=None)]
    first, second = ([i for i in objects(r) if i["type"] == "intrusion-set"] for r in reports)
    assert first == second != []


def test_an_old_report_read_later_does_not_supersede_a_new_one_and_is_not_live():
    def made(published, now):
        report = enrichment(found("ipv4", "203.0.113.7"), published_at=published)
        return {item["type"]: item for item in objects(report, now)}

    new, old = made(NOW, NOW), made(NOW.replace(year=2016), NOW + timedelta(1))

    assert old["indicator"]["modified"] < new["indicator"]["modified"]
    assert datetime.fromisoformat(old["indicator"]["valid_until"]) < NOW
    assert "observed-data" in new.keys() - old.keys()


def test_a_withdrawal_revokes_the_documents_object_and_a_return_has_a_new_id():
    report = enrichment(found("ipv4", "203.0.113.7"), published_at=PUBLISHED)
    [reported] = (item for item in objects(report, PUBLISHED) if item["type"] == "indicator")
    [revoked] = current(indicator("ipv4", "203.0.113.7", "withdrawn", revision=3))
    [returned] = current(indicator("ipv4", "203.0.113.7", revision=4, revivals=1))

    assert revoked["revoked"] and "revoked" not in returned
    assert (revoked["id"], revoked["created"]) == (reported["id"], reported["created"])
    assert revoked["modified"] > reported["modified"]
    assert returned["id"] != revoked["id"]
