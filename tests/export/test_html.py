from io import BytesIO

import pytest
from selectolax.lexbor import LexborHTMLParser

from tests.export.builders import (
    campaign_report,
    enrichment,
    found,
    html_page,
    named,
    technique,
    whole_report,
)
from threatweave.export.defang import defang_text, defang_value
from threatweave.sinks.streams import HtmlSink


def page(*enrichments):
    return LexborHTMLParser(html_page(*enrichments))


def texts(tree, selector):
    return [node.text() for node in tree.css(selector)]


@pytest.mark.parametrize(
    ("kind", "value", "shown"),
    [
        ("url", "https://a.example/b.exe", "hxxps://a[.]example/b.exe"),
        ("url", "hxxp://a.b[.]example/", "hxxp://a[.]b[.]example/"),
        ("url", "a.example/b?to=ftp://c.example", "a[.]example/b?to=fxp://c[.]example"),
        ("url", "a.example/?to=x%3A%2F%2Fc.example", "a[.]example/?to=x%3A%2F%2Fc[.]example"),
        ("url", "HTTP://пример.рф/", "hxxP://пример[.]рф/"),
        ("email", "a@b.example", "a@b[.]example"),
        ("ipv4", "203.0.113[.]7", "203[.]0[.]113[.]7"),
        ("ipv6", "2001:db8::7", "2001[:]db8[:][:]7"),
        ("file_name", "a\u202efdp.exe", "a⟨U+202E⟩fdp.exe"),
    ],
)
def test_values_are_defanged_once(kind, value, shown):
    assert defang_value(kind, value) == shown == defang_value(kind, shown)


def test_running_text_keeps_its_other_dots():
    text = "Run a.exe 1.2, e.g. from www.b.example or 访问C.example。"
    shown = "Run a.exe 1.2, e.g. from www[.]b[.]example or 访问C[.]example。"
    assert defang_text(text, {"c.example"}) == shown


def test_no_address_is_live_anywhere_on_the_page():
    text = "Lures at c2.example.com/a and пример.рф. See https://allowed.example, c2.example.com."
    source = html_page(
        enrichment(
            found("url", "c2.example.com/a"),
            found("domain", "c2.example.com"),
            found("domain", "пример.рф"),
            text=text,
            labels=[technique("T1566", "Phishing", "initial-access", evidence=(12, 38))],
            id="https://origin.example/1",
            url="origin.example/1",
            title="About c2.example.com and пример.рф",
            source="http://origin.example",
        )
    )
    for live in ("c2.example", "пример.рф", "allowed.example", "origin.example", "http:", "https:"):
        assert live not in source


def test_the_text_is_whole_whatever_overlaps():
    text = "😀 海莲花 used <b>Cobalt Strike</b> & 9f86d081884c7d65\n\tend"
    findings = [
        named("threat_actor", "海莲花"),
        named("tool", "Cobalt Strike"),
        named("software", "Strike"),
        named("malware", "& 9f86"),
        found("md5", "9f86d081884c7d65"),
    ]
    labels = [technique("T1", "A", "impact", evidence=(16, 20))]
    tree = page(enrichment(*findings, text=text, labels=labels))
    assert texts(tree, ".text") == [text]
    assert texts(tree, ".text mark") == ["海莲花", "Cobalt Strike", "9f86d081884c7d65"]


def test_every_link_leads_to_one_place_on_the_page():
    tree = page(whole_report(), campaign_report(id="second"), enrichment())
    ids = [node.id for node in tree.css("[id]")]
    assert len(ids) == len(set(ids))
    assert {node.attributes["href"] for node in tree.css("a")} <= {f"#{name}" for name in ids}
    assert len(tree.css("nav a[href^='#d']")) == 3


def test_the_sections_hold_verdicts_reasons_tactics_and_owners():
    tree = page(whole_report())
    assert texts(tree, ".matrix h3") == ["initial access", "execution", "persistence"]
    assert texts(tree, ".technique small")[0].startswith("T1566.001")
    rows = texts(tree, ".indicators tr")
    assert any("c2[.]example[.]com listed under a heading" in r and "malicious" in r for r in rows)
    assert any("vendor[.]example[.]org" in row and "benign" in row for row in rows)
    assert texts(tree, ".owner code")[:2] == ["lure@example[.]org", "kite_77"]


def test_an_owner_is_followed_across_documents():
    def vendor(name, tlp, *members):
        findings = [found(*member, "unknown") for member in members]
        return enrichment(*findings, id=name, tlp=tlp, identities=[members])

    tree = page(
        vendor("market", "green", ("telegram", "kite_77"), ("qq", "123456")),
        vendor("other", "red", ("telegram", "heron_1"), ("qq", "654321")),
        vendor("forum", "amber", ("telegram", "kite_77"), ("wechat", "kite_wx")),
    )
    assert texts(tree, "#owners code") == ["123456", "kite_77", "kite_wx"]
    assert texts(tree, "#owners a, #owners .tlp") == ["TLP:AMBER", "market", "forum"]


def test_a_document_is_written_before_the_next_is_read():
    stream = BytesIO()
    HtmlSink(stream).add(enrichment(title="The first"))
    assert b"The first" in stream.getvalue()


def test_no_document_gives_a_page_that_says_so():
    assert texts(page(), "main p") == ["No document was read."]
