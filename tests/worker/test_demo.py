import base64
import json
import random
import signal
import subprocess
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.worker.harness import COMMAND
from tests.worker.servers import DEADLINE_SECONDS, wait_until


@pytest.fixture
def mark(monkeypatch):
    """Every process that the demo starts inherits it."""
    value = uuid.uuid4().hex
    monkeypatch.setenv("THREATWEAVE_TEST_MARK", value)
    return value


def survivors(mark):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [environment.parent.name] * (mark.encode() in environment.read_bytes())
    return found


def listening_hosts(pids):
    hosts = set()
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            sockets = psutil.Process(int(pid)).net_connections()
            hosts |= {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    # gRPC listens on an IPv4 address through an IPv6 socket.
    return {host.removeprefix("::ffff:") for host in hosts}


def demo(folder, *arguments):
    result = subprocess.run(
        [*COMMAND, "demo", "--events", "events.jsonl", *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=2 * DEADLINE_SECONDS,
    )
    print(result.stdout, result.stderr)
    events = list(map(json.loads, (folder / "events.jsonl").read_bytes().splitlines()))
    return result, {
        kind: [e for e in events if e["type"] == kind] for kind in ("entity", "document", "cluster")
    }


def test_the_samples_give_names_techniques_and_a_cluster_across_two_pages(
    tmp_path, mark, monkeypatch
):
    monkeypatch.setenv("THREATWEAVE_KAFKA__BROKERS", "not an address, and not for the demo")

    result, events = demo(tmp_path)

    assert result.returncode == 0
    assert result.stdout.startswith("runtime: triton\n")
    found = {
        (e["document"]["id"], e["entity"]["type"], e["entity"]["value"]) for e in events["entity"]
    }
    assert found >= {
        ("report-en", "threat_actor", "APT28"),
        ("report-en", "ipv4", "203.0.113.47"),
        ("report-zh", "threat_actor", "海莲花"),
        ("report-zh", "cve", "CVE-2023-38831"),
    }
    assert any(event["entity"]["method"] == "model" for event in events["entity"])
    labels = {e["document"]["id"]: e["labels"] for e in events["document"]}
    assert len(labels) == len(events["document"]) == 4
    assert any(label["scheme"] == "attack" for label in labels["report-en"])
    (cluster,) = events["cluster"]
    assert {e["document_id"] for e in cluster["evidence"]} == {"page-market-en", "page-forum-zh"}
    assert {"type": "telegram", "value": "quillfox_demo"} in cluster["members"]
    assert "quillfox_demo" in result.stdout.partition("Identity clusters")[2]
    assert survivors(mark) == []
    assert [path.name for path in tmp_path.iterdir()] == ["events.jsonl"]


def test_more_input_than_the_broker_holds_arrives_whole(tmp_path):
    chance = random.Random(1)
    noise = [base64.b64encode(chance.randbytes(450_000)).decode() for _ in range(12)]
    # One id, so one partition; and an image, so that the models have little to read.
    page = '<img src="data:image/png;base64,{}"><p>Seen at 203.0.113[.]{}</p>'
    lines = [
        json.dumps({"id": "same", "content_type": "text/html", "content": page.format(image, n)})
        for n, image in enumerate(noise)
    ]
    lines.append(json.dumps({"content_type": "application/pdf", "content": "JVBERi0xLjQK"}))
    (tmp_path / "pages.jsonl").write_text("\n".join(lines))

    result, events = demo(tmp_path, "--in-process", "pages.jsonl", "absent.txt")

    assert result.returncode == 1
    assert result.stdout.startswith("runtime: in-process (--in-process was given)\n")
    assert len(events["document"]) == 12
    addresses = [e["entity"]["value"] for e in events["entity"] if e["entity"]["type"] == "ipv4"]
    assert addresses == [f"203.0.113.{n}" for n in range(12)]
    assert "pages.jsonl:13: " in result.stderr and "absent.txt: " in result.stderr


@pytest.mark.parametrize(
    ("number", "arguments"), [(signal.SIGTERM, []), (signal.SIGKILL, ["--in-process"])]
)
def test_a_demo_listens_on_loopback_and_leaves_nothing_when_interrupted(mark, number, arguments):
    def parser_has_started():
        return len(survivors(mark)) > already + 1

    with subprocess.Popen([*COMMAND, "demo", *arguments], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"runtime: ")
        already = len(survivors(mark))
        wait_until(parser_has_started, "the worker and its parser")
        hosts = listening_hosts(survivors(mark))
        process.send_signal(number)
        process.communicate()
    assert hosts == {"127.0.0.1"}
    assert process.returncode != 0
    wait_until(lambda: not survivors(mark), "every process to end")
