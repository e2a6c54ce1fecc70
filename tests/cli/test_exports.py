"""The safe defaults of `enrich --format`."""

import json

import pytest
from click.testing import CliRunner

from threatweave.cli.main import main

MESSAGES = [
    {"content": "The C2 server is secret.example[.]net.", "tlp": "red"},
    {"content": "The C2 server is strict.example[.]net.", "tlp": "amber+strict"},
    {"content": "The C2 server is stale.example[.]net.", "published_at": "2016-05-01"},
]


@pytest.fixture
def enrich(tmp_path):
    feed = tmp_path / "feed.jsonl"
    feed.write_text("\n".join(map(json.dumps, MESSAGES)))

    def enrich(*flags, **options):
        result = CliRunner().invoke(main, ["enrich", "--rules-only", *flags, str(feed)], **options)
        assert result.exit_code == 0, result.output
        return result

    return enrich


@pytest.mark.parametrize("form", ["ecs", "stix", "misp"])
def test_red_is_held_back_and_counted(enrich, form):
    result = enrich("--format", form)
    assert "strict.example.net" in result.stdout
    assert "secret" not in result.stdout
    assert "Held back 1 document marked above TLP:AMBER+STRICT" in result.stderr
    assert "1 expired indicator" in result.stderr


def test_the_flag_wins_over_the_setting(enrich):
    green = {"THREATWEAVE_EXPORTS__MAX_TLP": "TLP:GREEN"}
    assert enrich("--format", "ecs", env=green).stdout == ""
    assert "secret" in enrich("--format", "ecs", "--max-tlp", "RED", env=green).stdout


def test_our_own_events_have_no_ceiling(enrich):
    assert "secret.example.net" in enrich("--format", "json").stdout
