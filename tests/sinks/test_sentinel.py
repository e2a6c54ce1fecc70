"""Against a mock of Microsoft's documented upload API and of Entra ID's token endpoint."""

import json
from urllib.parse import parse_qsl

import pytest

from tests.export.builders import indicator
from tests.sinks.destinations import RecordedDelivery, mock_server, secret_file, send
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.settings.destinations import SentinelWorkspace
from threatweave.sinks.delivery.sentinel import SentinelMirror

WORKSPACE = "00001111-aaaa-2222-bbbb-3333cccc4444"
REQUIRED = {"id", "type", "created", "modified", "pattern", "pattern_type", "valid_from"}
LOGIN = {
    "grant_type": "client_credentials",
    "client_id": "app",
    "client_secret": "s3&cret",
    "scope": "https://management.azure.com/.default",
}
THROTTLED = {"statusCode": 429, "message": "Rate limit is exceeded. Try again in 41 seconds."}


class Sentinel:
    def __init__(self):
        self.token, self.allowance, self.uploads = "first", 100, []

    def __call__(self, request):
        if request.path == "/tenant/oauth2/v2.0/token":
            if dict(parse_qsl(request.body)) != LOGIN:
                return 401, {"error": "invalid_client"}
            return 200, {"token_type": "Bearer", "expires_in": 3599, "access_token": self.token}
        upload = f"/workspaces/{WORKSPACE}/threat-intelligence-stix-objects:upload"
        if (request.path, request.query) != (upload, "api-version=2024-02-01-preview"):
            return 404, b""
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, b""
        if len(self.uploads) >= self.allowance:
            return 429, THROTTLED
        body = json.loads(request.body)
        if not body["sourcesystem"] or len(objects := body["stixobjects"]) > 100:
            return 400, b""
        bad = [n for n, o in enumerate(objects) if REQUIRED - o.keys() or "invalid" in o["name"]]
        self.uploads.append([item for n, item in enumerate(objects) if n not in bad])
        errors = [{"recordIndex": n, "errorMessages": ["Error for Property=pattern"]} for n in bad]
        return 200 if self.uploads[-1] else 400, {"errors": errors} if errors else b""


@pytest.fixture
def sentinel():
    return Sentinel()


@pytest.fixture
def mirror(sentinel, tmp_path):
    with mock_server(sentinel) as server:
        workspace = SentinelWorkspace(
            url=server.url,
            login_url=server.url,
            workspace_id=WORKSPACE,
            tenant_id="tenant",
            client_id="app",
            client_secret_file=secret_file(tmp_path, "s3&cret"),
        )
        yield SentinelMirror(workspace, RecordedDelivery("sentinel"))


def test_a_hundred_go_at_a_time_and_throttling_loses_and_repeats_nothing(sentinel, mirror):
    sentinel.allowance = 1
    with pytest.raises(UnavailableError):
        send(mirror, *(indicator("ipv4", f"203.0.113.{n}") for n in range(230)))
    assert mirror.delivery.pauses == [41]

    sentinel.allowance, sentinel.token = 100, "renewed"
    mirror.flush()

    assert [len(upload) for upload in sentinel.uploads] == [100, 100, 30]
    assert len({item["id"] for upload in sentinel.uploads for item in upload}) == 230


def test_a_withdrawal_revokes_the_same_id(sentinel, mirror):
    send(mirror, indicator("domain", "c2.example.com"))
    send(mirror, indicator("domain", "c2.example.com", "withdrawn", revision=2))
    [live], [revoked] = sentinel.uploads
    assert live["labels"] == ["c2", "Glimmer RAT", "Tin Kite"]
    assert (revoked["id"], revoked["revoked"]) == (live["id"], True)
    assert revoked["modified"] > live["modified"]


def test_a_refusal_inside_a_200_is_counted_and_what_cannot_match_is_not_sent(sentinel, mirror):
    send(
        mirror,
        indicator("domain", "invalid.example"),
        indicator("domain", "c2.example.com"),
        indicator("qq", "123456"),
        indicator("domain", "old.example.com", "expired", days_left=-9),
    )
    assert [item["name"] for item in sentinel.uploads[0]] == ["c2.example.com"]
    assert mirror.delivery.tally["refused"] == 1


def test_a_wrong_secret_stops_it(mirror, tmp_path):
    secret_file(tmp_path, "wrong")
    with pytest.raises(SetupError, match="client_secret_file"):
        send(mirror, indicator("ipv4", "203.0.113.7"))


def test_a_refused_object_that_goes_alone_does_not_stop_the_rest(sentinel, mirror):
    send(mirror, indicator("domain", "invalid.example"))
    send(mirror, indicator("domain", "c2.example.com"))
    assert [item["name"] for item in sentinel.uploads[-1]] == ["c2.example.com"]
    assert mirror.delivery.tally["refused"] == 1


def test_a_400_that_blames_no_object_drops_none(mirror):
    mirror.batch_size = 101
    with pytest.raises(SetupError, match="answered 400"):
        send(mirror, *(indicator("ipv4", f"203.0.113.{n}") for n in range(101)))
    assert mirror.delivery.tally["refused"] == 0
