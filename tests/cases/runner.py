"""Runs a file of cases. A case is an input message, with what `must` and `must_not` be found.

The cases are fictional and model-labelled.
"""

import json
from pathlib import Path

import pytest

_MESSAGE_FIELDS = ("id", "content", "content_type", "kind")


def load_cases(file_name):
    """Parameters for a test."""
    lines = Path(__file__).with_name(file_name).read_bytes().splitlines()
    return [pytest.param(case, id=case["id"]) for case in map(json.loads, lines)]


def check_case(enricher, case):
    """A wish matches a result on the keys that it has. The type `label` is a technique."""
    enrichment = enricher.enrich({name: case[name] for name in _MESSAGE_FIELDS})
    results = [
        {"type": entity.type, "value": entity.value, "verdict": entity.verdict}
        for entity in (event.entity for event in enrichment.entities)
    ] + [{"type": "label", "value": label.id} for label in enrichment.document.labels]

    def is_found(wish):
        return any(wish.items() <= result.items() for result in results)

    missing = [wish for wish in case["must"] if not is_found(wish)]
    unwanted = [wish for wish in case["must_not"] if is_found(wish)]
    assert not missing and not unwanted, f"missing {missing}, unwanted {unwanted}, in {results}"
