"""TLS, SASL and ACLs, as Apache Kafka enforces them."""

import base64
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote_plus

import pytest
from confluent_kafka.admin import AclBinding

from tests.brokers.secured import PASSWORD, TOKEN, USER, secured_broker, signed_token
from tests.clustering.helpers import send
from tests.identity.world import page, sets
from tests.worker.harness import Stream
from tests.worker.ledger import settle
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.kafka.clients import oauth_token
from threatweave.kafka.topics import connect
from threatweave.settings import KafkaSasl, KafkaSettings
from threatweave.worker.app import faust_credentials

pytestmark = pytest.mark.kafka

STATE_TOPICS = ["evidence", "clusters", "indicator_evidence", "indicators"]
# The table of rights in docs/operations.md.
DOCUMENTED_RIGHTS = {
    "read": ["reports", "pages", *STATE_TOPICS],
    "write": ["entities", "documents", "dead_letters", "ecs", "stix", *STATE_TOPICS],
}


@pytest.fixture(scope="module")
def cluster(authority, tmp_path_factory):
    with secured_broker(authority, tmp_path_factory.mktemp("secured")) as cluster:
        yield cluster


@pytest.fixture
def guarded(cluster, tmp_path):
    """A stream on which USER has the documented rights, and no others."""
    with Stream(cluster.address, tmp_path, ENRICH__RULES_ONLY=True) as stream:
        who = (f"User:{USER}", "*")
        rules = [
            AclBinding("topic", stream.topic(topic), "literal", *who, operation, "allow")
            for operation, topics in DOCUMENTED_RIGHTS.items()
            for topic in topics
        ]
        groups = AclBinding("group", stream.settings.kafka.group, "prefixed", *who, "read", "allow")
        stream.admin.add_acls([*rules, groups])
        yield stream
        for worker in stream.workers:
            print(worker.log)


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
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def login(cluster, files, mechanism):
    """The variables for a SASL mechanism, or for a client certificate if it is None."""
    variables = {"TLS__CA_FILE": files["ca"]}
    if mechanism:
        variables |= {"BROKERS": cluster.addresses["LOGIN"], "SASL__MECHANISM": mechanism}
        variables |= {"SASL__USERNAME": USER, "SASL__PASSWORD_FILE": files["password"]}
    else:
        variables |= {"BROKERS": cluster.addresses["MUTUAL"]}
        variables |= {"TLS__CERT_FILE": files["cert"], "TLS__KEY_FILE": files["key"]}
    return {f"KAFKA__{name}": value for name, value in variables.items()}


@pytest.mark.parametrize(
    "mechanism", [None, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
)
def test_one_login_with_the_documented_rights_serves_a_whole_worker(
    guarded, cluster, files, token_url, mechanism
):
    variables = login(cluster, files, mechanism) | {"EXPORTS__ECS": True, "EXPORTS__STIX": True}
    if mechanism == "OAUTHBEARER":
        variables |= {"KAFKA__SASL__TOKEN_URL": token_url}
    worker = guarded.start_worker(LOG__LEVEL="debug", **variables)
    messages = [{"id": "secure", "content": "The C2 server was 203.0.113[.]9."}, b"{"]
    guarded.send(messages)
    send(guarded, page("1", "a b"))

    assert settle(guarded, messages).clusters == sets("a b")
    assert worker.wait_ready().stop() == 0
    assert "horse" not in worker.log and TOKEN not in worker.log
    assert "AUTHORIZATION_FAILED" not in worker.log


def test_a_worker_that_may_not_read_a_topic_stops_and_names_it(guarded, cluster, files):
    with guarded.admin.denying("read", "topic", guarded.topic("pages")):
        worker = guarded.start_worker(**login(cluster, files, "PLAIN"))
        assert worker.wait() == 78
    assert f"may not read {guarded.topic('pages')}" in worker.log


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "OAUTHBEARER"])
def test_a_wrong_secret_is_named_and_not_printed(cluster, files, mechanism):
    def settings(secret_file):
        password = {"username": USER, "password_file": secret_file}
        sasl = {"token_file": secret_file} if mechanism == "OAUTHBEARER" else password
        return KafkaSettings(
            brokers=cluster.addresses["LOGIN"],
            tls={"ca_file": files["ca"]},
            sasl={"mechanism": mechanism, **sasl},
        )

    right, wrong = files["token" if mechanism == "OAUTHBEARER" else "password"], files["cert"]
    wrong.write_text(signed_token(seconds=-600) if mechanism == "OAUTHBEARER" else "wrong horse")

    assert connect(settings(right))[1].brokers
    with pytest.raises(SetupError, match=r"kafka\.sasl") as refusal:
        connect(settings(wrong))
    assert wrong.read_text() not in str(refusal.value)


@pytest.mark.parametrize(
    ("ca", "listener"), [("other_ca", "LOGIN"), (None, "LOGIN"), ("ca", "MISNAMED")]
)
def test_both_clients_refuse_a_wrong_certificate(cluster, files, ca, listener):
    address = cluster.addresses[listener]
    kafka = KafkaSettings(brokers=address, tls={"enabled": True, "ca_file": files.get(ca)})
    with pytest.raises(SetupError, match=r"kafka\.tls"):
        connect(kafka)
    host, port = address.split(":")
    with (
        socket.create_connection((host, port)) as plain,
        pytest.raises(ssl.SSLCertVerificationError),
    ):
        faust_credentials(kafka).context.wrap_socket(plain, server_hostname=host)


def test_a_missing_client_certificate_is_named(cluster, files):
    kafka = KafkaSettings(brokers=cluster.addresses["MUTUAL"], tls={"ca_file": files["ca"]})
    with pytest.raises(SetupError, match=r"kafka\.tls"):
        connect(kafka)


def test_a_file_that_is_no_certificate_is_named(cluster, files):
    with pytest.raises(SetupError, match=r"kafka\.tls.ca_file"):
        connect(KafkaSettings(brokers=cluster.address, tls={"ca_file": files["token"]}))


def test_a_refused_client_secret_is_final_and_a_busy_token_server_is_not(token_url):
    def fetch(url, password):
        login = {"username": USER, "password": password}
        return oauth_token(KafkaSasl(mechanism="OAUTHBEARER", token_url=url, **login))

    assert fetch(token_url, PASSWORD)[0] == TOKEN
    with pytest.raises(SetupError, match=r"kafka\.sasl.token_url"):
        fetch(token_url, "wrong")
    with pytest.raises(UnavailableError):
        fetch(f"{token_url}/busy", PASSWORD)
