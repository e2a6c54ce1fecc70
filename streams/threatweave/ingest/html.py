"""The text of an HTML page, with its blocks, tables and links."""

import re
from collections.abc import Mapping, Sequence
from html import escape, unescape

from msgspec.structs import replace
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from threatweave.domain.documents import ParsedText, Span
from threatweave.ingest.article.html_lines import html_lines
from threatweave.ingest.article.lines import ARTICLE_BYTES, Line
from threatweave.ingest.article.selection import find_asides
from threatweave.ingest.html_depth import check_nesting, refuse_deep
from threatweave.ingest.html_inline import (
    Inline,
    cloudflare_email,
    is_footnote_mark,
    parts_words,
    unshown_address,
)
from threatweave.ingest.html_layout import Layout, Mark
from threatweave.ingest.html_metadata import Metadata
from threatweave.ingest.limits import MAX_HTML_DEPTH

Attributes = Mapping[str, str | None]

_BLOCKS = frozenset(
    """
    address article aside blockquote caption center dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol
    option p pre section summary table tbody td textarea tfoot th thead tr ul xmp
    """.split()  # noqa: SIM905
)
_DROPPED = frozenset(
    """
    desc iframe noembed noframes rp rt script style template title
    """.split()  # noqa: SIM905
)
_PREFORMATTED = frozenset(("pre", "textarea", "xmp"))
_STYLING = frozenset(("style", "lang", "leaf"))  # WeChat's editor marks each run as a leaf.
_PICTURES = frozenset(("img", "svg"))
_DATA_URI = re.compile(r"\bdata:[\w.+-]{1,40}/[\w.+-]{1,80}(?:;[\w=.+-]{1,40}){0,4},[^\s\"'<>)]*")
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none", re.I)
_DECOY = re.compile(r"[\w -]{1,24}")
_ASIDE_ROLES = frozenset(
    ("navigation", "complementary", "contentinfo", "banner", "dialog", "search")
)
_HOLDS_TAGS = re.compile(r"</(?:p|div|li|td|h\d|a)>|<br\b|<p>", re.I)
_TAG = re.compile(r"<[^<>]*>")
_WORD = re.compile(r"\w{1,12}")


def parse_html(html: str) -> ParsedText:
    tree = _tree(html)
    metadata, reader = Metadata(tree), _Reader()
    reader.read(tree)
    parsed, lines = reader.result()
    if body := _unshown_article(metadata, lines):
        markup = body if _HOLDS_TAGS.search(body) else escape(unescape(body)).replace("\n", "<br>")
        reader.read(_tree(f"<main>{markup}</main>"))
        parsed, lines = reader.result()
    title = metadata.title()
    heading = next((line.words for line in lines if line.rank == 1 and line.shape == "short"), None)
    is_in_title = heading and (not title or heading in title.lower())
    return replace(
        parsed,
        title=title,
        asides=find_asides(lines, heading if is_in_title else title),
        published_at=metadata.published_at(),
        markings=metadata.markings(),
    )


def _tree(html: str) -> LexborHTMLParser:
    check_nesting(html)
    return LexborHTMLParser(html.lstrip("\ufeff"), options=LexborDocumentOptions.WO_EVENTS)


def _unshown_article(metadata: Metadata, lines: Sequence[Line]) -> str | None:
    """An article that only a script would put on the page."""
    shown = [line for line in lines if line.is_content]
    body = metadata.declared_body()
    if not body and sum(line.size for line in shown) < ARTICLE_BYTES:
        body = metadata.scripted_body()
    words = set(_WORD.findall(_TAG.sub(" ", unescape(body)).lower()))
    missing = words.difference(_WORD.findall(" ".join(line.words for line in lines)))
    return body if len(missing) > max(2, len(words) / 3) else None


