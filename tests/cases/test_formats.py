"""Layouts, encodings and types of value that are easy to misread, from the input to the events."""

import pytest

from tests.cases.runner import check_case, load_cases

FAILING = (
    "pdf-footer-domain",
    "text-host-wrapped-at-hyphen",
    "safelinks",
    "urldefense",
    "email-quoted-printable",
    "email-base64",
    "escaped-newline",
    "csv-url",
    "ja3-as-md5",
    "imphash-as-md5",
    "hex-not-hash",
    "ssdeep",
    "tlsh",
    "asn",
    "mac",
    "mutex",
    "user-agent",
    "prose-dot-tld",
    "legit-column",
    "apostrophe",
    "extension-id",
    "android-package",
    "xrp",
    "solana",
)


@pytest.mark.parametrize("case", load_cases("formats.jsonl", FAILING))
def test_format(in_process, case):
    check_case(in_process, case)
