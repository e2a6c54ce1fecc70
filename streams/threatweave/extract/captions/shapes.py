"""Values whose shape is known, but too common to trust without a caption."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from threatweave.extract.captions.phrases import (
    WORDS,
    ends_heading,
    glue_after,
    read_series,
    sentence_end,
)
from threatweave.extract.captions.words import Caption
from threatweave.extract.hits import Hit, HitIndex
from threatweave.extract.layout import Cell
from threatweave.extract.recognisers import vocabulary
from threatweave.extract.recognisers.artefacts import MAC_SHAPE, asn_of
from threatweave.extract.wording import any_of, any_word, before

_OPENING = re.compile(r"[\"“'‘`*\[+]{0,3}")
_DOTTED = r"[A-Za-z][A-Za-z0-9_]{0,63}+(?:\.[A-Za-z][A-Za-z0-9_]{0,63}+){1,9}+(?![-/\\(@=;$]|\.\w)"
_ROOTS = any_of(WORDS["app_root"])
_REVERSED_DOMAIN = re.compile(rf"(?<![\w./\\@$-])(?={_ROOTS}\.){_DOTTED}", re.ASCII)
_NOT_AN_APP = re.compile(any_of(WORDS["not_an_app"]))
_OTHER_LANGUAGE = re.compile(rf"{any_word(WORDS['other_language'])}[^\n.]{{0,24}}\Z")
_TWO_DOTS = re.compile(r"\.[A-Za-z]\w*+\.[A-Za-z]", re.ASCII)
_ANDROID_REACH = 400


def _app(text: str, match: re.Match[str]) -> str | None:
    name = match[0]
    first, last = name.partition(".")[0], name.rpartition(".")[2].lower()
    if _NOT_AN_APP.match(name) or last in vocabulary.FILE_EXTENSIONS - vocabulary.CODE_MEMBERS:
        return None
    if _OTHER_LANGUAGE.search(before(text, match.start(), 48).lower()):
        return None
    is_reversed = first in WORDS["app_root"] or (len(first) == 2 and name.count(".") > 1)
    return name if is_reversed or last not in vocabulary.COMMON_SUFFIXES else None


class Shape(NamedTuple):
    type: str
    pattern: re.Pattern[str]
    value: Callable[[str, re.Match[str]], str | None] = lambda _, match: match[0]
    is_loose: bool = False
    """Whether it may stand anywhere later in the sentence."""


_EDGE = r"(?<![A-Za-z0-9_.-])"
SHAPES = {
    "asn": Shape(
        "asn",
        re.compile(r"(?:[Aa][Ss] ?)?([0-9]{1,10}+)(?![A-Za-z%]|[-.,/:][0-9]{1,3}\b)"),
        lambda _, match: asn_of(match[1]),
    ),
    "mac": Shape(
        "mac",
        re.compile(rf"{_EDGE}(?:{MAC_SHAPE}|[0-9A-Fa-f]{{12}})(?![A-Za-z0-9]|[-:][0-9A-Fa-f])"),
        is_loose=True,
    ),
    "tlsh": Shape("tlsh", re.compile(rf"{_EDGE}[0-9A-Fa-f]{{70}}(?![A-Za-z0-9])"), is_loose=True),
    "app_id": Shape("android_package", re.compile(_EDGE + _DOTTED), _app),
    "package": Shape("android_package", _REVERSED_DOMAIN, _app, is_loose=True),
}


class ShapeReader:
    def __init__(self, shape: Shape, text: str, known: HitIndex) -> None:
        self._shape, self._text, self._known = shape, text, known

    def _read(self, position: int, end: int = sys.maxsize) -> tuple[Hit, int] | None:
        text = self._text
        opening = _OPENING.match(text, position)
        match = opening and self._shape.pattern.match(text, opening.end(), end)
        if not match or not (value := self._shape.value(text, match)):
            return None
        known = self._known.at(match.start())
        if known and (known.defanged or known.type not in ("domain", "file_name", "asn", "mac")):
            return None
        return Hit(self._shape.type, value, *match.span()), match.end()

    def after(self, caption: Caption) -> list[Hit]:
        text = self._text
        first = self._read(glue_after(text, caption.end).end())
        if not first and self._shape.is_loose:
            later = self._shape.pattern.search(text, caption.end, sentence_end(text, caption.end))
            first = later and self._read(later.start())
        return read_series(text, first, self._read)

    def before(self, caption: Caption) -> list[Hit]:
        return []

    def is_headed_by(self, caption: Caption, heading: Cell) -> bool:
        """A number under `ASN count` is no ASN."""
        return self._shape.type != "asn" or ends_heading(self._text, caption.end, heading)

    def field(self, caption: Caption, cell: Cell, *, plain: bool) -> list[Hit]:
        read = partial(self._read, end=cell.end)
        return read_series(self._text, read(cell.start), read)


def apps_near(text: str, known: HitIndex, captions: Sequence[Caption]) -> Iterator[Hit]:
    """Reversed domains of three parts or more, near a word such as Android."""
    position = 0
    for caption in captions:
        start, end = max(position, caption.start - _ANDROID_REACH), caption.end + _ANDROID_REACH
        while dots := _TWO_DOTS.search(text, start, end):
            match = _REVERSED_DOMAIN.search(text, max(start, dots.start() - 3), dots.start() + 200)
            if not match or match.start() > dots.start():
                start = dots.end()
                continue
            hit, name = known.at(match.start()), _app(text, match)
            is_free = not hit or (hit.type in ("domain", "file_name") and not hit.defanged)
            if name and is_free and not name.endswith((".com", ".net")):
                yield Hit("android_package", name, *match.span())
            # The rest of a list is as near as its first item.
            start, end = match.end(), max(end, match.end() + _ANDROID_REACH // 2)
        position = max(start, end - 80)
