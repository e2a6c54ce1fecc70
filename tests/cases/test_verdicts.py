"""Contexts that mislead a verdict, from the input to the events."""

import pytest

from tests.cases.runner import check_case, load_cases


@pytest.mark.parametrize("enricher", ["rules_only", "in_process"])
@pytest.mark.parametrize("case", load_cases("verdicts.jsonl"))
def test_verdict(request, enricher, case):
    check_case(request.getfixturevalue(enricher), case)
