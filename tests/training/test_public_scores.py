"""How relations are scored on the corpora that people labelled."""

import pytest

from tests.training import tiny
from threatweave.domain.events import Relation, RelationEnd
from threatweave_training.datasets.relation_corpora import ctinexus
from threatweave_training.scores import Counts
from threatweave_training.threats.public_scores import link_counts

ENTITIES = [
    ("Blue Owl group", "Attacker", ["UNC1"]),
    ("Zorb", "Malware", []),
    ("Zorb Two", "Malware", []),
    ("a new backdoor", "Malware", []),
    ("northern Peru", "Location", []),
    ("Acme", "Organization", []),
    ("CVE-2024-1111", "Vulnerability", []),
    ("SQL injection", "Vulnerability", []),
]
STATED = [
    ("Zorb", "UNC1"),
    ("Blue Owl group", "Zorb"),
    ("Blue Owl group", "northern Peru"),
    ("Zorb Two", "CVE-2024-1111"),
    ("Blue Owl group", "a new backdoor"),
    ("Blue Owl group", "SQL injection"),
    ("Acme", "CVE-2024-1111"),
]


@pytest.fixture
def passage(tmp_path):
    tiny.write_ctinexus(tmp_path, "text", ENTITIES, STATED, [("Zorb", "northern Peru")])
    return ctinexus(tmp_path)[0]


def test_a_link_joins_a_named_threat_to_a_named_thing(passage):
    assert sorted(map(sorted, passage.stated)) == [
        ["Blue Owl group", "Zorb"],
        ["Blue Owl group", "northern Peru"],
        ["CVE-2024-1111", "Zorb Two"],
    ]


@pytest.mark.parametrize(
    ("source", "target", "target_type", "right", "found"),
    [
        pytest.param("BlueOwl", "Zorb RAT", "malware", 1, 1, id="other spellings"),
        pytest.param("Zorb", "UNC1", "threat_actor", 1, 1, id="the other direction"),
        pytest.param("Blue Owl", "Peru", "location", 1, 1, id="a part of a phrase"),
        pytest.param("Zorb", "CVE-2024-1111", "cve", 0, 1, id="a part of another name"),
        pytest.param("Blue Owl", "Chile", "location", 0, 1, id="an unlabelled end"),
        pytest.param("Zorb", "Peru", "location", 0, 0, id="only implied"),
        pytest.param("Blue Owl", "banks", "sector", 0, 0, id="a sector"),
        pytest.param("UNC1", "Blue Owl", "threat_actor", 0, 0, id="two names of one thing"),
    ],
)
def test_what_counts_as_a_link(passage, source, target, target_type, right, found):
    ends = {"source": RelationEnd("malware", source), "target": RelationEnd(target_type, target)}
    relation = Relation(type="uses", confidence=1, evidence=[], **ends)
    assert link_counts([relation, relation], passage) == Counts(right, found, 3)
