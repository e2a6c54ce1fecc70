import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threatweave.domain.errors import BadInputError
from threatweave.ingest.html import parse_html
from threatweave.ingest.limits import MAX_HTML_DEPTH

MD5 = "f8b29af4ddccbf6e4b3314e417871c31"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1> A\n title </h1><p>one<br>two</p><div></div>tail", "A title\none\ntwo\ntail"),
        ("<style>a{}</style><script>x</script><!-- c --><template>t</template>y", "y"),
        ("<p>a <img src='data:image/png;base64,AAAA'> data:image/png;base64,AAAA b", "a b"),
        ("<noscript>on Tor</noscript>", "on Tor"),
        ("<pre>a  b\n\tc</pre>", "a  b\n\tc"),
        ("sales&#64;example&#46;net&nbsp;x", "sales@example.net x"),
        ("a<span style='display: none'>NOSPAM</span>@example.org", "a@example.org"),
        ("Mail: <span hidden>a@example.org</span>", "Mail: a@example.org"),
        ("<a data-cfemail='1071507262'>[email protected]</a>", "a@br"),
        ("Pay<input value='bc1q'><input type=hidden value=token>", "Pay bc1q"),
    ],
)
def test_text(html, text):
    assert parse_html(html).text == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("cdn.<b>exam</b>ple.<wbr>org", "cdn.example.org"),
        ("<span>exam</span><span>ple.org</span>", "example.org"),
        ("<span>198.51.1</span><span>00.7</span>", "198.51.100.7"),
        ("<span style=a>Emo</span><span style=b>tet</span>", "Emotet"),
        ("<span class=c1>Emo</span><span class=c2>tet</span>", "Emotet"),
        (f"<span class=head>{MD5[:9]}</span><span class=tail>{MD5[9:]}</span>", MD5),
        ("<span class=user>bob</span>@<span class=host>example.org</span>", "bob@example.org"),
        ("<code><span class=str>exam</span><span class=var>ple</span></code>", "example"),
        ("<span>a@example.org</span><span>12:30</span>", "a@example.org 12:30"),
        ("<span class=name>bob</span><span>bob@example.org</span>", "bob bob@example.org"),
        ("<span>bob</span><span>bob7@example.org</span>", "bob bob7@example.org"),
        ("<span>Discord</span><span>name_7</span>", "Discord name_7"),
        ("<span>@night_owl</span><span>online</span>", "@night_owl online"),
        ("<span>Bob</span><span>@night_owl</span>", "Bob @night_owl"),
        ("<b>Mail</b><a>a@example.org</a>", "Mail a@example.org"),
        ("微信 chen_77<span class=time>今天</span>", "微信 chen_77 今天"),
        (f"<span>{MD5}</span><span>{MD5}</span>", f"{MD5} {MD5}"),
    ],
)
def test_inline_tags_neither_split_a_value_nor_make_one(html, text):
    assert parse_html(html).text == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><td>a<td><td>c<tr><td><td>b", "a\t\tc\n\tb"),
        ("<tr><th colspan=2>a<th>c<tr><td>1<td>2<td>3", "a\t\tc\n1\t2\t3"),
        ("<tr><td rowspan=2>a<td>b<tr><td>c<tr><td>d<td>e", "a\tb\n\tc\nd\te"),
        ("<tr><td><p>a</p><td><p>b<br>c</p>", "a\tb c"),
        ("<tr><th>A<th>B<tr><td>a<td><p>b<p>c", "A\tB\na\tb c"),
        ("<tr><td>name<td><div>post</div><div>signature</div>", "name\npost\nsignature"),
        ("<tr><td>one<br>two", "one\ntwo"),
        ("<tr><td>menu<td><table><tr><td>a<td>b<tr><td>c<td>d</table>end", "menu\na\tb\nc\td\nend"),
    ],
)
def test_tables(rows, text):
    assert parse_html(f"<table>{rows}</table>").text == text


