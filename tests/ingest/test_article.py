import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatweave.enrich import Enricher
from threatweave.ingest.article.markdown import text_asides
from threatweave.ingest.html import parse_html
from threatweave.text.placeholders import without

SENTENCES = (
    "The MiniDuke loader arrives by mail and starts a backdoor, which then talks to its server "
    "every hour. It has been used against several banks, and it hides in the user's profile."
)
BODY = f"{SENTENCES}\n\n" * 3
HTML_BODY = f"<p>{SENTENCES}</p>" * 3
LINKS = "".join(f"* [Lazarus strikes at yet another bank, part {n}](/{n})\n" for n in range(7))
TEASER = "Lazarus has come back with a new loader, and banks in three countries are on alert."
MD5 = "f8b29af4ddccbf6e4b3314e417871c31"


def article(text):
    return without(text, text_asides(text))


def html_article(html):
    parsed = parse_html(html)
    return without(parsed.text, parsed.asides)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "page",
    [
        f"# A new loader\n{LINKS}{TEASER}\n{LINKS}# A new loader\n{BODY}",
        f"{BODY}{LINKS}",
        f"{BODY}## Words that no list holds\n{LINKS}",
        f"{BODY}Read also: Lazarus strikes again\n\n{BODY}",
        f"{BODY}Related articles\n- Lazarus strikes again\n- {TEASER}\n",
        f"{BODY}## You may also like\n### [Another bank has been robbed](/a)\n{TEASER}\n",
        f"{BODY}Tags: Lazarus, banks\n",
        f"{BODY}## 2 comments\nAnn\n{TEASER}\n{TEASER}\n",
        f"{BODY}About the author\nAnn Lee has followed Lazarus for ten years, and lives in Oslo.",
        f"{BODY}© 2024 Lazarus Media. All rights reserved.",
        f"Home | Lazarus | About us | Contact\n\n{BODY}",
        f"{BODY}* [![](/a.png)\n\n  Lazarus strikes at yet another bank](/a)\n",
        f"{BODY}**往期推荐**\n\nLazarus组织针对银行的最新攻击活动分析\n",
        f"{BODY}{LINKS}[Lazarus strikes at yet another bank](https://example.org/cut-sh",
    ],
    ids=range(14),
)
def test_what_surrounds_the_article_goes(page, line_end):
    kept = article(page.replace("\n", line_end))
    assert "Lazarus" not in kept
    assert kept.count(SENTENCES) == page.count(SENTENCES)


@pytest.mark.parametrize(
    "text",
    [
        "Lazarus again",
        "[Lazarus strikes at yet another bank](https://example.org/a)",
        f"{BODY}## Comments\n{TEASER}",
        f"{BODY}## Related research\n{TEASER}",
        f"{SENTENCES}\n## Top news\n" + f"### Lazarus strikes at another bank\n{TEASER}\n" * 4,
        f"Sponsor: Lazarus\nTags: Lazarus\n\n{BODY}",
        f"{BODY}It drops these:\n* [Lazarus loader](/a)\n* [Lazarus 2](/b)\n* [Lazarus RAT](/c)",
        f"{BODY}Tied to\n[Lazarus](/a),\n[Lazarus 2](/b),\n[Lazarus 3](/c),\n[Lazarus](/d)",
        f"{BODY}{LINKS.replace('Lazarus', 'Somebody')}\n## Lazarus samples\n{MD5}\n",
        f"{BODY}## About the author\nAnn lives in Oslo.\n### Indicators\nLazarus: c2[.]example",
        f"{BODY}Advertisement\n\n[Buy the best firewall in the world](/ad)\n\n{TEASER} {TEASER}",
        f"{BODY}| Actor | Tool |\n|---|---|\n| [Lazarus](/a) | [Tool](/b) |\n",
        f"{BODY}```\nShare\nRelated articles\nLazarus\n```",
        f"{SENTENCES}\n\n3 comments\n\n{BODY * 3}{TEASER}",
    ],
    ids=range(14),
)
def test_the_article_stays(text):
    assert article(text).count("Lazarus") == text.count("Lazarus")