class _Reader:
    def __init__(self) -> None:
        self.layout = Layout()
        self._preformatted = 0
        self._code = 0
        self._closed: Inline | None = None
        self._opened: Inline | None = None
        self._anchors: list[Span] = []

    def result(self) -> tuple[ParsedText, list[Line]]:
        parsed = self.layout.result()
        return parsed, html_lines(parsed, self._anchors, self.layout.landmarks)

    def read(self, tree: LexborHTMLParser) -> None:
        """Walks the tree without recursion, since pages nest deeper than Python's stack."""
        ancestors: list[tuple[LexborNode, Inline, str | None, Mark]] = []
        node = tree.body.first_child if tree.body else None
        while node is not None or ancestors:
            if node is None:
                node, element, href, mark = ancestors.pop()
                self._leave(element, href, mark)
            elif node.is_text_node:
                self._text(node.text_content or "")
            elif node.is_element_node and (tag := node.tag or "") not in _DROPPED:
                attributes = node.attributes
                if not self._replace(node, tag, attributes):
                    element = self._enter(tag, attributes)
                    if self.layout.touching and is_footnote_mark(node, element):
                        self.layout.space()
                    href = attributes.get("href") if tag == "a" else None
                    ancestors.append((node, element, href, self.layout.mark))
                    if len(ancestors) > MAX_HTML_DEPTH:
                        refuse_deep(len(ancestors))
                    node = node.first_child
                    continue
            node = node.next

    def _replace(self, node: LexborNode, tag: str, attributes: Attributes) -> bool:
        """Handles an element whose children are not what a reader sees."""
        if tag == "br":
            self.layout.line_break()
        elif tag == "input":
            if (attributes.get("type") or "text").lower() in ("text", "url", "email", "tel"):
                self._text(f" {attributes.get('value') or ''} ")
        elif encoded := attributes.get("data-cfemail"):
            self._text(cloudflare_email(encoded))
        else:
            return tag not in _BLOCKS and self._is_decoy(node, attributes)
        return True

    def _is_decoy(self, node: LexborNode, attributes: Attributes) -> bool:
        """A hidden word inside an address, put there against harvesters. Spoilers are kept."""
        style = attributes.get("style")
        if not ("hidden" in attributes or (style and _HIDDEN_STYLE.search(style))):
            return False
        before = self.layout.touching
        only_text = node.first_child
        if not before or before[-1] in ":：" or only_text is None or only_text.next is not None:
            return False
        return bool(_DECOY.fullmatch(only_text.text_content or ""))

    def _enter(self, tag: str, attributes: Attributes) -> Inline:
        names = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"
        element = Inline(tag, " ".join(names.lower().split()), not _STYLING.isdisjoint(attributes))
        self._preformatted += tag in _PREFORMATTED
        self._code += tag == "code"
        if tag in _BLOCKS:
            self.layout.open_block(tag, element.classes, attributes.get("role") in _ASIDE_ROLES)
            if tag in ("td", "th"):
                self.layout.place_cell(
                    is_heading=tag == "th",
                    columns=_span(attributes.get("colspan")),
                    rows=_span(attributes.get("rowspan")),
                )
        elif tag in _PICTURES:
            self.layout.space()
        elif self._opened is None:
            self._opened = element
        return element

    def _leave(self, element: Inline, href: str | None, mark: Mark) -> None:
        self._preformatted -= element.tag in _PREFORMATTED
        self._code -= element.tag == "code"
        if element.tag in _BLOCKS:
            self.layout.close_block()
            return
        if href is not None:
            self._anchors.append(Span(mark.offset, self.layout.mark.offset))
        if href and (address := unshown_address(href, self.layout.text_since(mark))):
            self.layout.write_link(address)
        if self._opened is element:
            self._opened = None
        else:
            self._closed = element

    def _text(self, text: str) -> None:
        if "data:" in text:
            text = _DATA_URI.sub(" ", text)
        if self._preformatted:
            self._lines(text)
        elif text:
            self._words(text)
        self._closed = self._opened = None

    def _lines(self, text: str) -> None:
        for number, line in enumerate(text.split("\n")):
            if number:
                self.layout.line_break()
            if line:
                self.layout.write(line.replace("\xa0", " "))

    def _words(self, text: str) -> None:
        layout = self.layout
        words = " ".join(text.split())
        if text[0].isspace() or (
            not self._code
            and (before := layout.touching)
            and parts_words(before, self._closed, self._opened, words)
        ):
            layout.space()
        if words:
            layout.write(words)
            if text[-1].isspace():
                layout.space()


def _span(attribute: str | None) -> int:
    digits = re.match(r"\s*([0-9]{1,5})", attribute) if attribute else None
    return max(int(digits[1]), 1) if digits else 1
