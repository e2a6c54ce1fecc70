"""What a document says of itself: its marking, title, date and address."""

import json
from datetime import UTC, datetime

import pytest

from threatweave.cli.transfer import marked_inputs
from threatweave.ingest.messages import read_message
from threatweave.ingest.text import open_doc
from threatweave.settings import Settings

BODY = (
    "The loader arrives by mail and starts a backdoor, which then talks to its server every hour. "
    "It has been used against several banks, and it hides in a folder of the user's profile.\n\n"
)


def opened(content="text", **fields):
    message = json.dumps({"content": content, **fields}).encode()
    return open_doc(read_message(message, kind="report"))


@pytest.mark.parametrize(
    "banner",
    [
        "TLP:RED",
        "\ufeffTLP:RED\r",
        "**TLP: Red**",
        "a note for the team\rTLP:RED\rfrom the night shift",
        "<p align=center><b>TLP:&nbsp;RED</b></p>",
        "**TLP:** RED",
        "# TLP RED",
        "ＴＬＰ：ＲＥＤ",
        "[TLP:RED] New loader seen at two banks",
        "Subject: [TLP:RED] new loader seen at two banks",
        "New loader seen at two banks (TLP:RED)",
        "Classification: TLP:RED",
        "Sharing level: TLP:RED",
        "| TLP | RED |",
        'tlp: "red"',
        "Traffic Light Protocol: RED",
        "ACME CERT TLP:RED Page 3",
        "Example CERT | TLP:RED | 12 March 2024",
        "CONFIDENTIAL // TLP:RED",
        "TLP:RED - Not for disclosure, restricted to participants only.",
        "TLP:RED do not forward",
        "TLP:RED. Recipients may not share this with anyone.",
        "This document is marked TLP:RED. Recipients may not share it.",
        "Hi all, this report is TLP:RED, so keep it to yourselves.",
        "密级：TLP:RED",
        "【TLP:RED】某银行遭攻击事件分析",
        "TLP：红色 仅限内部",
        "TLP:GREEN\nTLP:RED",
        "TLP:RED\nTLP:RED - named people\nTLP:AMBER - the organisation\nTLP:GREEN - the community",
    ],
)
def test_a_banner_counts(banner):
    assert opened(f"{banner}\n\n{BODY}", tlp="clear").tlp == "red"
    assert opened(f"{BODY * 20}{banner}\n\n{BODY * 20}").tlp == "red"


@pytest.mark.parametrize(
    "talk",
    [
        "The leaked slides were marked TLP:RED.",
        "TLP:RED means that recipients may not share it.",
        "TLP:RED information must stay in the room.",
        "We share such details under TLP:RED",
        "They told us in private (TLP:RED) and asked for silence.",
        "The slides that leaked last week were marked\nTLP:RED.",
        "# What TLP:RED Means",
        "TLP:RED, TLP:AMBER, TLP:GREEN",
        "https://example.org/files/TLP-RED-report.pdf",
        "TLP:REDACTED",
        "该文件被标记为TLP:RED，后遭泄露。",
        "TLP:RED 表示不得转发",
        "| TLP:RED | Not for disclosure |\n| TLP:AMBER | Limited |\n| TLP:GREEN | Community |",
        "TLP:CLEAR\nAnyone.\nTLP:GREEN\nPeers.\nTLP:AMBER\nClients.\nTLP:RED\nNobody.",
    ],
)
def test_talk_about_tlp_is_no_banner(talk):
    assert opened(f"{BODY}{talk}\n\n{BODY}", tlp="green").tlp == "green"


def test_the_strictest_marking_wins_and_the_default_is_no_marking():
    assert opened("TLP:AMBER+STRICT\n" + BODY, tlp="amber").tlp == "amber+strict"
    assert opened("TLP:CLEAR\n" + BODY, tlp="amber").tlp == "amber"
    assert opened("TLP:WHITE\n" + BODY).tlp == "clear"
    assert opened(BODY).tlp == "amber"
    assert opened(tlp="clear", TLP="red").tlp == opened(fields={"tlp": "red"}).tlp == "red"


def test_a_quoted_or_a_crawled_banner_lowers_nothing():
    assert opened(f"{BODY * 20}TLP:CLEAR\n{BODY * 20}").tlp == "amber"
    assert opened("TLP:CLEAR\n" + BODY, kind="page").tlp == "amber"


@pytest.mark.parametrize(
    ("flag", "levels"), [(None, ["red", None, "green"]), ("amber", ["amber", "amber", "amber"])]
)
def test_a_line_is_marked_by_the_flag_or_by_the_profile_of_its_kind(tmp_path, flag, levels):
    lines = [{"kind": "page"}, {}, {"tlp": "green"}]
    path = tmp_path / "in.jsonl"
    path.write_text("".join(json.dumps({"content": "x", **line}) + "\n" for line in lines))
    inputs = marked_inputs(str(path), Settings(input={"pages": {"tlp": "red"}}), None, flag)
    assert [document.tlp for _, document in inputs] == levels


MENU = "Friday, October 3, 2025\n\n" + "".join(f"* [Part {n}](/{n})\n" for n in range(6))


