from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stix2patterns.v21.pattern import Pattern

from tests.export.builders import (
    NOW,
    PUBLISHED,
    WALLET,
    campaign_report,
    cluster,
    enrichment,
    found,
    named,
    whole_report,
)
from tests.export.validation import assert_valid_stix
from threatweave.domain.entities import IDENTIFIER_TYPES
from threatweave.domain.errors import BadInputError
from threatweave.domain.events import Label
from threatweave.export.stix import cluster_bundles, stix_bundles

# What generate_id of pycti 7.261026, and for observables stix2 3.0.2, gives for whole_report().
OPENCTI_IDS = {
    "report--8b0a920f-1450-57fb-aa85-72dbf91078d1",
    "intrusion-set--f743ab1d-b2f2-58f8-975f-0993511c0b9d",
    "malware--077564d3-5bfa-54fd-a6ce-25630a0dba4d",
    "tool--dae20ca4-ebdf-5248-83ac-0f7a52f94fcc",
    "campaign--641e9277-41f5-536c-9d12-a8c4aeb03345",
    "vulnerability--693c68fd-9a33-5d6d-b44e-407b6a48b05b",
    "attack-pattern--8180a360-cca4-5911-850e-07d17893cbf8",
    "identity--51ca9287-bc6b-5a3d-98ac-092096bc50d2",
    "indicator--4d0cd89a-b3ad-5473-aa56-c07f9c554f90",
    "observed-data--bb6746d2-480c-5996-b03b-035dc37ff8e2",
    "ipv4-addr--9ddd739e-87b1-587d-83f2-62ef1130af2f",
    "file--a7928fbf-e7c8-52e1-9d22-c8c4d008ad01",
    "domain-name--18658069-b22f-5128-b69d-1b79b8f22823",
    "user-account--45f988eb-9b57-595c-a3d1-3923609801d5",
    "windows-registry-key--3470c32a-e006-599a-b7b7-712695cab26b",
}
OPENCTI_CLUSTER_ID = "grouping--a215305b-8451-59ec-825d-f66a30103f1f"


FRESH = PUBLISHED + timedelta(1)


def objects(enriched, kind=None, now=FRESH):
    [bundle] = stix_bundles(enriched, now=now)
    return [item for item in bundle["objects"] if kind in (None, item["type"])]


def test_a_report_is_valid_and_refers_only_to_its_own_objects():
    [bundle] = stix_bundles(whole_report(url="https://example.org/报告 1?a[]=%"))
    assert_valid_stix(bundle)
    ids = {item["id"] for item in bundle["objects"]}
    for item in bundle["objects"]:
        assert {*item.get("object_refs", ()), *item.get("object_marking_refs", ())} <= ids
    assert not {"relationship", "sighting", "threat-actor"} & {i["type"] for i in bundle["objects"]}


def test_own_labels_join_the_topics_on_the_report():
    given = [
        ("topic", "malware"),
        ("own", "malware"),
        ("own", "accident.fire"),
        ("attack", "T1566"),
    ]
    labels = [Label(scheme=s, id=name, name=name, score=0.8, evidence=[]) for s, name in given]
    [report] = objects(enrichment(labels=labels), "report")
    assert report["labels"] == ["malware", "accident.fire"]


@pytest.mark.parametrize("kind", ["ship", "url", "sha256", "ipv4", "phone", "cve"])
def test_a_name_of_an_own_type_is_no_observable_even_under_a_rules_type(kind):
    assert [item["type"] for item in objects(enrichment(named(kind, "Marigold")))] == [
        item["type"] for item in objects(enrichment())
    ]


def test_ids_agree_with_opencti():
    assert {item["id"] for item in objects(whole_report())} >= OPENCTI_IDS


@pytest.mark.parametrize("fields", [{}, {"published_at": None}, {"title": None}])
def test_a_replay_gives_the_same_ids(fields):
    first, second = (objects(whole_report(**fields), now=FRESH + timedelta(d)) for d in (0, 40))
    assert [item["id"] for item in first] == [item["id"] for item in second]


