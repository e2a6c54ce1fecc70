"""`indicators` and `verdict`, against a running writer."""

import csv
import json

import pytest
from click.testing import CliRunner

from tests.clustering.helpers import WriterThread, last_values, send
from tests.indicators.board import report
from threatweave.cli.main import main
from threatweave.domain.errors import BadInputError
from threatweave.domain.indicators import Indicator
from threatweave.extract.options import RuleOptions
from threatweave.state.indicators.indicator_replica import IndicatorReplica
from threatweave.state.indicators.lookup import meanings_of

DIGEST = "9e107d9d372bb6826bd81d3542a419d6"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (" C2.Example[.]com\n", "domain c2.example.com"),
        ("hxxps://c2[.]example.com/Gate.php", "url https://c2.example.com/Gate.php"),
        ("192.0.2[.]7", "ipv4 192.0.2.7"),
        ("2001:DB8:0::1", "ipv6 2001:db8::1"),
        (DIGEST.upper(), f"md5 {DIGEST}"),
        (f"ja3:{DIGEST.upper()}", f"ja3 {DIGEST}"),
        ("Domain: c2[.]example.com", "domain c2.example.com"),
        ("Heron[@]example.org", "email heron@example.org"),
        ("mutex:Global\\Moth", "mutex Global\\Moth"),
    ],
)
def test_a_value_is_taken_as_people_write_it(written, meant):
    assert meanings_of(written, RuleOptions()).one(set()) == Indicator(*meant.split())


@pytest.mark.parametrize(
    "written", ["", "moth", "a.example.com b.example.com", "a\x1b[2J", "ipv4:moth", "md5:12"]
)
def test_what_is_not_one_value_is_refused(written):
    with pytest.raises(BadInputError):
        meanings_of(written, RuleOptions()).one(set())


@pytest.fixture
def writer(stream):
    with WriterThread(stream.settings, IndicatorReplica) as writer:
        yield writer


@pytest.fixture
def run(stream):
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, env=stream.environment())
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return run


def statuses(stream):
    events = map(json.loads, last_values(stream, "indicators").values())
    return {event["indicator"]["value"]: event["status"] for event in events}


def test_the_lists_hold_what_is_live_and_under_the_ceiling(stream, writer, run):
    cells = "file_name:=cmd|calc!A1 file_name:x;@SUM(1) qq:12345678 ipv4:192.0.2.7"
    send(
        stream,
        report("1", f"domain:c2.example.com {cells}", roles=["c2"], indicates=["+Moth\x1b[2J"]),
        report("2", "domain:c2.example.com secret", tlp="red", indicates=["Secret"]),
        report("3", "old", days_ago=400),
        topic="indicator_evidence",
    )
    writer.wait_until(lambda: writer.metric("indicators", status="active") == 6, "the gauge")
    assert writer.metric("indicator_events_total", status="expired") == 1

    listed = run("indicators", "--format", "blocklist", "--type", "domain", "--type", "IPv4")
    assert listed.stdout == "192.0.2.7\nc2.example.com\n"
    assert listed.stderr.startswith("Held back 1 above TLP:AMBER+STRICT")
    assert "secret.example" in run("indicators", "--format", "blocklist", "--max-tlp", "red").stdout
    rows = list(csv.DictReader(run("indicators", "--format", "csv").stdout.splitlines()))
    assert {row["value"] for row in rows} == {
        *("c2.example.com", "192.0.2.7", "'=cmd|calc!A1", "x;'@SUM(1)", "'12345678")
    }
    assert {row["indicates"] for row in rows} == {"'+Moth\\x1b[2J"}
    table = run("indicators").stdout
    assert "c2[.]example[.]com" in table
    assert "\x1b" not in table and "Secret" not in table
    shown = json.loads(run("indicators", "c2.example[.]com", "--format", "json").stdout)
    assert (shown["source_count"], shown.keys() & {"under"}) == (1, set())
    assert "expired, TLP:AMBER" in run("indicators", "domain:old.example").stdout
    assert run("indicators", "domain:old.example", "--format", "blocklist", status=1).stdout == ""
    assert "Held back 1" in run("indicators", "domain:secret.example", status=1).stderr


def test_a_verdict_takes_a_value_off_every_list_until_it_is_withdrawn(stream, writer, run):
    def reach(status):
        writer.wait_until(lambda: statuses(stream) == {"c2.example.com": status}, status)

    send(stream, report("1", "domain:c2.example.com", tlp="clear"), topic="indicator_evidence")
    reach("active")
    run("verdict", "c2.example[.]com", "Benign", "--note", "Sinkholed")
    reach("withdrawn")
    assert run("indicators", "--format", "blocklist", "--max-tlp", "clear").stdout == ""
    assert "benign: Sinkholed" in run("indicators", "c2.example.com").stdout
    run("verdict", "c2.example.com", "--withdraw")
    reach("active")
    assert "No analyst's verdict" in run("verdict", "c2.example.com", "--withdraw", status=1).stderr
    run("verdict", "c2.example.com", status=2)


def test_a_missing_topic_is_named_with_its_remedy(stream):
    older = stream.environment(TOPICS__INDICATORS=stream.topic("indicators") + "-not-made")
    result = CliRunner().invoke(main, ["indicators"], env=older)
    assert "-not-made" in result.stderr and "threatweave topics" in result.stderr