@pytest.mark.parametrize(
    ("href", "anchor", "address"),
    [
        ("https://t.me/shop", "点此联系", "https://t.me/shop"),
        ("https://evil.example/a b", "bank.example", "https://evil.example/a%20b"),
        ("https://bank.example.evil.example", "bank.example", "https://bank.example.evil.example"),
        ("//example.org/a", "<img src=x>", "https://example.org/a"),
        ("MAILTO:a%40example.org?subject=Hi", "Write", "mailto:a@example.org"),
        ("tel:+1 202 555 0167", "(202) 555-0167", "tel:+12025550167"),
        ("xmpp:a@example.org?message", "Chat", "xmpp:a@example.org"),
        ("tg://resolve?domain=shop", "Chat", "tg://resolve?domain=shop"),
        ("bitcoin:bc1qx?amount=1", "Pay", "bitcoin:bc1qx"),
        ("https://www.example.org/a/", "See example.org/a.", None),
        ("http://evil.example/a", "hxxp://evil[.]example/a", None),
        ("mailto:a@example.org", "<b>a</b>@example.org", None),
        ("tel:+12025550167", "+1 202 555 0167", None),
        ("/relative", "Home", None),
        ("javascript:go('http://example.org')", "Go", None),
        ("data:text/html,x", "Go", None),
    ],
)
def test_an_address_follows_an_anchor_that_does_not_show_it(href, anchor, address):
    parsed = parse_html(f'<p>x <a href="{href}">{anchor}</a></p>')
    assert [parsed.text[link.start : link.end] for link in parsed.links] == [address] * bool(
        address
    )
    assert not address or parsed.text.endswith(f" <{address}>")


def test_elements_hold_their_classes_parents_and_text():
    parsed = parse_html(
        "<title> A  thread </title><div class='Post Odd' id=P1><p>one</p><p></p>two</div><p>three"
    )
    assert parsed.title == "A thread"
    assert [
        (e.tag, e.classes, e.parent, parsed.text[e.start : e.end]) for e in parsed.elements
    ] == [
        ("div", "post odd p1", -1, "one\ntwo"),
        ("p", "", 0, "one"),
        ("p", "", -1, "three"),
    ]


def test_depth_is_exact():
    assert parse_html("<div>" * MAX_HTML_DEPTH + "x").text == "x"
    with pytest.raises(BadInputError, match="nesting"):
        parse_html("<div>" * (MAX_HTML_DEPTH + 1) + "x")


@pytest.mark.parametrize(
    "unit",
    [
        "<div>",
        "<ul><li>",
        "<span><div></span>",
        "<table><tr><td>",
        "<div/>",
        "<b><div></b>",
        "<div><table></div></table>",
    ],
)
def test_endless_nesting_is_refused_before_parsing(unit, monkeypatch):
    monkeypatch.delattr("threatweave.ingest.html.LexborHTMLParser")
    with pytest.raises(BadInputError) as refusal:
        parse_html(unit * 10_000)
    assert refusal.value.reason == "too_large"


@pytest.mark.parametrize("joint", [" ", "><body "])
def test_endless_attributes_are_refused(joint):
    with pytest.raises(BadInputError, match="attributes"):
        parse_html("<body " + joint.join(f"a{number}=1" for number in range(20_000)) + ">")


def test_a_long_attribute_is_no_tags_and_no_attributes():
    words = " ".join(f"<div> word{number}" for number in range(10_000))
    assert parse_html(f'<p data-state="{words}">x</p>').text == "x"


def test_formatting_that_the_parser_would_copy_into_each_paragraph_is_refused():
    unclosed = "".join(f"<b id={number}>" for number in range(1500))
    with pytest.raises(BadInputError, match="unclosed"):
        parse_html(f"<p>{unclosed}</p>" + "<p>x</p>" * 5000)


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", "<p>x"),
        ("", "<p><font size=2>x"),
        ("<ul>", "<li><span>x"),
        ("<dl>", "<dt>x<dd>"),
        ("<table>", "<tr><td><font color=red><div>x"),
        ("<svg>", "<path/>x"),
        ("", "<a href=#>x"),
        ("", "<b><div>x</b></div>"),
        ("", "<p><i>x</p></i>"),
        ("", "<p><div>x</div>"),
    ],
)
def test_long_sloppy_pages_are_not_deep(opening, unit):
    assert parse_html(opening + unit * 3000).text.count("x") == 3000