def test_undated_pages_of_one_title_stay_apart():
    first, second = (objects(enrichment(id=name, title="Home"), "report")[0] for name in "ab")
    assert first["id"] != second["id"]
    assert first["name"] != second["name"]


def test_only_malicious_values_become_indicators_and_observed_data():
    verdicts = ("malicious", "unknown", "benign")
    made = objects(enrichment(*(found("domain", f"{v}.example.com", v) for v in verdicts)))
    domains = {item["id"]: item["value"] for item in made if item["type"] == "domain-name"}
    [indicator] = (item for item in made if item["type"] == "indicator")
    [observed] = (item for item in made if item["type"] == "observed-data")
    assert list(domains.values()) == ["malicious.example.com", "unknown.example.com"]
    assert indicator["pattern"] == "[domain-name:value = 'malicious.example.com']"
    assert [domains[ref] for ref in observed["object_refs"]] == ["malicious.example.com"]


def test_aliases_are_one_object_and_sensitive_names_stay_out():
    [actor] = objects(whole_report(), "intrusion-set")
    assert actor["name"] == "APT28"
    assert actor["external_references"] == [{"source_name": "mitre-attack", "external_id": "G0007"}]
    assert b"Heron" not in msgspec.json.encode(objects(whole_report()))


def test_an_alias_of_two_groups_is_attributed_to_neither():
    refs = [("mitre-attack", "G0044", "Winnti Group"), ("mitre-attack", "G0096", "APT41")]
    [actor] = objects(enrichment(named("threat_actor", "Winnti", *refs)), "intrusion-set")
    assert actor["name"] == "Winnti"
    assert "external_references" not in actor


@pytest.mark.parametrize(
    ("published", "start", "end"),
    [
        (datetime(2026, 3, 1, tzinfo=UTC), "2026-03-01T00:00:00.000Z", "2026-04-30T00:00:00.000Z"),
        (None, "2026-06-01T12:00:00.000Z", "2026-07-31T12:00:00.000Z"),
        (datetime.max.replace(tzinfo=UTC), "2026-06-01T12:00:00.000Z", "2026-07-31T12:00:00.000Z"),
    ],
)
def test_an_indicator_lives_from_its_publication(published, start, end):
    [item] = objects(
        enrichment(found("ipv4", "203.0.113.7"), published_at=published), "indicator", NOW
    )
    assert (item["valid_from"], item["valid_until"]) == (start, end)


@pytest.mark.parametrize(
    ("tlp", "names"),
    [
        ("clear", ["TLP:WHITE"]),
        ("green", ["TLP:GREEN"]),
        ("amber", ["TLP:AMBER"]),
        ("amber+strict", ["TLP:AMBER", "TLP:AMBER+STRICT"]),
        ("red", ["TLP:RED"]),
    ],
)
def test_all_that_is_not_public_knowledge_carries_the_marking(tlp, names):
    assert_valid_stix(next(stix_bundles(enrichment(tlp=tlp))))
    made = objects(whole_report(tlp=tlp))
    markings = {item["id"]: item["name"] for item in made if item["type"] == "marking-definition"}
    public = {"APT28", "Mimikatz", "CVE-2021-44228", "Threatweave", *names}
    for item in made:
        if item["type"] == "attack-pattern" or item.get("name") in public:
            assert "object_marking_refs" not in item
        else:
            assert [markings[ref] for ref in item["object_marking_refs"]] == names


