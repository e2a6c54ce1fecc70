"""What a recogniser is, and the scan that runs many of them in one pass."""

import re
from collections.abc import Callable, Sequence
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
    r"[/Cc](?:(?<=/)(?:files?|samples?|analysis|address|techniques)/(?=[A-Za-z0-9]++(?![.-]))"
    r"|(?<=/)(?=[a-p]{32}\b)|(?<!/)(?=[Vv][Ee]-)(?P<cve>))"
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
        self._words = re2.compile(f"[!-~]*(?:{triggers})[!-~]*".encode())
        self._recognisers = {f"r{index}": each for index, each in enumerate(recognisers)}
        # An empty group at its end names a branch, and leaves `re` free to skip it by its start.
        branches = "|".join(f"{each.pattern}(?P<r{i}>)" for i, each in enumerate(recognisers))
        self._search = re.compile(rf"(?<![A-Za-z0-9])(?={_FIRST})(?:{branches})").search

    def scan(self, source: Refanged) -> list[Hit]:
        hits: list[Hit] = []
        position = 0
        for word in self._words.finditer(source.text.encode("ascii", "replace")):
            start, end = word.span()
            if end > position:
                position = self._read(source, start if start > position else position, end, hits)
        return hits

    def _read(self, source: Refanged, position: int, end: int, hits: list[Hit]) -> int:
        """Adds the values that start in a span to `hits`, and returns where reading stopped."""
        text = source.text
        while position < end and (match := self._search(text, position, end)):
            recogniser = self._recognisers[match.lastgroup or ""]
            start, position = match.span()
            if found := recogniser.read(source, match):
                hits += found
                refuse_too_many(hits)
                if found[0].end > position:
                    position = found[0].end
            if self._inner and recogniser.may_hide:
                if not found:
                    self._inner._read(source, start, position, hits)
                elif named := _NAMED_INSIDE.search(text, start, position):
                    first = named.start() if named.lastgroup else named.end()
                    self._inner._read(source, first, position, hits)
        return position
