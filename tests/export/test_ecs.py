from datetime import UTC, datetime, timedelta

import pytest

from tests.export.builders import (
    PUBLISHED,
    SHA256,
    WALLET,
    campaign_report,
    enrichment,
    found,
    named,
    whole_report,
)
from threatweave.domain.entities import Indicated
from threatweave.export.ecs import ecs_events

COMMON = {"name", "description", "marking", "confidence", "first_seen", "last_seen", "sightings"}


def test_a_report_older_than_the_rules_window_passes_the_filters_of_elastics_stock_rules():
    published = datetime.now(UTC).replace(microsecond=0) - timedelta(45)
    events = list(ecs_events(whole_report(published_at=published)))
    assert events
    for event in events:
        assert datetime.now(UTC) - datetime.fromisoformat(event["@timestamp"]) < timedelta(days=1)
        assert event["event"]["kind"] == "enrichment"
        assert event["event"]["category"] == ["threat"]
        assert event["event"]["type"] == ["indicator"]
        assert event["event"]["module"].startswith("ti_")
        assert datetime.fromisoformat(event["threat"]["indicator"]["first_seen"]) == published


@pytest.mark.parametrize(
    ("kind", "value", "fields"),
    [
        ("ipv4", "203.0.113.7", {"type": "ipv4-addr", "ip": "203.0.113.7"}),
        ("ipv6", "2001:db8::7", {"type": "ipv6-addr", "ip": "2001:db8::7"}),
        ("cidr", "198.51.100.0/24", {"type": "ipv4-addr"}),
        (
            "domain",
            "пример.example",
            {"type": "domain-name", "url": {"domain": "xn--e1afmkfd.example"}},
        ),
        (
            "url",
            "ftp://a.example/b",
            {"type": "url", "url": {"full": "ftp://a.example/b", "original": "ftp://a.example/b"}},
        ),
        ("sha256", SHA256, {"type": "file", "file": {"hash": {"sha256": SHA256}}}),
        ("email", "a@example.org", {"type": "email-addr", "email": {"address": "a@example.org"}}),
        ("file_name", "a.lnk", {"type": "file", "file": {"name": "a.lnk"}}),
        ("file_path", "/tmp/.a", {"type": "file", "file": {"path": "/tmp/.a"}}),
        (
            "registry_key",
            r"HKEY_LOCAL_MACHINE\Software\A",
            {"type": "windows-registry-key", "registry": {"path": r"HKLM\Software\A"}},
        ),
    ],
)
def test_each_type_has_the_fields_that_rules_compare(kind, value, fields):
    [event] = ecs_events(enrichment(found(kind, value)))
    indicator = event["threat"]["indicator"]
    assert {name: indicator[name] for name in indicator.keys() - COMMON} == fields


@pytest.mark.parametrize(
    "finding",
    [
        found("ipv4", "203.0.113.7", "unknown"),
        found("domain", "example.org", "benign"),
        found("bitcoin", WALLET),
        found("phone", "+12025550143"),
        found("cve", "CVE-2021-44228"),
    ],
)
def test_other_verdicts_and_types_are_left_out(finding):
    assert list(ecs_events(enrichment(finding))) == []


def test_a_url_without_a_scheme_matches_both():
    events = list(ecs_events(enrichment(found("url", "a.example/b"))))
    urls = [event["threat"]["indicator"]["url"]["full"] for event in events]
    assert urls == ["http://a.example/b", "https://a.example/b"]
    assert events[0]["event"]["id"] != events[1]["event"]["id"]


def test_ids_survive_a_replay_and_the_marking_is_kept():
    first, second = (
        list(ecs_events(whole_report(tlp="amber+strict"), now=PUBLISHED + timedelta(days)))
        for days in (1, 9)
    )
    assert [event["event"] for event in first] == [event["event"] for event in second]
    assert {event["threat"]["indicator"]["marking"]["tlp"] for event in first} == {"AMBER+STRICT"}


@pytest.mark.parametrize(("days", "live"), [(59, 3), (60, 2), (180, 1), (3650, 0)])
def test_what_has_expired_is_left_out(days, live):
    values = [found("ipv4", "203.0.113.7"), found("domain", "a.example"), found("sha256", SHA256)]
    report = enrichment(*values, published_at=PUBLISHED)
    assert len(list(ecs_events(report, now=PUBLISHED + timedelta(days)))) == live


def test_an_indicator_names_its_role_malware_and_group_and_quotes_nothing():
    report = campaign_report()
    for event in report.entities:
        event.entity.context = report.text

    events = list(ecs_events(report))

    assert events[0]["message"] == events[0]["threat"]["indicator"]["description"]
    assert events[0]["message"] == "C2 of Glimmer RAT"
    assert events[0]["threat"]["software"] == {"name": "Glimmer RAT", "type": "Malware"}
    assert events[0]["threat"]["group"] == {"name": "Tin Kite"}
    assert events[0]["tags"] == ["c2"]
    assert "Hunter2" not in str(events)


def test_a_known_group_has_its_attack_id():
    bear = named("threat_actor", "Fancy Bear", ("mitre-attack", "G0007", "APT28"))
    address = found("ipv4", "203.0.113.7", indicates=[Indicated("threat_actor", "Fancy Bear", 1)])
    [event] = ecs_events(enrichment(bear, address))
    assert event["threat"]["group"] == {"name": "Fancy Bear", "id": "G0007", "alias": ["APT28"]}


@pytest.mark.parametrize("hive", ["HKCU", "hkcu:", "HKEY_CURRENT_USER", r"HKU\S-1-5-21-1-2-3-1001"])
def test_a_users_key_is_spelled_as_in_elastics_rules(hive):
    [event] = ecs_events(enrichment(found("registry_key", hive + r"\Software\Kite")))
    assert event["threat"]["indicator"]["registry"] == {
        "path": r"HKEY_USERS\*\Software\Kite",
        "hive": "HKEY_USERS",
        "key": r"Software\Kite",
    }
