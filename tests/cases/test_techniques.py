"""Techniques come from what an attacker did, and not from advice, pitches or names."""

import pytest

from tests.cases.runner import check_case, load_cases


@pytest.mark.parametrize("case", load_cases("techniques.jsonl"))
def test_technique(in_process, case):
    check_case(in_process, case)
