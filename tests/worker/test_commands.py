import json
import subprocess
import uuid
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from tests.brokers.admin import confirm
from tests.worker.harness import COMMAND
from tests.worker.servers import wait_until
from threatweave.kafka.clients import reader
from threatweave.kafka.publisher import Publisher, Record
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


def letter(stream, origin):
    headers = [("__connect.errors.topic", stream.topic(origin).encode())]
    return Record(stream.topic("dead_letters"), None, b"x", headers, partition=0)


def test_replay_never_moves_past_a_letter_that_did_not_go(stream):
    stream.publisher.publish([letter(stream, "pages"), letter(stream, "entities")])

    first, second = stream.run("replay"), stream.run("replay")

    assert (first.returncode, first.stdout) == (1, "Replayed 1, skipped 1\n")
    assert second.stdout == "Replayed 0, skipped 1\n"
    assert stream.catch_up("entities") == []


def test_replay_keeps_its_place_when_the_groups_offsets_have_expired(stream):
    group = f"{stream.settings.kafka.group}.replay.all"
    stream.publisher.publish([letter(stream, "pages")] * 3)
    # As release 0.2 left it after the first letter.
    with closing(reader(stream.settings.kafka, **{"group.id": group})) as old:
        old.commit(offsets=[TopicPartition(stream.topic("dead_letters"), 0, 1)], asynchronous=False)
    assert stream.run("replay").stdout == "Replayed 2, skipped 0\n"

    confirm(stream.admin.delete_consumer_groups([group]))
    stream.publisher.publish([letter(stream, "pages")])

    assert stream.run("replay").stdout == "Replayed 1, skipped 0\n"
    assert stream.run("replay", "--again").stdout == "Replayed 4, skipped 0\n"


def test_replay_starts_afresh_on_a_topic_that_was_made_again(stream):
    stream.publisher.publish([letter(stream, "pages")])
    assert stream.run("replay").stdout == "Replayed 1, skipped 0\n"
    name = stream.topic("dead_letters")
    confirm(stream.admin.delete_topics([name]))
    wait_until(lambda: name not in stream.admin.list_topics().topics, "the topic to go")
    assert stream.run("topics").returncode == 0

    Publisher(stream.settings.kafka).publish([letter(stream, "pages")] * 2)

    assert stream.run("replay").stdout == "Replayed 2, skipped 0\n"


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
