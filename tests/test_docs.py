"""The manual's links lead somewhere, and its tables of names are complete."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from threatweave.domain.rule_types import RULE_TYPES
from threatweave.telemetry.metrics import Metrics

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = []
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            found.append(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return found


def leads_somewhere(link, page):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / unquote(address.path) if address.path else page
    return target.exists() and (
        not address.fragment or unquote(address.fragment) in anchors(target)
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_has_its_file_and_heading(page):
    parts = [part for token in tokens(page) for part in token.children or []]
    links = [link for part in parts if (link := part.attrGet("href") or part.attrGet("src"))]
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_every_rule_type_is_documented():
    page = (ROOT / "docs" / "extraction.md").read_text(encoding="utf-8")
    assert [name for name in RULE_TYPES if f"`{name}`" not in page] == []


def test_every_metric_is_documented():
    page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    names = [metric.name for metric in Metrics().registry.collect()]
    ours = [name.removeprefix("threatweave_") for name in names if name.startswith("threatweave_")]
    assert ours
    assert [name for name in ours if not re.search(rf"`{name}(_total)?[`{{]", page)] == []
