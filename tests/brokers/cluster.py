"""Apache Kafka's own brokers in KRaft mode, on loopback, from the jars that pom.xml pins."""

import base64
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.worker.servers import DEADLINE_SECONDS, free_port, wait_until

BROKER_VARIABLE = "THREATWEAVE_TEST_BROKER"
JARS = Path(os.environ.get("THREATWEAVE_TEST_JARS", Path(__file__).parents[2] / "build/kafka"))
# These brokers are short-lived, so a cheap start matters more than their top speed.
JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-Xms96m",
    "-Xmx512m",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
SECURITY = "org.apache.kafka.common.security"
STARTED = "Kafka Server started"
SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    # Until they have a quorum, controllers listen to super users alone. Clients must not be those.
    "super.users": "User:node",
    "sasl.mechanism.controller.protocol": "PLAIN",
    "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
    "listener.name.controller.plain.sasl.jaas.config": (
        f"{SECURITY}.plain.PlainLoginModule required"
        ' username="node" password="node" user_node="node";'
    ),
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "log.index.size.max.bytes": 2**16,
    # Compaction and deletion follow within a second of being due.
    "log.cleaner.dedupe.buffer.size": 2**22,
    "log.cleaner.backoff.ms": 500,
    "log.segment.delete.delay.ms": 500,
    "log.initial.task.delay.ms": 500,
}


class Node:
    """One broker, which is also a controller. Its files outlive a stop."""

    def __init__(self, number, folder):
        self.number = number
        self.folder = folder / f"broker-{number}"
        self.data = self.folder / "data"
        self.port, self.controller_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process = None
        self._properties = self.folder / "server.properties"
        self._log = self.folder / "server.log"
        self._java = []

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def configure(self, settings, java_options):
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = settings | {"node.id": self.number, "log.dirs": self.data}
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        self._properties.write_text(lines, "ascii", errors="backslashreplace")
        self._java = ["java", *JAVA_OPTIONS, *java_options, "-cp", f"{JARS}/*:{JARS}"]

    def format(self, cluster_id):
        arguments = ["format", f"--cluster-id={cluster_id}", f"--config={self._properties}"]
        command = [*self._java, "kafka.tools.StorageTool", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_SECONDS)
        assert result.returncode == 0, result.stdout + result.stderr

    def start(self):
        with self._log.open("wb") as log:
            command = [*self._java, "kafka.Kafka", self._properties]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        return self

    def wait_ready(self):
        def started():
            assert self.process.poll() is None, f"broker {self.number} ended"
            return STARTED in self.log

        try:
            wait_until(started, f"broker {self.number}")
        except AssertionError as error:
            error.add_note(self.log[-4000:])
            raise

    def stop(self):
        """A controlled shutdown, which hands its partitions over first."""
        self.process.terminate()
        self.process.wait(DEADLINE_SECONDS)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class KafkaCluster(ExitStack):
    """Runs while it is entered. Given a `folder`, it carries on from what that holds.

    `settings` are the brokers' own. `listeners` maps more listeners of a single broker to their
    security protocols, and `addresses` then says where they are. The last `late` nodes are left
    for the test to start.
    """

    def __init__(
        self, size=1, *, late=0, folder=None, settings=None, listeners=None, java_options=()
    ):
        super().__init__()
        if not (shutil.which("java") and any(JARS.glob("kafka_*.jar"))):
            raise RuntimeError("The brokers need Java 17 and Kafka's jars: run `make kafka`")
        folder = folder or Path(self.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
        self.nodes = [Node(number, folder) for number in range(size)]
        self._early = self.nodes[: size - late]
        self._settings, self._java_options = settings or {}, java_options
        self._listeners = listeners or {}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in self._listeners}

    @property
    def address(self):
        """For `kafka.brokers`."""
        return ",".join(node.address for node in self.nodes)

    def __enter__(self):
        try:
            cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            for node in self.nodes:
                self.callback(node.kill)
                node.configure(self._settings_of(node), self._java_options)
                if not node.data.exists():
                    node.format(cluster_id)
            for node in self._early:
                node.start()
            for node in self._early:
                node.wait_ready()
        except BaseException:
            self.close()
            raise
        return self

    def _settings_of(self, node):
        addresses = {"PLAINTEXT": node.address, **self.addresses}
        addresses["CONTROLLER"] = f"127.0.0.1:{node.controller_port}"
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "SASL_PLAINTEXT", **self._listeners}
        voters = (f"{other.number}@127.0.0.1:{other.controller_port}" for other in self.nodes)
        return {
            **SETTINGS,
            "listeners": ",".join(f"{name}://{at}" for name, at in addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "controller.quorum.voters": ",".join(voters),
            "offsets.topic.replication.factor": len(self.nodes),
            "transaction.state.log.replication.factor": len(self.nodes),
            **self._settings,
        }


@contextmanager
def single_broker():
    """The address of a plaintext broker: the one in THREATWEAVE_TEST_BROKER, or a new one."""
    if address := os.environ.get(BROKER_VARIABLE):
        yield address
    else:
        with KafkaCluster() as cluster:
            yield cluster.address