@pytest.mark.parametrize(
    "aside",
    [
        f"<aside><h2>Elsewhere</h2><p>{TEASER}</p></aside>",
        f"<div role=complementary>{TEASER}</div>",
        f"<div class='col right-sidebar'>{TEASER} See c2[.]example.</div>",
        f"<section id=comments>{f'<article class=comment><p>{TEASER * 9}</article>'}</section>",
        f"<footer>{TEASER}</footer>",
        "<div><h3>Hot</h3><a href='https://example.org/a'>Inside Lazarus</a></div>",
    ],
    ids=range(6),
)
@pytest.mark.parametrize("wrapper", ["article", "div"])
def test_an_html_aside_goes(aside, wrapper):
    kept = html_article(f"<{wrapper}><h1>A new loader</h1>{HTML_BODY}</{wrapper}>{aside}")
    assert "Lazarus" not in kept
    assert (kept.count(SENTENCES), kept.count("A new loader")) == (3, 1)


@pytest.mark.parametrize(
    "html",
    [
        f"<nav><a href=/>Home</a></nav><div class=sidebar-layout>{HTML_BODY}<p>{TEASER}</div>",
        f"<article>{HTML_BODY}<aside>{TEASER}</aside></article>",
        f"<article>{HTML_BODY}<aside class=sidebar><h3>Lazarus</h3><p>{MD5}</aside></article>",
        f"<article>{HTML_BODY}</article><h2>Lazarus</h2><table><tr><td>a.exe<td>{MD5}</table>",
        f"<div class='post tag-social category-ads'>{TEASER}</div>{HTML_BODY}",
        f"{HTML_BODY}<table><tr><td class=author>Lazarus<td>x</table>",
        "<aside>Lazarus again</aside>",
    ],
    ids=range(7),
)
def test_an_html_article_stays(html):
    assert "Lazarus" in html_article(html)


def test_a_page_has_no_asides():
    html = f"<article>{HTML_BODY}</article><footer>Lazarus Group, a@example.org</footer>"
    with Enricher(rules_only=True) as enricher:
        report, page = (
            {event.entity.value for event in enricher.enrich(html, kind=kind).entities}
            for kind in ("report", "page")
        )
    assert "a@example.org" in report
    assert page - report == {"Lazarus Group"}


@pytest.mark.parametrize(
    "script",
    [
        '<script type="application/ld+json">{"@graph": [{"articleBody": TEXT}]}</script>',
        '<script id=__NEXT_DATA__ type="application/json">{"props": {"content": HTML}}</script>',
        '<script>window.__STATE__ = {"post": {"body": [{"type": "p", "text": TEXT}]}};</script>',
        '<script type="application/json">{"content": {"rendered": HTML}, "comments": [1]}</script>',
    ],
)
def test_an_article_in_json_is_read_once(script):
    markup = json.dumps(f"<p>{SENTENCES}</p>").replace("</", "<\\/")
    script = script.replace("TEXT", json.dumps(SENTENCES)).replace("HTML", markup)
    assert html_article(f"{script}<nav><a href=/>Home</a></nav>").strip() == SENTENCES
    assert parse_html(f"{script}<p>{SENTENCES}</p>").text == SENTENCES


@pytest.mark.parametrize("broken", ['{"articleBody": "cut', "[" * 100_000, "null"], ids=range(3))
def test_damaged_json_costs_only_itself(broken):
    assert parse_html(f"<script type=application/ld+json>{broken}</script>text").text == "text"


PIECES = ["[", "](", ")", "![", "\n", "\0", "# ", "```", "Tags:", "Share", "评论", SENTENCES, LINKS]
TAGS = [
    "<aside>",
    "<article>",
    "<a href=//a.example>",
    "</a>",
    "<h1>",
    "<table><td>",
    "<td>",
    "<p>",
]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES + TAGS), max_size=20).map("".join))
def test_asides_are_in_order_and_inside_the_text(content):
    parsed = parse_html(content)
    for text, asides in ((content, text_asides(content)), (parsed.text, parsed.asides)):
        edges = [0, *(edge for aside in asides for edge in (aside.start, aside.end)), len(text)]
        assert edges == sorted(edges)
