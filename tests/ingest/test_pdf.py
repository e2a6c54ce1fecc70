import base64

import pytest

from tests.ingest.pdfs import pdf
from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_PDF_PAGES
from threatweave.ingest.messages import document_from_fields, read_message
from threatweave.ingest.text import parse


def parse_pdf(data):
    return parse(read_message(data, kind="report"))


def test_pages_and_lines_are_kept_with_the_title():
    parsed = parse_pdf(pdf(["One", "evil.example"], ["Two"], title="A report"))
    assert parsed.text == "One\nevil.example\nTwo"
    assert parsed.title == "A report"


def test_a_value_wrapped_at_its_hyphen_is_whole():
    assert "update-server.example" in parse_pdf(pdf(["It calls update-", "server.example"])).text


def test_wrapped_base64_without_a_content_type_is_a_pdf():
    content = base64.encodebytes(pdf(["Hello"])).decode()
    assert parse(document_from_fields({"content": content}, kind="report")).text == "Hello"


@pytest.mark.parametrize(
    ("data", "words", "reason"),
    [
        (pdf([], []), "scanned", "unsupported"),
        (b"%PDF-1.4\nnothing follows", "damaged", "malformed"),
        (pdf(*[[]] * (MAX_PDF_PAGES + 1)), "2,000 pages", "too_large"),
    ],
    ids=["scanned", "damaged", "long"],
)
def test_refusals_name_the_cause(data, words, reason):
    with pytest.raises(BadInputError, match=words) as refusal:
        parse_pdf(data)
    assert refusal.value.reason == reason


def test_content_that_is_not_base64_is_refused():
    fields = {"content": "plain words!", "content_type": "application/pdf"}
    with pytest.raises(BadInputError, match="base64"):
        parse(document_from_fields(fields, kind="report"))
