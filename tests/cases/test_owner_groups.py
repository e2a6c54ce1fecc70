"""Small pages whose layout or wording gives the owners, from the input to the groups."""

from collections import defaultdict

import pytest

from tests.cases.runner import load_cases
from threatweave.domain.entities import OWNED_TYPES

CONTENT_TYPES = {"html": "text/html", "markdown": "text/markdown", "text": "text/plain"}


@pytest.mark.parametrize("case", load_cases("owners.jsonl"))
def test_owners(in_process, case):
    fields = {"content": case["content"], "content_type": CONTENT_TYPES[case["format"]]}
    result = in_process.enrich(fields, kind="page")
    owners = defaultdict(set)
    for each in case["identifiers"]:
        owners[each["owner"]].add((each["type"], each["value"]))
    found = {(event.entity.type, event.entity.value) for event in result.entities}
    assert {each for each in found if each[0] in OWNED_TYPES} == set().union(*owners.values())
    groups = {frozenset((m.type, m.value) for m in g.members) for g in result.document.identities}
    assert groups == {frozenset(group) for group in owners.values() if len(group) > 1}
