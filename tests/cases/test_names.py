"""Headings, ids, people, products and teasers are no threats, and a bare post still has its own."""

import pytest

from tests.cases.runner import check_case, load_cases


@pytest.mark.parametrize("case", load_cases("names.jsonl"))
def test_name(in_process, case):
    check_case(in_process, case)
