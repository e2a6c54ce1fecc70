"""What every sink that speaks HTTP shares: TLS, secrets, and the meaning of each failure."""

import ssl
from email.utils import formatdate
from time import time

import pytest
import trustme
from click.testing import CliRunner

from tests.sinks.destinations import RecordedDelivery, mock_server, secret_file
from tests.worker.servers import free_port
from threatweave.cli.main import main
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.settings.destinations import LoginServer
from threatweave.sinks.delivery.endpoint import Endpoint


def endpoint_for(url, delivery=None, scheme="Bearer", **settings):
    return Endpoint(LoginServer(url=url, **settings), delivery or RecordedDelivery("taxii"), scheme)


def test_a_private_authority_and_a_client_certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ca_file, ours = tmp_path / "ca.pem", tmp_path / "client.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("client.example").private_key_and_cert_chain_pem.write_to_path(ours)

    with mock_server(lambda _: (200, {}), context) as server:
        with pytest.raises(SetupError, match=r"deliver\.taxii\.tls"):
            endpoint_for(server.url).request("GET", server.url)
        assert server.requests == []
        tls = {"ca_file": ca_file, "cert_file": ours, "key_file": ours}
        assert endpoint_for(server.url, tls=tls).request("GET", server.url).is_success


def test_a_secret_is_read_from_its_file_for_each_request(tmp_path):
    with mock_server(lambda _: (200, {})) as server:
        endpoint = endpoint_for(server.url, None, "ApiKey", token_file=secret_file(tmp_path, "old"))
        endpoint.request("GET", server.url)
        secret_file(tmp_path, "id:key")
        endpoint.request("GET", server.url)
    logins = [request.headers["Authorization"] for request in server.requests]
    assert logins == ["ApiKey old", "ApiKey aWQ6a2V5"]


@pytest.mark.parametrize(
    ("status", "error"),
    [
        *((status, SetupError) for status in (302, 400, 401, 403, 404)),
        *((status, UnavailableError) for status in (408, 429, 500, 503)),
    ],
)
def test_a_failure_is_named_for_its_remedy_and_quotes_nothing(status, error):
    with mock_server(lambda _: (status, "c2.example.com", {"Location": "/elsewhere"})) as server:
        with pytest.raises(error) as raised:
            endpoint_for(server.url).request("POST", server.url)
        assert "c2.example" not in str(raised.value)
        assert len(server.requests) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(as_date):
    delivery = RecordedDelivery("taxii")
    asked = formatdate(time() + 500, usegmt=True) if as_date else 500
    with (
        mock_server(lambda _: (429, {}, {"Retry-After": asked})) as server,
        pytest.raises(UnavailableError),
    ):
        endpoint_for(server.url, delivery).request("GET", server.url)
    assert delivery.pauses == [pytest.approx(500, abs=100)]


def test_a_server_that_is_down_is_an_outage():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError):
        endpoint_for(url).request("GET", url)


@pytest.mark.parametrize(
    ("url", "problem"),
    [("http://siem.example", "must be https"), ("https://a:hunter2@siem.example", "no login")],
)
def test_a_url_that_would_leak_is_refused(url, problem):
    with pytest.raises(ValueError, match=problem) as raised:
        LoginServer(url=url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("sink", "setting"), [("opensearch", "url"), ("misp", "folder"), ("sentinel", "workspace_id")]
)
def test_the_command_names_a_missing_setting(sink, setting, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("threatweave.telemetry.logs.configure_logging", lambda _: None)
    result = CliRunner().invoke(main, ["deliver", sink])
    assert result.exit_code == 78
    assert f"Set deliver.{sink}.{setting}" in result.stderr
