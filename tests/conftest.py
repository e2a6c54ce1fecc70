"""Brokers, Triton and workers for the stream tests.

Each test that uses them also exists in a `containers` form, on Apache's and NVIDIA's images.
THREATWEAVE_TEST_BROKER names a running broker, which saves starting one.
"""

import os

import pytest

from threatweave import Enricher


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # A `-m` of one's own, such as `-m kafka`, replaces the default that leaves containers out.
    if "containers" not in config.option.markexpr:
        items[:] = [item for item in items if not item.get_closest_marker("containers")]
    for item in items:
        if "broker" in item.fixturenames:
            item.add_marker(pytest.mark.kafka)


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("THREATWEAVE_") and not name.startswith("THREATWEAVE_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture(
    scope="session", params=["local", pytest.param("containers", marks=pytest.mark.containers)]
)
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def broker(backend):
    """The address of an Apache Kafka broker. A test that uses it gets the marker `kafka`."""
    from tests.brokers.cluster import single_broker
    from tests.worker.servers import kafka_container

    with kafka_container() if backend == "containers" else single_broker() as address:
        yield address


@pytest.fixture(scope="session")
def triton(backend):
    """A real Triton on the shipped models, with its gRPC address at `.url`."""
    from tests.worker import servers
    from threatweave.serving.server import LocalTriton

    with servers.triton_container() if backend == "containers" else LocalTriton() as server:
        yield server


@pytest.fixture
def stream(broker, tmp_path):
    """Fresh topics and a fresh group."""
    from tests.worker.harness import Stream

    with Stream(broker, tmp_path) as stream:
        yield stream
        for worker in stream.workers:
            print(worker.log)


@pytest.fixture(scope="session")
def in_process():
    with Enricher(sensitive=True) as enricher:
        yield enricher


@pytest.fixture(scope="session")
def on_triton(triton):
    with Enricher(sensitive=True, triton=triton.url) as enricher:
        yield enricher


@pytest.fixture(scope="session")
def rules_only():
    return Enricher(rules_only=True)
