"""`cluster`, `link` and `forget`, against a running writer."""

import json

import pytest
from click.testing import CliRunner

from tests.clustering.helpers import WriterThread, last_values, send
from tests.identity.world import page, sets
from threatweave.cli.main import main
from threatweave.domain.errors import BadInputError
from threatweave.state.clusters.query import parse_query
from threatweave.state.indicators.indicator_replica import IndicatorReplica

ETHEREUM = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"


@pytest.fixture
def run(stream):
    def run(*arguments, status=0, **variables):
        result = CliRunner().invoke(main, arguments, env=stream.environment(**variables))
        assert result.exit_code == status, (result.output, result.exception)
        return result.output

    return run


@pytest.mark.parametrize(
    ("written", "pattern"),
    [
        ("telegram:@Quiet_Heron", "telegram:quiet_heron"),
        (" @quiet_heron\n", "*:quiet_heron"),
        ("https://t.me/Quiet_Heron", "telegram:quiet_heron"),
        ("Heron[@]Example[.]org", "*:heron@example.org"),
        ("jabber:Heron@example.org", "jabber:heron@example.org"),
        ("phone:+44 20 7946 0958", "phone:+442079460958"),
        ("kite@bazarexamplefake.onion", "*:kite@bazarexamplefake.onion"),
        (ETHEREUM, f"*:{ETHEREUM.lower()}"),
        ("bitcoin:1NotAChecksum", "bitcoin:1NotAChecksum"),
    ],
)
def test_an_identifier_is_taken_as_people_write_it(written, pattern):
    assert parse_query(written).pattern == pattern


@pytest.mark.parametrize(
    "written",
    [
        *("", "telegarm:heron", "two words", "a\x1b[2J", "x" * 2000, "phone:442079460958"),
        *("a@example.org b@example.org", "email:a@example.org, b@example.org", "heron,egret"),
    ],
)
def test_what_could_match_nothing_is_refused(written):
    with pytest.raises(BadInputError):
        parse_query(written)


def test_cluster_says_why_and_analysts_overrule_it(stream, run, tmp_path):
    send(
        stream,
        page("profile", "heron email:h@example.org", url="https://market.example/\x1b[2J"),
        page("thread", "heron email:h@example.org", tlp="red"),
        page("https://ads.example/9", "heron email:h@example.org qq:12345", score=0.7),
        page("other", "egret qq:67890"),
    )
    assert "has yet to publish: 3 members" in run("cluster", "heron")
    with WriterThread(stream.settings) as writer:
        events = stream.wait_for("clusters", 2)
        [ours] = [event["cluster_id"] for event in events if event["member_count"] == 3]
        assert run("cluster", "h[@]example.org").splitlines() == [
            f"Cluster {ours}, revision 1: 3 members, TLP:RED",
            "",
            "  email:h@example.org",
            "  telegram:heron",
            "      grouped with email:h@example.org on 3 pages (3 independent)",
            "        0.90  profile  https[://]market[.]example/\\x1b[2J",
            "        0.90  thread",
            "        0.70  https[://]ads[.]example/9",
            "  qq:12345",
            "      grouped with email:h@example.org on 1 page (1 independent)",
            "        0.70  https[://]ads[.]example/9",
            "",
        ]
        assert run("cluster", ours, "--format", "html").count("<circle") == 3
        assert "No current evidence" in run("cluster", "nobody", status=1)
        assert "write it as TYPE:VALUE" in run("link", "heron", "nobody", status=1)

        run("link", "heron", "t.me/egret", "--note", "Same PGP key")
        run("link", "heron", "qq:12345", "--cannot")
        joined = sets("heron email:h@example.org egret qq:67890")
        writer.wait_until(lambda: stream.live_clusters() == joined, "the links")
        [retired] = [event for event in stream.events("clusters") if event["merged_into"]]
        elsewhere = {"WORKER__STATE_DIR": tmp_path / "another machine"}
        shown = json.loads(run("cluster", retired["cluster_id"], "--json", **elsewhere))
        assert shown["cluster_id"] == retired["merged_into"]
        assert [(tie["reason"], tie["note"]) for tie in shown["members"]] == [
            ("asked_for", ""),
            ("corroborated", ""),
            ("must_link", "Same PGP key"),
            ("uncorroborated", ""),
        ]
        assert [tie["reason"] for tie in shown["kept_apart"]] == ["cannot_link"]

        run("link", "egret", "heron", "--withdraw")
        parted = sets("heron email:h@example.org", "egret qq:67890")
        writer.wait_until(lambda: stream.live_clusters() == parted, "the withdrawal")
        assert "No analyst's link" in run("link", "egret", "heron", "--withdraw", status=1)


def test_forget_removes_an_identifier_for_good(stream, run):
    def is_gone():
        stored = [path.read_bytes() for path in stream.settings.worker.state_dir.iterdir()]
        kept = [last_values(stream, topic) for topic in ("evidence", "clusters")]
        return "quiet_heron" not in str([stored, kept])

    original = page("1", "quiet_heron a b")
    send(stream, original, page("2", "lone_stork c"))
    assert "no worker has confirmed" in run("forget", "lone_stork", "--wait", "0", status=1)
    with WriterThread(stream.settings) as writer, WriterThread(stream.settings, IndicatorReplica):
        writer.wait_until(lambda: stream.live_clusters() == sets("quiet_heron a b"), "a cluster")
        assert "named it: 1." in run("forget", "@Quiet_Heron", EXPORTS__STIX=True)
        assert b'"revoked":true' in b"".join(m.value() for m in stream.catch_up("stix"))
        writer.wait_until(is_gone, "this test's reader")

        send(stream, original, page("3", "quiet_heron d e"))
        writer.wait_until(lambda: stream.live_clusters() == sets("a b", "d e"), "the new page")
        writer.wait_until(is_gone, "this test's reader")
        assert "No current evidence" in run("cluster", "quiet_heron", status=1)
        assert "has been forgotten" in run("link", "telegram:quiet_heron", "a", status=1)

        run("forget", "--undo", "quiet_heron")
        send(stream, page("4", "quiet_heron d"))
        back = sets("a b", "d e quiet_heron")
        writer.wait_until(lambda: stream.live_clusters() == back, "its return")


@pytest.mark.parametrize("written", ["02079460958", "442079460958"])
def test_forget_does_not_pass_over_a_phone_number_without_its_country_code(stream, run, written):
    send(stream, page("1", "phone:+442079460958 a"))
    assert "If you mean phone:+442079460958" in run("forget", written, status=1)
    assert "not on the forget list" in run("forget", "--undo", written, status=1)