@pytest.mark.parametrize(
    "top",
    [
        '---\nlayout: post\ntitle: "A new loader"\ndate: 2021-03-14\n---',
        "\ufeff---\r\ntitle: >-\r\n  A new\r\n  loader\r\npubDate: 'Mar 14 2021'\r\n---\r",
        "+++\ntitle = 'A new loader'\ndate = 2021-03-14T00:00:00Z\n+++",
        "# A new loader\n\nBy Ann Lee | March 14th, 2021 | 4 min read",
        "<html><h1>A new loader</h1>by <a href=//example.org/a/ann>Ann</a> on March 14, 2021<p>",
        "A new loader\n============\n14 March 2021",
        "TLP:GREEN\n14.03.2021\nA new loader",
        "Title: A new loader\nFirst seen: 2019-01-20\nUpdated: 2022-01-20\nPublished: 2021-03-14",
        "# A new loader\n发布时间：2021年3月14日",
        "# A new loader\n14 марта 2021",
        f"# A new loader\n{MENU}\n# A new loader\n[Mar 14, 2021](/2021/03/)",
    ],
)
def test_the_title_and_the_date_are_read(top):
    reference = opened(f"{top}\n\n{BODY * 3}").reference
    assert reference.title == "A new loader"
    assert reference.published_at == datetime(2021, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    "top",
    [
        "On 14 March 2021 the actor came back.",
        "## Summary\nDate: 01/02/2021",
        "## Indicators of Compromise\n| 2021-03-14 | evil[.]example |",
        "- 2021-03-14: first sample",
        "2021年3月14日，研究人员发现了新的样本。",
    ],
)
def test_neither_is_guessed(top):
    reference = opened(f"{top}\n\n{BODY * 3}").reference
    assert (reference.title, reference.published_at) == (None, None)


def test_the_message_outweighs_the_document_which_outweighs_the_time_of_the_crawl():
    dated = f"# A new loader\n14 March 2021\n\n{BODY}"
    given = opened(dated, title="Given", published_at="2024-01-20").reference
    assert (given.title, given.published_at.year) == ("Given", 2024)
    assert opened(dated, fetched_at="2024-01-20").reference.published_at.year == 2021
    assert opened(BODY, fetched_at="2024-01-20").reference.published_at.year == 2024
    assert opened(BODY, url="https://example.org/2020/05/17/a").reference.published_at.year == 2020


@pytest.mark.parametrize(
    ("url", "clean"),
    [
        ("https://bob:hunter2@example.org/a?p=1", "https://example.org/a?p=1"),
        ("ftp://bob:hun/ter2#@x@example.org:21/a", "ftp://example.org:21/a"),
        ("https://hunter2@example.org", "https://example.org"),
        ("bob:hunter2@example.org/a", "example.org/a"),
        ("https://example.org/a?API_Key=hunter2&p=1", "https://example.org/a?p=1"),
        ("https://example.org/a?p=1&key=hunter2hunter2#top", "https://example.org/a?p=1#top"),
        ("https://example.org/a?user=bob&password=hunter2", "https://example.org/a"),
        ("https://example.org/a?X-Amz-Signature=hunter2", "https://example.org/a"),
        ("https://example.org/a;jsessionid=hunter2?p=1", "https://example.org/a?p=1"),
        ("https://example.org/#access_token=hunter2", "https://example.org/"),
        ("https://example.org/?u=https%3A%2F%2Fbob%3Ahunter2%40a.example", "https://example.org/"),
    ],
)
def test_a_secret_in_the_address_is_stripped(url, clean):
    reference = opened(url=url).reference
    assert reference.url == clean
    if "://" in url:
        assert "hunter2" not in repr(opened(id=url, url=url, source=url, title=url).reference)


@pytest.mark.parametrize(
    "url",
    [
        "https://example.org:8443/@ann/post?key=CVE-2024-1234&user=ann&sid=7&",
        "http://[2001:db8::1]/@ann?mail=a@example.org#top",
        "mailto:a@example.org",
    ],
)
def test_any_other_address_is_left_alone(url):
    assert opened(url=url).reference.url == url


def test_a_changed_password_is_the_same_page_and_another_key_may_not_be():
    def id_of(url):
        return opened(url=url).reference.id

    assert id_of("https://a:1@example.org/") == id_of("https://example.org/")
    assert id_of("https://example.org/?token=a") != id_of("https://example.org/?token=b")


@pytest.mark.parametrize(
    ("content", "fields", "is_error"),
    [
        (BODY, {"status_code": 503}, True),
        ("", {"http_status_code": "304 Not Modified"}, True),
        ("<html><title>503 Service Temporarily Unavailable</title><hr>nginx", {}, True),
        ("<html><title>example.org | 502: Bad gateway</title>", {}, True),
        ("<html><title>Just a moment...</title>", {"status_code": 200}, True),
        ("网站维护中", {}, True),
        ("This shop has closed.", {"status_code": 200, "status": "new"}, False),
        ("Fixing a 503 Service Unavailable error", {}, False),
        ("Access denied\n" + BODY * 20, {}, False),
    ],
)
def test_error_pages(content, fields, is_error):
    assert opened(content, **fields).is_error_page is is_error


@pytest.mark.parametrize(
    "markup",
    ["<meta name=TLP content=red>", "<title>[TLP:RED] A loader</title>", "<img alt='TLP:RED'>"],
)
def test_a_marking_outside_the_visible_text_counts(markup):
    assert opened(f"<html>{markup}<p>{BODY}").tlp == "red"
