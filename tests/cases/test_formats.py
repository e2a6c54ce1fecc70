"""Layouts, encodings and types of value that are easy to misread, from the input to the events."""

import pytest

from tests.cases.runner import check_case, load_cases


@pytest.mark.parametrize("case", load_cases("formats.jsonl"))
def test_format(in_process, case):
    check_case(in_process, case)
