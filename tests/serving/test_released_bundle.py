"""Tiny bundles as the releases trained and wrote them: format 1 by 0.1.0, and 2 by 0.2.0.

The second also has a user's own heads from `learn`, for ships.
"""

import tarfile
from pathlib import Path

import pytest

from tests.serving.documents import PAGE
from threatweave import Enricher
from threatweave.serving.server import LocalTriton

TEXT = "Zorb sent phishing mail to Peru .\nBlue Owl ran a script ."
SHIP = "The tanker Calypso left port 5 hours late."


def unpacked(tmp_path_factory, bundle_format):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name(f"bundle-{bundle_format}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return unpacked(tmp_path_factory, 1)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    return unpacked(tmp_path_factory, 2)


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


def test_a_users_own_heads_are_served_beside_the_others_under_the_same_version(learned):
    threats, ship = Enricher(models=learned).enrich_many([TEXT, SHIP])
    assert {("malware", "Zorb"), ("location", "Peru"), ("threat_actor", "Blue Owl")} <= {
        (event.entity.type, event.entity.value) for event in threats.entities
    }
    assert [label.id for label in threats.document.labels] == ["T1059", "T1566", "T1566.001"]
    assert [(event.entity.type, event.entity.value) for event in ship.entities] == [
        ("SHIP", "Calypso")
    ]
    assert [label.id for label in ship.document.labels if label.scheme == "own"] == ["sailing"]
    assert ship.document.models["ner"] == "474879b26af1"


@pytest.mark.parametrize("bundle", ["models", "learned"])
def test_triton_serves_it_with_its_conre(request, bundle):
    models = request.getfixturevalue(bundle)
    with LocalTriton(models) as server, Enricher(models=models, triton=server.url) as there:
        served = there.enrich(PAGE).to_dicts()
    assert served == Enricher(models=models).enrich(PAGE).to_dicts()
