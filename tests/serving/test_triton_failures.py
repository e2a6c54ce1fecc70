"""What the client makes of a Triton that fails, or that changes its bundle."""

import time
from contextlib import closing
from itertools import cycle

import pytest

from tests.serving.documents import REPORT
from tests.worker.servers import wait_until
from tests.worker.triton_gateway import TritonGateway, holds_token
from threatweave import Enricher
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.serving import triton as client
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.options import TritonOptions
from threatweave.serving.protocol import FailedRequestError


@pytest.fixture
def gateway(triton, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(client, "_PROBE_SECONDS", 60)
    with TritonGateway(triton.url) as gateway:
        yield gateway


@pytest.fixture
def enricher(gateway):
    with Enricher(triton={"url": gateway.url, "requests_in_flight": 1}, cache_mb=0) as enricher:
        yield enricher


def error_of(enricher, text=REPORT):
    try:
        enricher.enrich(text)
    except (SetupError, UnavailableError) as error:
        return type(error)
    return None


def test_every_model_answers_its_probe(gateway):
    bundle = Bundle(SHIPPED_REPOSITORY)
    with closing(client.TritonRuntime(bundle, TritonOptions(url=gateway.url))) as runtime:
        for model in bundle.called_models:
            runtime._probe(model)
    assert gateway.calls["ModelInfer"] == client._PROBES * len(bundle.called_models)


def test_a_request_that_always_fails_is_told_from_an_outage(gateway, enricher):
    gateway.refuses = holds_token("banana")
    assert error_of(enricher, "A banana was seen.") is FailedRequestError
    assert error_of(enricher) is None


@pytest.mark.parametrize("fault", ["errors", "empty"])
def test_an_outage_blames_no_document(gateway, enricher, fault):
    gateway.fault = fault
    assert error_of(enricher) is UnavailableError


@pytest.mark.parametrize(("period", "error"), [(2, UnavailableError), (9, None)])
def test_failures_now_and_then_blame_no_document(gateway, enricher, period, error):
    turns = cycle(range(period))
    gateway.refuses = lambda _: next(turns) == 0
    assert error_of(enricher) is error


def test_the_config_is_fetched_again_only_when_old_or_after_a_failure(
    gateway, enricher, monkeypatch
):
    monkeypatch.setattr(client, "_CONFIG_SECONDS", 3600)
    enricher.check()
    fetched = gateway.calls["ModelConfig"]
    assert error_of(enricher) is error_of(enricher) is None
    assert gateway.calls["ModelConfig"] == fetched

    gateway.bundle, gateway.fault = "another", "errors"
    assert error_of(enricher) is SetupError
    gateway.fault = None
    assert error_of(enricher) is SetupError


def test_a_triton_restarted_unnoticed_on_another_bundle_is_refused(gateway, enricher):
    assert error_of(enricher) is None
    gateway.bundle = "another"
    restarted = time.monotonic() + client._CONFIG_SECONDS
    wait_until(lambda: time.monotonic() > restarted, "the quickest restart")
    assert error_of(enricher) is SetupError
