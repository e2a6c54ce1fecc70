import base64
import gzip
import json
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.ingest.pdfs import pdf
from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_FILE_BYTES, MAX_JSON_DEPTH, MAX_MESSAGE_BYTES
from threatweave.ingest.messages import read_message
from threatweave.ingest.profiles import InputProfile
from threatweave.ingest.text import parse

PAGE = "<html><body><p>海莲花组织使用了新的恶意域名 evil.example</p></body></html>"
MOMENT = datetime(2026, 3, 14, 10, tzinfo=UTC)
NATIVE = {"id": "a", "content": "text", "tlp": "red"}
CONFLUENT = b"\x00\x00\x00\x00\x07"


def encoded(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def read(message, **profile):
    return read_message(encoded(message), kind="page", profile=InputProfile(**profile))


def in_base64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("producer", ["auto", "scrapy-cluster"])
@pytest.mark.parametrize("body", [PAGE, in_base64(PAGE.encode())], ids=["plain", "base64"])
def test_scrapy_cluster(producer, body):
    message = {
        "appid": "forums",
        "attrs": {"tlp": "red"},
        "body": body,
        "url": "http://example.org/",
        "response_url": "https://example.org/home",
        "response_headers": {"Content-Type": ["text/html; charset=utf-8"]},
        "timestamp": "2026-03-14T10:00:00.000000",
    }
    made = read(message, producer=producer)
    assert (made.content, made.content_type, made.url) == (
        PAGE,
        "text/html",
        message["response_url"],
    )
    assert (made.fetched_at, made.source, made.tlp) == (MOMENT, "forums", "red")


@pytest.mark.parametrize("producer", ["auto", "ache"])
@pytest.mark.parametrize(
    ("served", "data", "text"),
    [
        ("text/html", PAGE.encode("gbk"), "海莲花组织使用了新的恶意域名 evil.example"),
        (
            "text/plain; charset=UTF-8",
            "恶意域名".encode()[:-1] + b"evil.example",
            "恶意域\ufffdevil.example",
        ),
        ("application/octet-stream", pdf(["Hello"]), "Hello"),
        ("text/html", pdf(["Hello"]), "Hello"),
    ],
    ids=["gbk", "cut character", "pdf", "mislabelled"],
)
def test_ache(producer, served, data, text):
    message = {
        "url": "https://example.org/a",
        "redirected_url": None,
        "content": in_base64(data),
        "response_headers": {"content-type": [served]},
        "fetch_time": 1773482400000,
    }
    made = read(message, producer=producer)
    assert (parse(made).text, made.url, made.fetched_at) == (text, message["url"], MOMENT)


@pytest.mark.parametrize(
    ("producer", "envelope"),
    [
        ("logstash", {"@timestamp": "2026-03-14T10:00:00.000Z", "@version": "1"}),
        ("filebeat", {"@timestamp": "2026-03-14T10:00:00.000Z", "source": "/var/log/a", "url": {}}),
        ("vector", {"timestamp": "2026-03-14T10:00:00.000000000Z", "source_type": "file"}),
    ],
)
def test_shippers(producer, envelope):
    made = read({**envelope, "message": "text"})
    assert made == read({**envelope, "message": "text"}, producer=producer)
    assert (made.content, made.fetched_at, made.source) == ("text", MOMENT, None)
    assert read({**envelope, "message": json.dumps(NATIVE)}) == read(NATIVE)


@pytest.mark.parametrize(
    "wrapped",
    [
        {"schema": {"type": "struct", "fields": []}, "payload": NATIVE},
        {"schema": {"type": "string"}, "payload": json.dumps(NATIVE)},
        {"schema": {"type": "bytes"}, "payload": in_base64(encoded(NATIVE))},
        json.dumps(NATIVE),
        CONFLUENT + encoded(NATIVE),
        b"\x01" + bytes(range(16)) + encoded(NATIVE),
        gzip.compress(encoded(NATIVE), mtime=0),
        json.dumps(NATIVE, indent=2).encode("utf-8-sig"),
        json.dumps(NATIVE).encode("utf-16"),
        b" " * 1000 + encoded(NATIVE),
    ],
    ids=range(10),
)
def test_wrappings_change_nothing(wrapped):
    assert read(wrapped) == read(NATIVE)


@pytest.mark.parametrize(
    "text", ["evil.example", "[1] A note", "[[Wiki]] link", '"Hi," he said', "{{x}}", "42", PAGE]
)
def test_a_bare_value_is_the_content(text):
    made = read(text.encode())
    assert (made.content, made.kind) == (text, "page")
    assert made.content_type == ("text/html" if text is PAGE else "text/plain")


def test_a_text_topic_never_looks_for_json():
    assert read(b'{"broken', producer="text").content == '{"broken'


def test_json_as_crawlers_write_it():
    assert read(b'{"content": "a\\ud83d\tb\\u0000", "n": NaN}').content == "a\ufffd\tb\x00"


def test_dotted_paths_and_defaults():
    message = {"entry": {"parts": [{"html.body": in_base64(b"<p>x</p>")}], "day": "01/02/2026"}}
    fields = {"content": "entry.parts.0.html.body", "published_at": "entry.day"}
    made = read(message, fields=fields, base64=True, date_order="day-first", tlp="TLP:GREEN")
    assert (made.content, made.published_at.month, made.tlp) == ("<p>x</p>", 2, "green")


def test_the_strictest_marking_wins():
    assert read(NATIVE, tlp="clear").tlp == "red"
    assert read({**NATIVE, "meta": {"tlp": "green"}}, fields={"tlp": "meta.tlp"}).tlp == "red"
    shipped = json.dumps({"content": "x", "tlp": "clear"})
    assert (
        read({"@timestamp": 1773482400, "message": shipped, "fields": {"tlp": "red"}}).tlp == "red"
    )


@pytest.mark.parametrize("wrong", [{"producer": "x"}, {"fields": {"body": "a"}}, {"tlp": "pink"}])
def test_a_wrong_profile_fails_at_once(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        InputProfile(**wrong)


@pytest.mark.parametrize(
    ("value", "words", "reason"),
    [
        (b"", "empty", "malformed"),
        (b'{"content": "cut sh', "not valid JSON", "malformed"),
        (b'[{"content": "x"}]', "must be an object", "malformed"),
        (b"[1, 2, 3]", "must be an object", "malformed"),
        (b"null", "must be an object", "malformed"),
        (b'{"title": "x"}', "no content field", "malformed"),
        (b'{"schema": null, "payload": null}', "must be an object", "malformed"),
        (CONFLUENT + b"\x08text", "Avro", "unsupported"),
        (CONFLUENT + b"\x00\n\x04text", "Protobuf", "unsupported"),
        (b"Obj\x01\x04\x14avro.codec", "Avro", "unsupported"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary", "unsupported"),
        (gzip.compress(b"text" * 99)[:-12], "gzip", "malformed"),
        (b"[" * 100_000, "nesting", "too_large"),
    ],
    ids=range(13),
)
def test_refusals_name_the_cause(value, words, reason):
    with pytest.raises(BadInputError, match=words) as refusal:
        read(value)
    assert refusal.value.reason == reason


def test_json_depth_is_exact():
    def nested(depth):
        return b'{"content": "x", "a": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert read(nested(MAX_JSON_DEPTH)).content == "x"
    with pytest.raises(BadInputError, match="128 levels"):
        read(nested(MAX_JSON_DEPTH + 1))


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(BadInputError, match="the message is past"):
        read(b"a" * (MAX_MESSAGE_BYTES + 1))
    with pytest.raises(BadInputError, match="decompressed"):
        read(gzip.compress(b"a" * 2**20) * (MAX_FILE_BYTES // 2**20 + 1))


def test_a_5_mb_report_fits_even_when_escaped():
    content = "я" * 2_500_000
    assert parse(read({"content": content})).text == content


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                [
                    *("content", "tlp", "url", "published_at", "content_type", "body", "message"),
                    *("timestamp", "fetch_time", "response_url", "schema", "payload", "id"),
                ]
            ),
            inner,
        )
    ),
    max_leaves=8,
)
PREFIXES = st.sampled_from([b"", CONFLUENT, b"\x1f\x8b", b"\xff\xfe{\x00", b'{"content":"'])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(PREFIXES, JSON.map(encoded) | st.binary(max_size=30))
def test_any_value_is_a_publishable_document_or_a_refusal(prefix, value):
    try:
        made = read(prefix + value)
    except BadInputError:
        return
    assert msgspec.json.decode(msgspec.json.encode(made), type=type(made)) == made
