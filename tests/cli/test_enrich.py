import json
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner

from tests.serving.documents import REPORT
from threatweave.cli.main import main
from threatweave.serving.server import free_ports

COMMAND = str(Path(sys.executable).with_name("threatweave"))


@pytest.fixture
def report(tmp_path):
    (tmp_path / "report.txt").write_text(REPORT)
    return str(tmp_path / "report.txt")


def enrich(*arguments, **options):
    return CliRunner().invoke(main, ["enrich", *arguments], catch_exceptions=False, **options)


def events(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_pipe_gets_json_lines(report):
    *entities, document = events(enrich(report, "--kind", "page"))
    assert {event["entity"]["method"] for event in entities} >= {"rule", "model"}
    assert (document["type"], document["document"]["kind"]) == ("document", "page")


def test_bad_input_is_named_and_the_rest_goes_on(tmp_path):
    lines = tmp_path / "feed.jsonl"
    lines.write_text('{"id": "a", "content": "x"}\n{"id": \n\n{"id": "b", "content": "y"}\n')
    result = enrich("--rules-only", "missing.txt", str(lines))
    assert [event["document"]["id"] for event in events(result)] == ["a", "b"]
    assert [line.split(": ")[0] for line in result.stderr.splitlines()] == [
        "missing.txt",
        f"{lines}:2",
    ]
    assert result.exit_code == 1


@pytest.mark.parametrize(
    ("form", "expected"),
    [("ecs", '"enrichment"'), ("stix", '"bundle"'), ("html", "<html"), ("table", "c2[.]example")],
)
def test_formats(report, form, expected):
    assert expected in enrich("--rules-only", "--format", form, report).stdout


def test_a_table_obeys_nothing_in_a_document(tmp_path):
    lines = tmp_path / "feed.jsonl"
    lines.write_text(json.dumps({"title": "[red]a\x1b[2J", "content": "http://example.org/a"}))
    table = enrich("--rules-only", "--format", "table", str(lines)).stdout
    assert "[red]a\\x1b[2J" in table
    assert "hxxp://example[.]org/a" in table


def test_settings_reach_the_command(report, tmp_path):
    (tmp_path / "own.toml").write_text('[enrich.rules.allow]\ndomains = ["example.com"]\n')
    assert "c2.example.com" in enrich("--rules-only", report).stdout
    found = events(enrich("--rules-only", "--config", str(tmp_path / "own.toml"), report))
    assert "domain" not in [event["entity"]["type"] for event in found[:-1]]


def test_a_floor_of_zero_wins_over_the_settings(report):
    floored = {"THREATWEAVE_ENRICH__MIN_CONFIDENCE": "1"}
    assert enrich(report, env=floored).stdout != enrich(report).stdout
    assert enrich("--min-confidence", "0", report, env=floored).stdout == enrich(report).stdout


def test_a_wrong_triton_address_is_one_line(report):
    result = enrich("--triton", "https://127.0.0.1", report)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "host:port" in result.stderr


def test_a_live_feed_is_answered_line_by_line():
    command = [COMMAND, "enrich", "--rules-only", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b'{"id": "live", "content": "x"}\n')
        assert select.select([process.stdout], [], [], 120)[0]
        assert json.loads(process.stdout.readline())["document"]["id"] == "live"


def test_the_triton_command_serves_enrich_after_a_crash_and_stops_cleanly(report):
    ports = free_ports()
    flags = [f"--{name}-port={port}" for name, port in ports._asdict().items()]
    with subprocess.Popen([COMMAND, "triton", *flags], stdout=subprocess.PIPE) as server:
        try:
            assert b"ready" in server.stdout.readline()
            (triton,) = psutil.Process(server.pid).children()
            triton.kill()
            assert b"ready" in server.stdout.readline()
            remote = enrich("--triton", f"127.0.0.1:{ports.grpc}", report)
        finally:
            server.send_signal(signal.SIGTERM)
    assert (remote.stdout, server.returncode) == (enrich(report).stdout, 0)
