"""A tiny bundle of format 1, as release 0.1.0 trained and wrote it."""

import tarfile
from pathlib import Path

import pytest

from tests.serving.documents import PAGE
from threatweave import Enricher
from threatweave.serving.server import LocalTriton

TEXT = "Zorb sent phishing mail to Peru .\nBlue Owl ran a script ."


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("bundle-1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_it_finds_what_that_release_found(models):
    result = Enricher(models=models).enrich(TEXT)
    names = {(event.entity.type, event.entity.value): event for event in result.entities}
    assert {name: event.entity.confidence for name, event in names.items()} == pytest.approx(
        {
            ("malware", "Zorb"): 0.956,
            ("location", "Peru"): 0.972,
            ("threat_actor", "Blue Owl"): 0.992,
        },
        abs=0.01,
    )
    assert [label.id for label in result.document.labels] == ["T1059", "T1566", "T1566.001"]


def test_triton_serves_it_with_its_conre(models):
    with LocalTriton(models) as server, Enricher(models=models, triton=server.url) as there:
        served = there.enrich(PAGE).to_dicts()
    assert served == Enricher(models=models).enrich(PAGE).to_dicts()