PIECES = [
    *("<div>", "</div>", "<p>", "<table>", "</table>", "<tr>", "<td colspan=2>", "<th rowspan=3>"),
    *("<a href='https://example.org'>", "</a>", "<span>", "</span>", "<pre>", "<br>", "<svg>"),
    *("<caption>", "<li>", " ", "\n", "\x00", "§", "§", "§"),
]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_text_is_lost_and_spans_nest(html):
    parsed = parse_html(html)
    assert parsed.text.count("§") == html.count("§")
    assert all(parsed.text[s.start : s.end] == "https://example.org" for s in parsed.links)
    for index, element in enumerate(parsed.elements):
        assert 0 <= element.start < element.end <= len(parsed.text)
        if element.parent >= 0:
            parent = parsed.elements[element.parent]
            assert element.parent < index
            assert parent.start <= element.start < element.end <= parent.end


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("192.0.2.12<sup>3</sup>.", "192.0.2.12 3."),
        ("<b>c2.example.co</b><sup><i>m</i></sup>", "c2.example.co m"),
        ("CVE-2017-0199<span style='vertical-align: super'>4</span>", "CVE-2017-0199 4"),
        ("192.0.2.12<span class=footnote-ref>3</span>", "192.0.2.12 3"),
        ("the 2<sup>nd</sup> stage", "the 2nd stage"),
    ],
)
def test_a_footnote_mark_stands_apart(html, text):
    assert parse_html(html).text == text


@pytest.mark.parametrize(
    ("heading", "cell", "text"),
    [
        ("SHA-256", f"{MD5}<br>{MD5}", MD5 * 2),
        ("SHA256", f"<p>{MD5}</p><p>{MD5}</p><p>{MD5}</p><p>{MD5}</p>", f"{MD5 * 2}\n{MD5 * 2}"),
        ("Hash", f"{MD5[:20]}<br>{MD5[20:]}{MD5[:10]}<br>{MD5[10:]}", MD5 * 2),
        ("Hash", f"{MD5}<br>{MD5[:8]}", MD5 + MD5[:8]),
        ("Hash", f"{MD5}<br>{MD5}", f"{MD5} {MD5}"),
        ("MD5 or SHA256", f"{MD5}<br>{MD5}", f"{MD5} {MD5}"),
        ("MD5", f"{MD5}<br>20240314", f"{MD5} 20240314"),
    ],
    ids=range(7),
)
def test_a_hash_broken_in_a_cell_is_whole(heading, cell, text):
    rows = f"<tr><td>a.exe<td>{cell}" * 2
    last = parse_html(f"<table><tr><th>File<th>{heading}{rows}</table>").text.rpartition("a.exe\t")
    assert last[2].split() == text.split()


@pytest.mark.parametrize(
    ("opening", "cell"),
    [
        ("<h3>SHA-256 hashes</h3><table>", MD5 * 2),
        ("<table><caption>Samples (SHA256)</caption>", MD5 * 2),
        ("<h3>SHA-256 hashes</h3><table><tr><th>File<th>MD5", f"{MD5} {MD5}"),
        ("<p>See the SHA-256 list.</p><h3>Samples</h3><table>", f"{MD5} {MD5}"),
    ],
    ids=range(4),
)
def test_a_title_names_the_hashes_of_a_table_whose_columns_do_not(opening, cell):
    rows = f"<tr><td>a.exe<td>{MD5}<br>{MD5}" * 2
    assert parse_html(f"{opening}{rows}</table>").text.endswith(f"a.exe\t{cell}")


@pytest.mark.parametrize(
    "head",
    [
        "<title>A loader</title><meta property=article:published_time content=2021-03-14>",
        "<meta property=og:title content='A loader'><meta name=DC.date content='14 March 2021'>",
        '<script type=application/ld+json>{"headline": "A loader", "datePublished": "2021-03-14"}'
        "</script><meta name=date content=2024-01-20>",
        "<meta name=date content=0001-01-01><h1>A loader</h1><time pubdate datetime=2021-03-14>",
    ],
)
def test_metadata(head):
    parsed = parse_html(head)
    assert (parsed.title, f"{parsed.published_at:%F}") == ("A loader", "2021-03-14")