@pytest.mark.parametrize(
    ("kind", "value", "patterns"),
    [
        (
            "url",
            "drop.example/a",
            ["[url:value = 'http://drop.example/a']", "[url:value = 'https://drop.example/a']"],
        ),
        (
            "url",
            "http://例子.example:81/文 {a}#b#c",
            ["[url:value = 'http://例子.example:81/文 {a}#b#c']"],
        ),
        ("url", "http://a.example:port/", ["[url:value = 'http://a.example:port/']"]),
        ("url", "http://[2001:db8::7]:81/a", ["[url:value = 'http://[2001:db8::7]:81/a']"]),
        ("domain", "пример.example", ["[domain-name:value = 'xn--e1afmkfd.example']"]),
        ("domain", "a_b.example.com", ["[domain-name:value = 'a_b.example.com']"]),
        ("email", "o'neil@example.org", [r"[email-addr:value = 'o\'neil@example.org']"]),
        ("cidr", "2001:db8::/32", ["[ipv6-addr:value = '2001:db8::/32']"]),
        (
            "registry_key",
            r"hklm\Soft\hkus",
            [r"[windows-registry-key:key = 'HKEY_LOCAL_MACHINE\\Soft\\hkus']"],
        ),
        ("file_path", "/x", ["[file:name = 'x' AND file:parent_directory_ref.path = '/']"]),
        ("file_path", "C:\\Temp\\", [r"[directory:path = 'C:\\Temp']"]),
        ("cwe", "CWE-79", []),
    ],
)
def test_awkward_values_give_valid_bundles(kind, value, patterns):
    [bundle] = stix_bundles(enrichment(found(kind, value)))
    assert_valid_stix(bundle)
    assert [item["pattern"] for item in bundle["objects"] if "pattern" in item] == patterns


def test_a_malicious_path_does_not_accuse_every_file_of_its_name():
    made = objects(enrichment(found("file_path", r"C:\Users\Public\svchost.exe")))
    assert not {"file", "observed-data"} & {item["type"] for item in made}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["'", "\\", "] OR [url:value = ", '"', "a", "\n", "文"])))
def test_no_value_can_change_a_pattern(pieces):
    value = "http://a.example/" + "".join(pieces)
    [indicator] = objects(enrichment(found("url", value)), "indicator")
    inspected = Pattern(indicator["pattern"]).inspect()
    [(path, operator, literal)] = inspected.comparisons["url"]
    assert (path, operator, inspected.observation_ops) == (["value"], "=", set())
    characters = iter(literal[1:-1])
    assert "".join(next(characters) if c == "\\" else c for c in characters) == value


@pytest.mark.parametrize("limit", [3000, 4096, 16384])
def test_a_split_loses_nothing_and_each_part_fits(limit):
    parts = list(stix_bundles(whole_report(), limit, now=FRESH))
    assert len({part["id"] for part in parts}) == len(parts) > 1
    assert max(len(msgspec.json.encode(part)) for part in parts) <= limit
    reports = [i for part in parts for i in part["objects"] if i["type"] == "report"]
    [whole] = objects(whole_report(), "report")
    assert len({report["id"] for report in reports}) == len(parts)
    assert [ref for report in reports for ref in report["object_refs"]] == whole["object_refs"]
    assert_valid_stix(parts[-1])


def test_each_part_of_a_split_holds_the_ends_of_its_relationships():
    parts = list(stix_bundles(campaign_report(), 6000))
    assert len(parts) > 3
    for part in parts:
        links = [item for item in part["objects"] if item["type"] == "relationship"]
        ends = {link[end] for link in links for end in ("source_ref", "target_ref")}
        assert ends <= {item["id"] for item in part["objects"]}


def test_an_object_that_cannot_fit_is_refused():
    with pytest.raises(BadInputError) as raised:
        list(stix_bundles(enrichment(found("url", "http://a.example/" + "a" * 5000)), 4096))
    assert raised.value.reason == "too_large"


def grouping_of(event):
    [bundle] = cluster_bundles(event)
    assert_valid_stix(bundle)
    return next(item for item in bundle["objects"] if item["type"] == "grouping")


def test_a_cluster_is_a_grouping_that_keeps_its_id():
    members = [(kind, f"{kind}77") for kind in (*IDENTIFIER_TYPES, "ticket_number")]
    small = grouping_of(cluster(("email", "a@example.org"), ("bitcoin", WALLET)))
    large = grouping_of(cluster(*members, revision=5))
    assert small["id"] == large["id"] == OPENCTI_CLUSTER_ID
    assert (len(small["object_refs"]), len(large["object_refs"])) == (2, len(members))


def test_a_merged_cluster_is_revoked_and_names_its_successor():
    ended = grouping_of(cluster(cluster_id="dec0de", action="merged", merged_into="c0ffee"))
    assert ended["revoked"]
    assert OPENCTI_CLUSTER_ID in ended["description"]
