"""A look at the tags before the parser runs.

Its time grows with depth times size, and with the square of an element's attributes.
"""

import re
from collections import Counter, defaultdict

from msgspec import Struct

from threatweave.ingest.limits import MAX_HTML_ATTRIBUTES, MAX_HTML_DEPTH, refuse_past

_QUOTED = r"""=\s*+(?:"[^"]*+"?|'[^']*+'?)"""
_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea)\b(?:[^<]++|<(?!/\1))*+(?:</\1)?|"
    rf"(/?)([a-z][^\s/>]*+)((?:[^>=]++|{_QUOTED}|=)*+))",
    re.I | re.S,
)
_NEVER_NESTED = frozenset(
    """
    area base body br col colgroup embed head hr html img input link meta option param source
    tbody tfoot thead track wbr
    """.split()  # noqa: SIM905
)
_CELLS = frozenset(("td", "th", "tr"))
_ENDED_BY_NEXT = frozenset(("p", "li", "dd", "dt", "a"))
# The parser opens these again in each new block until their own end tag, or their cell's, comes.
_FORMATTING = frozenset(
    """
    b big code em font i nobr s small strike strong tt u
    """.split()  # noqa: SIM905
)
_INLINE = _FORMATTING | {"a", "span"}
_IDENTICAL_REOPENED = 3
_MAX_REOPENED = 1_000_000
_ALWAYS_QUICK_TAGS = 2000
_ALWAYS_QUICK_CHARACTERS = 100_000


class _Tag(Struct, gc=False):
    name: str
    attributes: str


def refuse_deep(depth: int) -> None:
    refuse_past(MAX_HTML_DEPTH, depth, what="the HTML nesting", unit="levels")


def check_nesting(html: str) -> None:
    """Follows the tags roughly as the parser will. The exact depth is checked on the tree."""
    if len(html) <= _ALWAYS_QUICK_CHARACTERS and html.count("<") <= _ALWAYS_QUICK_TAGS:
        return
    nesting = _Nesting()
    page_attributes: set[str] = set()
    for tag in _TAG.finditer(html):
        _, slash, name, attributes = tag.groups("")
        name = name.lower()
        if name in ("html", "body"):  # The parser merges the attributes of repeats.
            page_attributes.update(_attributes(attributes))
            _refuse_many(page_attributes)
        elif len(attributes) > MAX_HTML_ATTRIBUTES:
            _refuse_many(_attributes(attributes))
        if not name or name in _NEVER_NESTED:
            continue
        if name in _CELLS:
            nesting.start_cell()
        elif slash:
            nesting.end(name)
        else:
            nesting.start(_Tag(name, attributes))


def _attributes(markup: str) -> set[str]:
    return set(re.sub(rf"{_QUOTED}|/", " ", markup).split())


def _refuse_many(attributes: set[str]) -> None:
    refuse_past(MAX_HTML_ATTRIBUTES, len(attributes), what="an HTML element", unit="attributes")


class _Nesting:
    def __init__(self) -> None:
        self._open: list[_Tag] = []
        self._counts: Counter[str] = Counter()
        self._unclosed: defaultdict[str, list[str]] = defaultdict(list)
        """For each formatting tag, the attributes of those that the parser will open again."""
        self._reopened = 0

    def start(self, tag: _Tag) -> None:
        if tag.attributes.endswith("/") and (self._counts["svg"] or self._counts["math"]):
            return
        if tag.name == "div":
            self._end_previous("p")
        elif tag.name in _ENDED_BY_NEXT:
            self._end_previous(tag.name)
        self._open.append(tag)
        self._counts[tag.name] += 1
        if len(self._open) > MAX_HTML_DEPTH:
            refuse_deep(len(self._open))
        if self._unclosed and tag.name not in _INLINE:
            self._reopened += sum(map(len, self._unclosed.values()))
            refuse_past(_MAX_REOPENED, self._reopened, what="unclosed HTML markup", unit="copies")

    def end(self, name: str) -> None:
        if self._open and self._open[-1].name == name:
            self._open.pop()
            self._counts[name] -= 1
        elif not self._counts[name]:
            if self._unclosed.get(name):
                self._unclosed[name].pop()
        elif name not in _INLINE:
            inside = self._open[self._place(name) + 1 :]
            if any(tag.name == "table" for tag in inside):
                return
            while self._pop() != name:
                pass
        elif name != "span" or self._open[-1].name in _INLINE:
            # An inline end tag never closes the blocks that were opened inside it.
            del self._open[self._place(name)]
            self._counts[name] -= 1

    def start_cell(self) -> None:
        if self._counts["table"]:
            while self._open[-1].name != "table":
                self._pop()
            self._unclosed.clear()

    def _end_previous(self, name: str) -> None:
        if name == "a":
            self.end(name)
            return
        ended = ("dd", "dt") if name in ("dd", "dt") else (name,)
        if any(self._counts[other] for other in ended):
            blocks = (tag.name for tag in reversed(self._open) if tag.name not in _INLINE)
            nearest = next(block for block in blocks if block in ended or block != "p")
            if nearest in ended:
                self.end(nearest)

    def _place(self, name: str) -> int:
        return next(at for at in range(len(self._open))[::-1] if self._open[at].name == name)

    def _pop(self) -> str:
        tag = self._open.pop()
        name, attributes = tag.name, tag.attributes
        self._counts[name] -= 1
        if name in _FORMATTING and self._unclosed[name].count(attributes) < _IDENTICAL_REOPENED:
            self._unclosed[name].append(attributes)
            refuse_deep(len(self._unclosed[name]))
        return name
