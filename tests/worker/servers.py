"""Ports and waits for the tests' servers, and those that run in containers. All on loopback."""

import os
import random
import socket
import time
from contextlib import contextmanager, suppress
from itertools import cycle
from types import SimpleNamespace

KAFKA_IMAGE = "apache/kafka:4.1.1"
TRITON_IMAGE = "nvcr.io/nvidia/tritonserver:25.08-py3"
DEADLINE_SECONDS = float(os.environ.get("THREATWEAVE_TEST_DEADLINE_SECONDS", 150))
_PORTS = cycle(random.SystemRandom().sample(range(20_000, 32_000), 12_000))


def wait_until(condition, what, seconds=DEADLINE_SECONDS):
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(min(1, 0.05 + waited / 20))
    return result


def free_port():
    """Below the range of outgoing connections, which could take it before its server is up."""
    while True:
        port = next(_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _container(image, port, inner_port, ready, **options):
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(image, **options)
    container.ports[f"{inner_port}/tcp"] = ("127.0.0.1", port)
    with container:
        wait_until(lambda: ready in b"".join(container.get_logs()), image)
        yield f"127.0.0.1:{port}"


def kafka_container():
    port = free_port()
    settings = {
        "NODE_ID": "1",
        "PROCESS_ROLES": "broker,controller",
        "LISTENERS": "HOST://:9092,INNER://:9094,CONTROLLER://:9093",
        "ADVERTISED_LISTENERS": f"HOST://127.0.0.1:{port},INNER://localhost:9094",
        "LISTENER_SECURITY_PROTOCOL_MAP": "HOST:PLAINTEXT,INNER:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "INTER_BROKER_LISTENER_NAME": "INNER",
        "CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "CONTROLLER_QUORUM_VOTERS": "1@localhost:9093",
        "OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
        "GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
        "TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
        "TRANSACTION_STATE_LOG_MIN_ISR": "1",
        "AUTO_CREATE_TOPICS_ENABLE": "false",
        "AUTHORIZER_CLASS_NAME": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "ALLOW_EVERYONE_IF_NO_ACL_FOUND": "true",
    }
    variables = {f"KAFKA_{name}": value for name, value in settings.items()}
    return _container(KAFKA_IMAGE, port, 9092, b"Kafka Server started", env=variables)


@contextmanager
def triton_container():
    from threatweave.serving.location import SHIPPED_REPOSITORY

    with _container(
        TRITON_IMAGE,
        free_port(),
        8001,
        b"Started GRPCInferenceService",
        command="tritonserver --model-repository=/models",
        volumes=[(str(SHIPPED_REPOSITORY), "/models", "ro")],
        shm_size="256m",
    ) as url:
        yield SimpleNamespace(url=url)
