from datetime import UTC, datetime

import pytest

from threatweave.domain.errors import BadInputError
from threatweave.ingest.dates import parse_date
from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.limits import MAX_FIELD_CHARACTERS
from threatweave.ingest.text import parse


def document(**fields):
    return document_from_fields({"content": "text", **fields}, kind="report")


def test_only_content_is_required():
    made = document(title=None, url=" ", published_at="", tlp="", extra=1)
    assert (made.kind, made.content_type, made.tlp) == ("report", "text/plain", None)
    assert (made.title, made.url, made.published_at) == (None, None, None)


def test_a_missing_id_comes_from_the_url_or_else_the_content():
    url = "https://example.org/a"
    assert document(url=url).id == document(url=url, content="changed").id
    assert document().id == document(title="other").id != document(content="changed").id
    assert document(id=17).id == "17"


@pytest.mark.parametrize("content_type", ["text/plain", "text/markdown"])
def test_text_is_indexed_exactly_as_sent(content_type):
    content = "\ufeff a\r\n\r\n**b**\x00\u200b <p>🙂</p> "
    assert parse(document(content=content, content_type=content_type)).text == content


def test_a_lone_surrogate_is_replaced_in_place():
    made = document(content="a\ud83d b", title="\udc00")
    assert (made.content, made.title) == ("a\ufffd b", "\ufffd")


@pytest.mark.parametrize(
    ("written", "level"),
    [
        ("TLP:WHITE", "clear"),
        ("clear", "clear"),
        ("tlp:green", "green"),
        (" TLP Red ", "red"),
        ("TLP:AMBER+STRICT", "amber+strict"),
        ("amber_strict", "amber+strict"),
        ("ＴＬＰ：ＲＥＤ", "red"),
    ],
)
def test_tlp_spellings(written, level):
    assert document(tlp=written).tlp == level


@pytest.mark.parametrize(
    ("written", "content", "expected"),
    [
        ("Text/HTML; charset=gbk", "x", "text/html"),
        ("text/plain", "<html><p>x</p></html>", "text/plain"),
        (None, "<!-- saved --><!DOCTYPE html><p>x", "text/html"),
        (None, "<div>x</div>", "text/html"),
        (None, "<a@example.org> wrote", "text/plain"),
        (None, "It injects <script>x</script>", "text/plain"),
    ],
)
def test_content_type(written, content, expected):
    assert document(content=content, content_type=written).content_type == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("tlp", value) for value in ("secret-purple", "red, green", 3, False, ["red"])),
        ("kind", "secret-kind"),
        ("content", None),
        ("content", {"secret": 1}),
        ("content_type", "secret/type"),
        ("id", ["secret"]),
        ("title", "s" * (MAX_FIELD_CHARACTERS + 1)),
        ("published_at", "secret day"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_field_is_named_and_never_quoted(name, value):
    with pytest.raises(BadInputError, match=name) as refusal:
        document(**{name: value})
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-14T10:00:00Z",
        "2026-03-14 18:00:00+08:00",
        "2026-03-14T10:00:00.000000000Z",
        "2026-03-14T10:00",
        "2026-03-14 10:00:00 UTC",
        "2026-03-14 18:00 GMT+8",
        "20260314100000",
        "Sat, 14 Mar 2026 10:00:00 GMT",
        "Sat, 14 Mar 2026 05:00:00 EST",
        "Sat, 14 Mar 2026 04:00:00 CST",
        "Sat Mar 14 2026 18:00:00 GMT+0800 (China Standard Time)",
        "March 14th, 2026 at 10 am",
        "14/03/2026 10:00",
        "3/14/26 10:00 AM",
        "14.03.2026 10:00",
        "2026/3/14 10:00",
        "2026年3月14日 上午10:00",
        "２０２６年０３月１４日 10时00分",
        "14 марта 2026 г., 10:00",
        1773482400,
        1773482400000,
        "1773482400.0",
        1773482400 * 10**9,
    ],
)
def test_dates(written):
    assert parse_date(written) == datetime(2026, 3, 14, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("01/02/2026", "date_order"),
        ("2026-03-14 10:00 CST", "time zone"),
        ("March 2026", "year, month and day"),
        ("10:00", "year, month and day"),
        ("2026-02-30", "year, month and day"),
        (True, "year, month and day"),
        (float("inf"), "year, month and day"),
        ("1 " * 500_000, "year, month and day"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_date_is_never_guessed(written, words):
    with pytest.raises(BadInputError, match=words):
        parse_date(written)


def test_date_order_settles_an_ambiguous_date():
    assert parse_date("01/02/2026", "day-first").month == 2
    assert parse_date("01/02/2026", "month-first").month == 1
