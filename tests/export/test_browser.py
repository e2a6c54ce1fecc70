"""The page in headless Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.deploy.programs import program
from tests.export.builders import (
    STORY,
    campaign_report,
    enrichment,
    found,
    html_page,
    named,
    technique,
    whole_report,
)
from threatweave.domain.entities import Indicated

pytestmark = pytest.mark.system

MARKUP = (
    "\"'></title></style></div><script>window.ran = 1</script><img src=a.png onerror=window.ran=1>"
    "<a href=b.html>b</a><link rel=stylesheet href=c.css><iframe src=d.html>{{ 6 * 7 }}<!--"
)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", package="chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report without its content security policy, so that escaping is tested alone."""
    with browser.new_context(bypass_csp=True, offline=True) as context:

        def show(*enrichments, width=1400):
            path = tmp_path / "report.html"
            path.write_text(html_page(*enrichments), encoding="utf-8")
            page = context.new_page()
            page.set_viewport_size({"width": width, "height": 800})
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            assert requests == [path.as_uri()]
            return page

        yield show


def test_markup_stays_text_in_every_field(show):
    def hostile(name):
        return enrichment(
            found("url", MARKUP, roles=["c2"], indicates=[Indicated("malware", MARKUP, 1)]),
            named("threat_actor", MARKUP * 2),
            found(MARKUP, MARKUP, "unknown"),
            named("malware", MARKUP, ("mitre-attack", MARKUP, MARKUP)),
            text=MARKUP * 2,
            relations=[(MARKUP * 2, "uses", MARKUP, MARKUP)],
            labels=[technique(MARKUP, MARKUP, MARKUP, evidence=(0, 2 * len(MARKUP)))],
            identities=[[("telegram", MARKUP), ("qq", MARKUP)]],
            id=MARKUP + name,
            **dict.fromkeys(("title", "url", "source"), MARKUP),
        )

    page = show(hostile("a"), hostile("b"))
    assert page.evaluate("window.ran") is None
    assert page.locator("script, img, link, iframe, a:not([href^='#'])").count() == 0
    assert page.locator(".text").all_text_contents() == [MARKUP * 2] * 2
    assert page.locator("#owners code").all_text_contents() == [MARKUP] * 2


def test_a_count_leads_to_the_mention(show):
    text = "padding\n" * 300 + "回连 203.0.113.7。\n" + "padding\n" * 300
    page = show(enrichment(found("ipv4", "203.0.113.7"), text=text))
    mark = page.locator(".text mark")
    expect(mark).not_to_be_in_viewport()
    page.locator(".indicators a").click()
    expect(mark).to_be_in_viewport()
    expect(mark).to_have_css("outline-style", "solid")


def test_the_legend_turns_each_colour_off_and_a_technique_shows_its_evidence(show):
    page = show(whole_report())
    labels = page.locator(".legend label").all()
    assert len(labels) > 5
    for label in labels:
        mark = page.locator(f".text mark.{label.get_attribute('class')}").first
        expect(mark).not_to_have_css("box-shadow", "none")
        label.click()
        expect(mark).to_have_css("box-shadow", "none")
    page.locator(".technique summary").first.click()
    expect(page.locator("blockquote").first).to_be_visible()


@pytest.mark.parametrize("width", [400, 1000, 1900])
def test_long_values_do_not_widen_the_page(show, width):
    long = enrichment(
        found("url", "https://a.example/" + "b" * 900),
        named("malware", "木马" * 200),
        title="c" * 500,
        identities=[[("monero", "4" * 95), ("qq", "123456")]],
    )
    page = show(campaign_report(), long, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_long_role_stays_in_its_cell(show):
    roles = [["c2"], ["c2", "distribution", "phishing"]]
    values = [found("ipv4", f"203.0.113.{n}", roles=each) for n, each in enumerate(roles)]
    cells = show(enrichment(*values)).locator(".families td")
    assert cells.evaluate_all("all => all.map(e => e.scrollWidth <= e.clientWidth)") == [True] * 4


def test_the_first_screen_answers_and_an_edge_leads_to_its_sentence(show):
    report = campaign_report(labels=[technique(f"T{n}", "A", "impact") for n in range(80)])
    report.text += "\npadding" * 300
    page = show(report)
    for part in (".answers", ".families", ".diagram"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)

    page.locator(".diagram text", has_text="exploits").click()

    assert page.evaluate("document.querySelector(':target').nextSibling.data") in STORY[2]
