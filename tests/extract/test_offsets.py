"""Offsets index the text as it was written, through every kind of disguise."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.extract.samples import VALUES, WORDINGS
from threatweave.domain.rule_types import RULE_TYPES
from threatweave.extract.offsets import Rewrite
from threatweave.extract.rules import RuleExtractor

seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)
find = RuleExtractor().find

PLAIN_VALUES = (
    ("domain", "cdn-1.example.com"),
    ("ipv4", "198.51.100.23"),
    ("url", "https://a.example.org/x_y/z.bin"),
    ("email", "first_last@example.net"),
    ("cve", "CVE-2024-3400"),
    ("sha256", VALUES["SHA256"]),
    ("bitcoin", VALUES["BTC"]),
)
DISGUISES = {
    ".": (".", "[.]", "(.)", "{.}", "[dot]", "\\[.\\]", "【.】", "．"),
    "@": ("@", "[@]", "[at]", "＠"),
    ":": (":", "[:]", "："),
    "-": ("-", "\u2011", "\u2013", "－"),
    "_": ("_", "\\_", "＿"),
}
SEPARATORS = (" ", "，", "。\n", " 😀 ", " a\\_b ", " \u200b ", "\u00a0", " ﬁ ", "地址", "\r\n\r\n")


@st.composite
def disguised_values(draw):
    kind, value = draw(st.sampled_from(PLAIN_VALUES))
    pieces = [draw(st.sampled_from(DISGUISES[c])) if c in DISGUISES else c for c in value]
    inside = draw(
        st.sampled_from([i for i in range(1, len(value)) if value[i - 1 : i + 1].isalnum()])
    )
    pieces[inside] = draw(st.sampled_from(("", "\u200b", "\u00ad\u2060"))) + pieces[inside]
    return kind, value, "".join(pieces)


@seeded
@given(st.lists(st.tuples(disguised_values(), st.sampled_from(SEPARATORS)), max_size=5))
def test_a_disguised_value_keeps_its_exact_span(parts):
    text, expected = "", set()
    for (kind, value, written), separator in parts:
        expected.add((kind, value, len(text), len(text) + len(written)))
        text += f"{written} {separator}"

    assert expected <= {(each.type, each.value, each.start, each.end) for each in find(text)}


@seeded
@given(
    st.lists(
        st.tuples(st.text("ab", max_size=3), st.text("x", min_size=1), st.text("Y", max_size=3))
    )
)
def test_each_character_maps_back_to_its_origin(parts):
    original, edits, origins = "", [], []
    for kept, removed, added in parts:
        start, end = len(original) + len(kept), len(original) + len(kept + removed)
        origins += [(i, i + 1) for i in range(len(original), start)] + [(start, end)] * len(added)
        edits.append((start, end, added))
        original += kept + removed
    rewrite = Rewrite(original, edits)

    assert [rewrite.original_span(i, i + 1) for i in range(len(rewrite.text))] == origins


@st.composite
def spliced_wordings(draw):
    texts = draw(st.lists(st.sampled_from([text for text, _ in WORDINGS.values()]), max_size=4))
    cuts = st.integers(0, 60)
    return "".join(text[draw(cuts) :][: draw(cuts)] + draw(st.text(max_size=1)) for text in texts)


@seeded
@given(spliced_wordings())
def test_any_text_gives_sorted_findings_inside_it(text):
    findings = find(text)

    assert [each.start for each in findings] == sorted(each.start for each in findings)
    assert len(set(findings)) == len(findings)
    for each in findings:
        assert 0 <= each.start < each.end <= len(text)
        assert each.type in RULE_TYPES
        assert each.value and each.value == each.value.strip()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.example[.]com", [("a.example[.]com", True)]),
        ("a\u200b.example.com", [("a\u200b.example.com", False)]),
        ("a\\.example\\.com", [("a\\.example\\.com", True)]),
        ("a\\_b@example.com", [("a\\_b@example.com", False)]),
        ("a[at]example.com", [("a[at]example.com", True)]),
        ("邮箱a#example.com", [("a#example.com", True)]),
        ("“通\ud800知a.docx”", [("a.docx", False)]),
        ("hxxp://example.com/", [("hxxp://example.com/", True), ("example.com", True)]),
        ("http://example.com/a[1]", [("http://example.com/a[1]", False), ("example.com", False)]),
        ("\ud800 tg @Fox_7a", [("@Fox_7a", False)]),
    ],
)
def test_mentions_and_whether_they_were_defanged(text, expected):
    assert [(text[each.start : each.end], each.defanged) for each in find(text)] == expected
