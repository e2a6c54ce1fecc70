"""The servers that the sinks are tested against, all on loopback, and ways to feed the sinks."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import msgspec

from tests.worker.harness import COMMAND, WorkerProcess
from tests.worker.servers import DEADLINE_SECONDS, free_port, wait_until
from threatweave.kafka.publisher import Record
from threatweave.sinks.delivery.mirror import Delivery, Revision

# A small heap, one collector thread and no optimising compiler, for a cheap start.
JVM_OPTIONS = """
-Xms320m
-Xmx320m
-XX:+UseSerialGC
-XX:TieredStopAtLevel=1
-javaagent:agent/opensearch-agent.jar
"""


class RecordedDelivery(Delivery):
    """Notes each pause, and does not wait."""

    def __init__(self, name):
        super().__init__(name, lambda *_: [])
        self.pauses = []

    def pause(self, seconds):
        self.pauses.append(seconds)


def send(mirror, *events):
    for event in events:
        mirror.add(Revision(event.indicator.key, event))
    mirror.flush()


def publish(stream, *events):
    topic, encode = stream.topic("indicators"), msgspec.json.encode
    stream.publisher.publish([Record(topic, e.indicator.key.encode(), encode(e)) for e in events])


def start_deliver(stream, *arguments):
    process = WorkerProcess([*COMMAND, "deliver", *map(str, arguments)], stream.environment())
    stream.workers.append(process)
    return process


def secret_file(folder, text):
    path = folder / "secret"
    path.write_text(f"{text}\r\n", encoding="utf-8-sig")
    return path


@contextmanager
def mock_server(answer, tls=None):
    """`answer` takes a request, and gives a status, a body and perhaps headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            _, _, path, query, _ = urlsplit(self.path)
            request = SimpleNamespace(
                method=self.command, path=path, query=query, headers=self.headers, body=body
            )
            requests.append(request)
            status, content, *headers = answer(request)
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in dict(*headers, **{"Content-Length": len(data)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data * (self.command != "HEAD"))

        do_GET = do_PUT = do_HEAD = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(url=url, requests=requests)
        finally:
            server.shutdown()


class OpenSearch:
    """One node. OpenSearch does not run as root, so root starts it as nobody."""

    def __init__(self):
        program = shutil.which("opensearch")
        assert program, "This test needs opensearch on PATH: see .ci/run"
        self._program = Path(program).resolve()
        self._java_home = Path(program).parents[1] / "lib" / "jvm"
        self._user = "nobody" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="opensearch-"))
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.client = httpx.Client(base_url=self.url, timeout=DEADLINE_SECONDS, trust_env=False)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": str(self._folder / "data"),
            "path.logs": str(self._folder / "logs"),
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        # conda-forge's package lacks this empty folder, which the user nobody cannot make.
        (self._program.parents[1] / "plugins").mkdir(exist_ok=True)
        config = self._folder / "config"
        shutil.copytree(self._program.parents[1] / "config", config)
        (config / "opensearch.yml").write_text(json.dumps(settings))
        (config / "jvm.options").write_text(f"{JVM_OPTIONS}-Djava.io.tmpdir={self._folder}/tmp\n")
        (self._folder / "tmp").mkdir()
        for path in [self._folder, *self._folder.rglob("*")] if self._user else []:
            shutil.chown(path, self._user)

    def start(self):
        variables = {
            "OPENSEARCH_PATH_CONF": self._folder / "config",
            "OPENSEARCH_TMPDIR": self._folder / "tmp",
        }
        if self._java_home.exists():
            variables["OPENSEARCH_JAVA_HOME"] = self._java_home
        output = self._folder / "output"
        with output.open("w") as log:
            self._process = subprocess.Popen(
                [self._program],
                env=os.environ | variables,
                cwd=self._folder,
                user=self._user,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def is_up():
            assert self._process.poll() is None, output.read_text()
            with suppress(httpx.TransportError):
                return self.client.get("/_cluster/health?wait_for_status=yellow").is_success

        wait_until(is_up, "OpenSearch", 4 * DEADLINE_SECONDS)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self):
        self.kill()
        self.client.close()
        shutil.rmtree(self._folder)

    def search(self, index, query=None):
        def answer():
            self.client.post(f"/{index}/_refresh")
            body = {"size": 10_000, "query": query or {"match_all": {}}}
            response = self.client.post(f"/{index}/_search?ignore_unavailable=true", json=body)
            # An index that was just made, or is recovering, has no shard to ask yet.
            return response.status_code != httpx.codes.SERVICE_UNAVAILABLE and response

        response = wait_until(answer, "the index's shards")
        return [hit["_source"] for hit in response.raise_for_status().json()["hits"]["hits"]]
