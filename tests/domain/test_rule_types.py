"""What one entry of the registry gives a type in each format."""

import pytest

from tests.export.builders import NOW, enrichment, found
from tests.export.validation import assert_valid_stix
from threatweave.export.ecs import ecs_events
from threatweave.export.stix import stix_bundles
from threatweave.text.placeholders import PLACEHOLDER_WORDS

HEX = "0022ddd0774fa0da013987fd1735aaaa"
SSDEEP = "3072:Qk7vTz1pLm9XcR4bWn2YdHs8FjUe6AoGi:Qk7vLm9XR4WnYdH8FjU6Ao"
TLSH = "T171A5AECBC7D0C31D3FAC9C4682BEFF8E6D4E460AFA9CABD5E3B4F6E0DCF796B9A1B2C3"
AGENT = "network-traffic:extensions.'http-request-ext'.request_header.'User-Agent'"


@pytest.mark.parametrize(
    ("kind", "value", "path", "ecs"),
    [
        ("mac", "02:5e:7a:19:c4:d8", "mac-addr:value", {"type": "mac-addr"}),
        ("mutex", "Qv7Rk_lock", "mutex:name", {"type": "mutex"}),
        ("ssdeep", SSDEEP, "file:hashes.'SSDEEP'", {"file": {"hash": {"ssdeep": SSDEEP}}}),
        ("tlsh", TLSH, "file:hashes.'TLSH'", {"file": {"hash": {"tlsh": TLSH}}}),
        (
            "imphash",
            HEX,
            "file:extensions.'windows-pebinary-ext'.imphash",
            {"file": {"pe": {"imphash": HEX}}},
        ),
        ("android_package", "com.example.app", "software:name", {"type": "software"}),
        ("package", "pkg:npm/left-padx@1.0.2", "software:name", {"type": "software"}),
        ("user_agent", "Qorv/2.1 (x64)", AGENT, None),
        ("xrp", "rhKrGqFy9mKFY5wxoyjvqJqHwqrdSpzeh1", "cryptocurrency-wallet:value", None),
        ("ja3", HEX, None, None),
    ],
)
def test_a_type_is_exported_where_the_format_has_a_place_for_it(kind, value, path, ecs):
    patterns, indicators = exported(kind, value)

    assert patterns == ([f"[{path} = '{value}']"] if path else [])
    assert [{name: each[name] for name in ecs} for each in indicators] == ([ecs] if ecs else [])


def test_an_autonomous_system_is_a_number():
    patterns, [indicator] = exported("asn", "AS64500")

    assert patterns == ["[autonomous-system:number = 64500]"]
    assert indicator["as"] == {"number": 64500}


def test_the_placeholders_are_those_of_the_released_bundles():
    words = "data URL domain IP hash path registry CVE email phone wallet account key"
    assert dict(enumerate(words.split(), 0xE000)) == {
        ord(character): word for character, word in PLACEHOLDER_WORDS.items()
    }


def exported(kind, value):
    enriched = enrichment(found(kind, value))
    [bundle] = stix_bundles(enriched, now=NOW)
    assert_valid_stix(bundle)
    patterns = [item["pattern"] for item in bundle["objects"] if item["type"] == "indicator"]
    return patterns, [event["threat"]["indicator"] for event in ecs_events(enriched)]
