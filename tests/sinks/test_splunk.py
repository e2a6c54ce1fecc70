"""Against a mock of Splunk Enterprise Security's threat intelligence API."""

import json
from urllib.parse import parse_qs

import pytest

from tests.export.builders import SHA256, indicator
from tests.sinks.destinations import RecordedDelivery, mock_server, secret_file, send
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.settings.destinations import LoginServer
from threatweave.sinks.delivery.mirror import Revision
from threatweave.sinks.delivery.splunk import SplunkMirror

FIELDS = {
    "ip_intel": {"ip", "domain"},
    "file_intel": {"file_name", "file_hash"},
    "http_intel": {"url", "http_user_agent"},
    "email_intel": {"src_user"},
    "registry_intel": {"registry_path"},
}


class Splunk:
    def __init__(self):
        self.rows, self.down = {}, set()

    @property
    def values(self):
        return {row[f] for (name, _), row in self.rows.items() for f in FIELDS[name] & row.keys()}

    def __call__(self, request):
        if request.headers["Authorization"] != "Bearer token":
            return 401, b"<response><messages>call not properly authenticated</messages></response>"
        name, _, key = request.path.removeprefix("/services/data/threat_intel/item/").partition("/")
        if name in self.down:
            return 503, {"status": False, "message": "KV Store is initializing."}
        if request.method == "DELETE":
            if self.rows.pop((name, key), None):
                return 200, {"status": True, "message": "Delete operation successful."}
            return 404, {"status": False, "message": "No such row."}
        self.rows |= {(name, r["_key"]): r for r in json.loads(parse_qs(request.body)["item"][0])}
        return 201, {"status": True, "message": "Create operation successful."}


@pytest.fixture
def splunk():
    return Splunk()


@pytest.fixture
def mirror(splunk, tmp_path):
    with mock_server(splunk) as server:
        login = LoginServer(url=server.url, token_file=secret_file(tmp_path, "token"))
        yield SplunkMirror(login, RecordedDelivery("splunk"))


def test_each_type_reaches_its_collection_through_an_outage_of_one(splunk, mirror):
    splunk.down = {"http_intel"}
    values = {"ipv4": "203.0.113.7", "url": "http://a.example/?a=1&b=+", "sha256": SHA256}
    with pytest.raises(UnavailableError):
        send(mirror, *(indicator(*pair) for pair in values.items()))
    splunk.down = set()
    mirror.flush()

    assert splunk.values == set(values.values())
    assert {row["description"] for row in splunk.rows.values()} == {"C2 of Glimmer RAT (TLP:AMBER)"}


@pytest.mark.parametrize("status", ["withdrawn", "expired", "tombstone"])
def test_what_ends_is_deleted_in_each_spelling_and_a_repeat_is_harmless(splunk, mirror, status):
    send(mirror, indicator("url", "a.example/b"), indicator("domain", "c2.example.com"))
    assert len(splunk.values) == 3
    ended = indicator("url", "a.example/b", status, revision=2)

    for _ in range(2):
        mirror.add(Revision(ended.indicator.key, None if status == "tombstone" else ended))
        mirror.flush()

    assert splunk.values == {"c2.example.com"}


def test_a_return_as_expired_deletes_the_row_though_the_withdrawal_was_compacted(splunk, mirror):
    send(mirror, indicator("domain", "c2.example.com"))
    send(mirror, indicator("domain", "c2.example.com", "expired", revivals=1))
    assert splunk.values == set()


def test_a_wrong_token_stops_it(mirror, tmp_path):
    secret_file(tmp_path, "wrong")
    with pytest.raises(SetupError, match="check the login"):
        send(mirror, indicator("ipv4", "203.0.113.7"))
