import json
import subprocess
import uuid

import pytest

from tests.worker.harness import COMMAND
from threatweave.kafka.publisher import Record
from threatweave.text.terminal import terminal_json


def test_topics_creates_the_missing_and_points_out_the_small(stream):
    fresh, small = (
        f"test-{uuid.uuid4().hex}",
        stream.admin.create_topic(**{"max.message.bytes": "99999"}),
    )
    names = {"TOPICS__CLUSTERS": fresh, "TOPICS__ENTITIES": small}

    checked = stream.run("topics", "--check", **names)
    lines = {x.split()[0]: x.split()[1:] for x in stream.run("topics", **names).stdout.splitlines()}

    assert checked.returncode == 1 and fresh in checked.stderr
    limit = stream.settings.kafka.max_message_bytes
    assert lines[fresh] == ["created", "partitions=1", f"max.message.bytes={limit}"]
    assert lines[small][:4] == ["exists", "partitions=1", "max.message.bytes=99999", "(raise"]


def test_an_identity_topic_that_expires_is_refused(stream):
    expiring = stream.admin.create_topic(**{"cleanup.policy": "compact,delete"})
    result = stream.run("topics", TOPICS__EVIDENCE=expiring)
    assert result.returncode == 1 and "cleanup.policy=compact" in result.stderr


def test_send_skips_and_names_what_is_bad(stream, tmp_path):
    page = tmp_path / "页面.html"
    page.write_text("<p>联系 a@example.org</p>")
    lines = [
        '{"id": "a", "content": "calm", "kind": "report", "tlp": "red"}',
        '{"id": "b", "content": ',
        json.dumps({"id": "c", "content": "calm " * 9000}),
    ]
    small = stream.admin.create_topic(**{"max.message.bytes": "20000"})

    result = stream.run(
        *("send", "--kind", "page", "-", tmp_path / "absent.txt", page),
        input="\n".join(lines),
        TOPICS__PAGES=small,
    )

    assert (result.returncode, result.stdout) == (1, "Sent 2, skipped 3\n")
    places = [line.split(": ")[0] for line in result.stderr.splitlines() if ": " in line]
    assert places == ["stdin:2", "stdin:3", str(tmp_path / "absent.txt")]
    (report,) = stream.wait_for("reports", 1)
    assert (report["id"], report["tlp"]) == ("a", "red")
    sent = json.loads(stream.run("tail", small, "--no-follow").stdout)
    assert (sent["kind"], sent["content_type"]) == ("page", "text/html")


def test_tail_prints_one_json_line_for_each_record_but_tombstones(stream):
    values = [b'{\n"a": 1}', None, b"not \xff json\n", b"[3]"]
    stream.publisher.publish([Record(stream.topic("clusters"), b"k", value) for value in values])

    everything = stream.run("tail", "--no-follow").stdout.splitlines()
    first = stream.run("tail", "clusters", "--from-beginning", "-n", 1).stdout

    assert list(map(json.loads, everything)) == [{"a": 1}, "not \ufffd json\n", [3]]
    assert json.loads(first) == {"a": 1}


def test_replay_never_moves_past_a_letter_that_did_not_go(stream):
    def letter(topic):
        headers = [("__connect.errors.topic", topic.encode())]
        return Record(stream.topic("dead_letters"), None, b"x", headers, partition=0)

    stream.publisher.publish([letter(stream.topic("pages")), letter(stream.topic("entities"))])

    first, second = stream.run("replay"), stream.run("replay")

    assert (first.returncode, first.stdout) == (1, "Replayed 1, skipped 1\n")
    assert second.stdout == "Replayed 0, skipped 1\n"
    assert stream.catch_up("entities") == []


@pytest.mark.parametrize("text", ["\x1b[2J", "\x7f\x9b", "\u202egpj.exe", "\U000e0041"])
def test_a_terminal_gets_the_same_json_without_control_characters(text):
    shown = terminal_json(json.dumps(f"中文 {text}", ensure_ascii=False))
    assert shown.isprintable() and "中文" in shown
    assert json.loads(shown) == f"中文 {text}"


def test_send_passes_a_live_feed_on_at_once(stream):
    command = [*COMMAND, "send", "-"]
    with subprocess.Popen(command, env=stream.environment(), stdin=subprocess.PIPE) as process:
        process.stdin.write(b'{"id": "live", "content": "calm"}\n')
        process.stdin.flush()
        assert stream.wait_for("reports", 1)[0]["id"] == "live"
    assert process.returncode == 0
