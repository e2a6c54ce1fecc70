"""Against medallion, OASIS's own server, and a mock of OpenCTI's way of answering."""

import json
import subprocess
import sys
import uuid
from contextlib import closing

import httpx
import msgspec
import pytest

from tests.export.builders import campaign_report, indicator
from tests.sinks.destinations import RecordedDelivery, mock_server, publish, secret_file, send
from tests.worker.servers import DEADLINE_SECONDS, free_port, is_listening, wait_until
from threatweave.export.stix import stix_bundles
from threatweave.export.stix_indicators import current_objects
from threatweave.kafka.publisher import Record
from threatweave.settings.destinations import LoginServer
from threatweave.sinks.delivery.mirror import StixRecord
from threatweave.sinks.delivery.taxii import MEDIA_TYPE, TaxiiMirror


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    """The URLs of empty collections. A page holds seven objects."""
    folder, port = tmp_path_factory.mktemp("medallion"), free_port()
    ids = [str(uuid.uuid4()) for _ in range(6)]
    empty = {"title": "t", "can_read": True, "can_write": True, "media_types": [], "manifest": []}
    root = {
        "information": {"title": "t", "versions": [MEDIA_TYPE], "max_content_length": 10**8},
        "status": [],
        "collections": [{"id": name, **empty} for name in ids],
    }
    (folder / "data.json").write_text(json.dumps({"root": root}))
    backend = {"module": "medallion.backends.memory_backend", "module_class": "MemoryBackend"}
    config = {
        "backend": backend | {"filename": str(folder / "data.json")},
        "users": {"analyst": "password"},
        "taxii": {"max_page_size": 7},
    }
    (folder / "config.json").write_text(json.dumps(config))
    command = ["-m", "medallion.scripts.run", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([sys.executable, *command, folder / "config.json"]) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_listening(port), "medallion")
            yield (f"http://127.0.0.1:{port}/root/collections/{name}/" for name in ids)
        finally:
            server.kill()


@pytest.fixture
def login(collections, tmp_path):
    password = secret_file(tmp_path, "password")
    return LoginServer(url=next(collections), username="analyst", password_file=password)


def latest(login, kind):
    """The latest version of each object of a type, by name."""
    found, query = {}, {"match[type]": kind, "limit": 100}
    options = {"auth": ("analyst", "password"), "headers": {"Accept": MEDIA_TYPE}}
    with httpx.Client(timeout=DEADLINE_SECONDS, trust_env=False, **options) as client:
        while True:
            page = client.get(f"{login.url}objects/", params=query).raise_for_status().json()
            found |= {item.get("name", item["id"]): item for item in page.get("objects", [])}
            if not page.get("more"):
                return found
            query["next"] = page["next"]


def bundle_of(report):
    [bundle] = stix_bundles(report)
    return bundle


def test_a_withdrawal_revokes_and_a_later_report_does_not_undo_it(login):
    with closing(TaxiiMirror(login, RecordedDelivery("taxii"))) as mirror:
        send(mirror, indicator("domain", "c2.example.com"))
        assert latest(login, "indicator")["c2.example.com"]["description"] == "C2 of Glimmer RAT"

        send(mirror, indicator("domain", "c2.example.com", "withdrawn", revision=2))
        mirror.add(StixRecord(bundle_of(campaign_report())["objects"]))
        mirror.flush()

    assert [item.get("revoked") for item in latest(login, "indicator").values()] == [True]
    assert "Poland" in latest(login, "location")
    assert mirror.delivery.tally["refused"] == 0


def test_a_revoked_relationship_is_sent_as_such_and_by_neither_topic_again(login):
    objects = bundle_of(campaign_report())["objects"]
    event = indicator("domain", "c2.example.com")
    links = [o for o in (*objects, *current_objects(event, lambda *_: [])) if "source_ref" in o]
    [indication, *_] = (link for link in links if link["relationship_type"] == "indicates")
    with closing(TaxiiMirror(login, RecordedDelivery("taxii"))) as mirror:
        mirror.delivery.revoked = {link["id"] for link in links}
        mirror.add(StixRecord([indication | {"revoked": True}]))
        mirror.add(StixRecord(objects))
        send(mirror, event)
    assert [item.get("revoked") for item in latest(login, "relationship").values()] == [True]


def test_a_repeat_is_found_in_the_manifests_pages_and_is_no_refusal(login):
    events = [indicator("ipv4", f"203.0.113.{number}") for number in range(9)]
    with closing(TaxiiMirror(login, RecordedDelivery("taxii"))) as mirror:
        send(mirror, *events)
        send(mirror, *events)
    assert len(latest(login, "indicator")) == 9
    assert mirror.delivery.tally["refused"] == 0


def test_a_repeat_beside_a_new_version_of_it_is_no_refusal(login):
    first, second = (indicator("ipv4", "203.0.113.7", revision=number) for number in (1, 2))
    with closing(TaxiiMirror(login, RecordedDelivery("taxii"))) as mirror:
        send(mirror, first)
        send(mirror, first, second)
    assert mirror.delivery.tally["refused"] == 0


def test_the_command_sends_both_topics_up_to_the_ceiling(login, stream):
    reports = [campaign_report(), campaign_report(id="other", title="Secret", tlp="red")]
    values = [msgspec.json.encode(bundle_of(report)) for report in reports]
    stream.publisher.publish([Record(stream.topic("stix"), None, value) for value in values])
    publish(stream, indicator("ipv4", "203.0.113.7"), indicator("ipv4", "203.0.113.8", tlp="red"))

    result = stream.run(
        *("deliver", "taxii", "--no-follow", "--url", login.url),
        DELIVER__TAXII__USERNAME="analyst",
        DELIVER__TAXII__PASSWORD_FILE=login.password_file,
    )

    assert result.returncode == 0, result.stderr
    assert "held back 2 above TLP:AMBER+STRICT" in result.stdout
    assert list(latest(login, "indicator")) == ["203.0.113.7"]
    assert [name.partition(" [")[0] for name in latest(login, "report")] == ["Operation Heron"]


def test_a_pending_upload_is_awaited_and_one_too_large_is_halved():
    polls, taken = [], []

    def opencti(request):
        if request.method == "GET":
            polls.append(request.path)
            status = "pending" if len(polls) % 2 else "complete"
            return 200, {
                "id": "work:1",
                "status": status,
                "failure_count": (len(polls) == 2 and 1) or 0,
            }
        if len(objects := json.loads(request.body)["objects"]) > 5:
            return 413, {}
        taken.extend(objects)
        return 200, {"id": "work:1", "status": "pending", "pending_count": len(objects)}

    with mock_server(opencti) as server:
        collection = LoginServer(url=f"{server.url}/taxii2/root/collections/c/objects/")
        mirror = TaxiiMirror(collection, RecordedDelivery("taxii"))
        send(mirror, indicator("ipv4", "203.0.113.7"))

    assert len(taken) == len({item["id"] for item in taken}) == 9
    assert polls == ["/taxii2/root/status/work%3A1/"] * 4
    assert mirror.delivery.tally["refused"] == 1
