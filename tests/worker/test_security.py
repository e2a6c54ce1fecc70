"""TLS and SASL, against loopback gateways before the broker and Triton."""

import base64
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote_plus

import grpc
import pytest
import trustme

from tests.worker.kafka_gateway import PASSWORD, TOKEN, USER, KafkaGateway
from tests.worker.triton_gateway import TritonGateway
from threatweave import Enricher
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.clients import oauth_token
from threatweave.kafka.topics import connect
from threatweave.settings import KafkaSasl, KafkaSettings
from threatweave.worker.app import faust_credentials


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def files(authority, tmp_path):
    client = authority.issue_cert("worker.example.org")
    contents = {
        "ca": authority.cert_pem.bytes(),
        "other_ca": trustme.CA().cert_pem.bytes(),
        "cert": client.cert_chain_pems[0].bytes(),
        "key": client.private_key_pem.bytes(),
        "password": f"\ufeff{PASSWORD}\r\n".encode(),
        "token": f"{TOKEN}\n".encode(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    return {name: tmp_path / name for name in contents}


def server_tls(authority, names=("127.0.0.1",), *, mutual=False):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(*names).configure_cert(context)
    if mutual:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


@pytest.fixture
def token_url(authority, files, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            login = unquote_plus(base64.b64decode(self.headers["Authorization"][6:]).decode())
            right = login == f"{USER}:{PASSWORD}" and form["grant_type"] == ["client_credentials"]
            self.send_response(503 if self.path == "/busy" else 200 if right else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": TOKEN, "expires_in": 600}).encode())

    monkeypatch.setenv("SSL_CERT_FILE", str(files["ca"]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = server_tls(authority).wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("mechanism", [None, "PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"])
def test_one_set_of_settings_serves_both_kafka_clients(
    stream, broker, authority, files, token_url, mechanism
):
    variables = {"KAFKA__TLS__CA_FILE": files["ca"]}
    if mechanism:
        variables |= {"KAFKA__SASL__MECHANISM": mechanism, "KAFKA__SASL__USERNAME": USER}
        variables |= {"KAFKA__SASL__PASSWORD_FILE": files["password"]}
    else:
        variables |= {"KAFKA__TLS__CERT_FILE": files["cert"], "KAFKA__TLS__KEY_FILE": files["key"]}
    if mechanism == "OAUTHBEARER":
        variables |= {"KAFKA__SASL__TOKEN_URL": token_url}
    tls = server_tls(authority, mutual=mechanism is None)
    with KafkaGateway(broker, tls=tls, mechanism=mechanism) as gateway:
        worker = stream.start_worker(
            KAFKA__BROKERS=gateway.address, ENRICH__RULES_ONLY=True, LOG__LEVEL="debug", **variables
        )
        stream.send([{"id": "secure", "content": "calm"}])

        assert stream.wait_for("documents", 1)[0]["document"]["id"] == "secure"
        assert worker.wait_ready().stop() == 0

    assert stream.committed() == 1
    assert "horse" not in worker.log and TOKEN not in worker.log


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "OAUTHBEARER"])
def test_a_wrong_secret_is_named_and_not_printed(broker, authority, files, mechanism):
    def settings(address, secret_file):
        login = {"username": USER, "password_file": secret_file}
        sasl = {"token_file": secret_file} if mechanism == "OAUTHBEARER" else login
        return KafkaSettings(
            brokers=address, tls={"ca_file": files["ca"]}, sasl={"mechanism": mechanism, **sasl}
        )

    right, wrong = files["token" if mechanism == "OAUTHBEARER" else "password"], files["cert"]
    wrong.write_text("wrong.horse")
    with KafkaGateway(broker, tls=server_tls(authority), mechanism=mechanism) as gateway:
        assert connect(settings(gateway.address, right))[1].brokers
        with pytest.raises(SetupError, match=r"kafka\.sasl") as refusal:
            connect(settings(gateway.address, wrong))
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize(
    ("ca", "name"), [("other_ca", "127.0.0.1"), (None, "127.0.0.1"), ("ca", "other.example.org")]
)
def test_both_clients_refuse_a_wrong_certificate(broker, authority, files, ca, name):
    with KafkaGateway(broker, tls=server_tls(authority, [name])) as gateway:
        kafka = KafkaSettings(
            brokers=gateway.address, tls={"enabled": True, "ca_file": files.get(ca)}
        )
        with pytest.raises(SetupError, match=r"kafka\.tls"):
            connect(kafka)
        host, port = gateway.address.split(":")
        with (
            socket.create_connection((host, port)) as plain,
            pytest.raises(ssl.SSLCertVerificationError),
        ):
            faust_credentials(kafka).context.wrap_socket(plain, server_hostname=host)


def test_a_file_that_is_no_certificate_is_named(broker, files):
    with pytest.raises(SetupError, match=r"kafka\.tls.ca_file"):
        connect(KafkaSettings(brokers=broker, tls={"ca_file": files["token"]}))


def test_a_refused_client_secret_is_final_and_a_busy_token_server_is_not(token_url):
    def fetch(url, password):
        login = {"username": USER, "password": password}
        return oauth_token(KafkaSasl(mechanism="OAUTHBEARER", token_url=url, **login))

    assert fetch(token_url, PASSWORD)[0] == TOKEN
    with pytest.raises(SetupError, match=r"kafka\.sasl.token_url"):
        fetch(token_url, "wrong")
    with pytest.raises(UnavailableError):
        fetch(f"{token_url}/busy", PASSWORD)


def secured(triton, authority, name="127.0.0.1", token=TOKEN):
    issued = authority.issue_cert(name)
    pair = (issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes())
    return TritonGateway(triton.url, credentials=grpc.ssl_server_credentials([pair]), token=token)


@pytest.mark.parametrize(
    ("ca", "server", "named"),
    [
        ("other_ca", {}, "ca_file"),
        ("ca", {"name": "other.example.org"}, "url"),
        ("ca", {"token": "another"}, "token_file"),
    ],
)
def test_a_refusal_by_triton_at_the_start_names_the_setting(
    triton, authority, files, ca, server, named
):
    with secured(triton, authority, **server) as gateway:
        options = {"tls": True, "ca_file": files[ca], "token_file": files["token"]}
        with (
            Enricher(triton={"url": gateway.url, **options}) as enricher,
            pytest.raises(SetupError, match=f"check enrich.triton.{named}"),
        ):
            enricher.check()


@pytest.mark.parametrize("spoilt", [f"{TOKEN}\nmore".encode(), TOKEN.encode("utf-16")])
def test_an_unusable_token_is_a_wrong_setting_at_the_start_and_an_outage_later(
    triton, authority, files, spoilt
):
    options = {"tls": True, "ca_file": files["ca"], "token_file": files["token"]}
    with (
        secured(triton, authority) as gateway,
        Enricher(triton={"url": gateway.url, **options}) as enricher,
    ):
        files["token"].write_bytes(spoilt)
        with pytest.raises(SetupError, match=r"check enrich\.triton\.token_file") as refusal:
            enricher.check()
        assert TOKEN not in str(refusal.value)

        files["token"].write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
        enricher.check()

        # Any other error would make dead letters of good documents.
        files["token"].write_bytes(spoilt)
        with pytest.raises(UnavailableError):
            enricher.enrich("APT28 sent phishing emails to banks.")


def test_triton_takes_tls_and_a_token(stream, triton, authority, files):
    with secured(triton, authority) as gateway:
        worker = stream.start_worker(
            ENRICH__TRITON__URL=gateway.url,
            ENRICH__TRITON__TLS=True,
            ENRICH__TRITON__CA_FILE=files["ca"],
            ENRICH__TRITON__TOKEN_FILE=files["token"],
        )
        stream.send([{"id": "secure", "content": "APT28 sent phishing emails to banks."}])
        stream.wait_for("documents", 1)

        files["token"].write_text("expired")
        worker.wait_ready(False)

    assert TOKEN not in worker.log
