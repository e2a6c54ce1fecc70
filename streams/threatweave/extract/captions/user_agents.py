"""User agents after their caption, whatever they call themselves."""

import re

from threatweave.extract.captions.named import NameReader
from threatweave.extract.captions.phrases import (
    QUOTED,
    glue_after,
    is_prose,
    is_unusual,
)
from threatweave.extract.captions.words import Caption
from threatweave.extract.hits import Hit
from threatweave.extract.layout import Cell
from threatweave.extract.recognisers.artefacts import PRODUCTS_AND_COMMENTS
from threatweave.extract.wording import HAN, before

_NEXT_HEADER = re.compile(
    rf"[\r\n\t|`{HAN}，。（]|  |\*\*|\. [A-Z]|\Z| [-–—<]+ | (?!rv:)[A-Z][a-z]++(?:-\w++)*+: "
)
_LONGEST_HEADER = 600


class UserAgentReader(NameReader):
    """Unlike a name, it has spaces, and a URL inside it may be an attack."""

    def _hit(self, caption: Caption, start: int, end: int, *, is_sure: bool) -> Hit | None:
        name = self._text[start:end]
        known = self._known.at(start)
        if known and known.type != self._kind and (not is_sure or known.end >= end):
            return None
        return (
            None if is_prose(name) or not name.isprintable() else Hit(self._kind, name, start, end)
        )

    def _is_unusual(self, word: str) -> bool:
        return PRODUCTS_AND_COMMENTS.match(word) is not None or is_unusual(word)

    def _bare_end(self, start: int) -> int:
        products = PRODUCTS_AND_COMMENTS.match(self._text, start)
        return products.end() if products else super()._bare_end(start)

    def _header(self, caption: Caption) -> Hit | None:
        """A header runs to the end of its line, or of the quotes around it."""
        text = self._text
        glue, lead = glue_after(text, caption.end), before(text, caption.start, 12)
        is_quoted = lead.endswith(('"', "'", "“", "`"))
        opens_line = not lead.rpartition("\n")[2].strip(" \t>*-•")
        if not glue[0].lstrip("*").startswith((":", "：")) or QUOTED.match(text, glue.end()):
            return None
        stop = _NEXT_HEADER.search(text, glue.end(), glue.end() + _LONGEST_HEADER)
        value = text[glue.end() : stop.start() if stop else glue.end()]
        if is_quoted:
            value = re.split("[\"'”]", value)[0]
        elif _prose_words(value) > (1 if opens_line else 0):
            return None
        return self._hit(caption, glue.end(), glue.end() + len(value.rstrip(" .,")), is_sure=True)

    def after(self, caption: Caption) -> list[Hit]:
        if header := self._header(caption):
            return [header]
        # Far from its caption, an unusual word is not enough.
        return super().after(caption) or [
            hit
            for hit in self._later(caption)
            if "/" in hit.value or self._text[hit.start - 1] != " "
        ]

    def field(self, caption: Caption, cell: Cell, *, plain: bool) -> list[Hit]:
        if hits := super().field(caption, cell, plain=plain):
            return hits
        value = self._text[cell.start : cell.end].rstrip()
        is_whole = plain and value.isascii() and len(value) < 300 and not _prose_words(value)
        hit = is_whole and self._hit(caption, cell.start, cell.start + len(value), is_sure=False)
        return [hit] if hit else []


def _prose_words(value: str) -> int:
    return len(re.findall(r" [a-z]+\b(?![/-])", re.sub(r"\([^()]*\)", "", value)))
