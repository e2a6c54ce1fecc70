"""What a recogniser is, and the scan that runs many of them in one pass."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import re2

from threatweave.extract.hits import Hit, refuse_too_many
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import LETTER

# What any value starts with. Other characters are passed over without trying each pattern.
# A Markdown link opens with all of the last three, and seldom with a value there.
_FIRST = rf"[{LETTER}_\\/~$%:+.]|\([/.#d]|!\[[\w .-]{{1,80}}\.|\[[Hh]"
# Most long hex in a URL is a cache key. These places name a sample, a wallet, a browser
# extension or a weakness.
_NAMED_INSIDE = re.compile(
    r"[/-](?:(?<=/)(?=[a-pst])"
    r"(?:(?:files?|samples?|analysis|address|techniques)/(?=[A-Za-z0-9]++(?![.-]))"
    r"|(?=[a-p]{32}\b)|(?:account|token)/(?=\w{43,44}\b))|(?<=[Cc][Vv][Ee]-)(?P<cve>))"
)


class Recogniser(NamedTuple):
    trigger: str
    """RE2: something that each value holds and plain words don't. Non-ASCII reads as `?`."""
    pattern: str
    """Python: the value up to its first space. Repeats are bounded, or consume their scan."""
    read: Callable[[Refanged, re.Match[str]], Sequence[Hit]]
    """Validates and normalises a match, and may read on past it. The longest hit comes first."""
    may_hide: bool = False
    """Whether a match can hold another value, as `1.CVE-2024-3400` and a sandbox's URL do."""


class Scanner:
    """RE2 picks out the few words that hold a trigger, and only those reach Python.

    Where several recognisers match at one place, the first in the list reads it.
    """

    def __init__(self, recognisers: Sequence[Recogniser], inner: "Scanner | None" = None) -> None:
        self._inner = inner
        triggers = "|".join(dict.fromkeys(each.trigger for each in recognisers))
        # Lazy, so that the automaton forgets the triggers once one has matched, and stays small.
        self._words = re2.compile(f"[!-~]*?(?:{triggers})[!-~]*".encode())
        self._recognisers = {f"r{index}": each for index, each in enumerate(recognisers)}
        # An empty group at its end names a branch, and leaves `re` free to skip it by its start.
        branches = "|".join(f"{each.pattern}(?P<r{i}>)" for i, each in enumerate(recognisers))
        self._search = re.compile(rf"(?<![A-Za-z0-9])(?={_FIRST})(?:{branches})").search

    def scan(self, source: Refanged) -> list[Hit]:
        words = self._words.finditer(source.text.encode("ascii", "replace"))
        hits: list[Hit] = []
        self._read(source, (word.span() for word in words), hits)
        return hits

    def _read(self, source: Refanged, spans: Iterable[tuple[int, int]], hits: list[Hit]) -> None:
        """Adds the values that start in the spans to `hits`."""
        text, search, recognisers = source.text, self._search, self._recognisers
        position = 0
        for first, end in spans:
            if first > position:
                position = first
            # One character, such as the mark after a value, starts none.
            while position + 1 < end and (match := search(text, position, end)):
                _, _, read, may_hide = recognisers[match.lastgroup or ""]
                start, position = match.span()
                if found := read(source, match):
                    hits += found
                    refuse_too_many(hits)
                    if found[0].end > position:
                        position = found[0].end
                if may_hide and self._inner:
                    if not found:
                        self._inner._read(source, [(start, position)], hits)
                    elif found[0].type != "domain" and (
                        named := _NAMED_INSIDE.search(text, start, position)
                    ):
                        inside = named.start() - len("CVE") if named.lastgroup else named.end()
                        self._inner._read(source, [(inside, position)], hits)
