"""Packages of npm, PyPI and other ecosystems, as package URLs."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from threatweave.extract.captions.named import NameReader
from threatweave.extract.captions.phrases import WORDS, glue_after, is_inflected, is_prose
from threatweave.extract.captions.words import Caption
from threatweave.extract.hits import Hit, HitIndex
from threatweave.extract.layout import Cell
from threatweave.extract.recognisers import vocabulary
from threatweave.extract.recognisers.purls import ECOSYSTEMS, PACKAGE_NAME, package_url
from threatweave.extract.wording import any_of, any_word

_NUMBER = r"[0-9]{1,4}(?:\.[0-9]{1,6}){1,3}(?:-?[a-z]{1,8}\.?[0-9]{0,3}\b)?(?![0-9]|\.[0-9])"
_NAME = re.compile(rf"(?P<name>{PACKAGE_NAME})(?:(?:@|==)(?P<version>{_NUMBER}|latest))?")
_VERSION_WORD = rf"(?i:{any_of(WORDS['version'])}):? ?"
_VERSION = re.compile(
    rf"[\"”'`*]*+(?:[,，] ?{_VERSION_WORD}|[ \t|,]{{0,4}}[(（]?(?:v|{_VERSION_WORD})?)"
    rf"({_NUMBER})[)）]?(?! ?[%KkM])"
)
_NOUN = re.compile(rf"(?i) ?{any_word(WORDS['package_noun'])}")
_INSTALL = re.compile(rf"3? {any_of(WORDS['install'])}(?: -[gDSU]| --[a-z-]++)*+ ")
_IS_ATTRIBUTE = re.compile("[\"”'`*]{0,2} ?")
_ENDS_IN_NOUN = re.compile(rf"{_NOUN.pattern}\Z")
_LINK = re.compile(r"\[(?=[^\]\s]{3,80}\]\()")
_AFTER_ITEM = re.compile(r"[*`\"”]*+(?:\]\([^)\s]*+\))?(?:[ \r]*+\Z|[,;\t]| ?[(（|:：]| [-–—]|  )")
_LINE_REACH = 300
_TEXT_REACH = 4000


class PackageReader(NameReader):
    """A name after a word such as package. Its ecosystem is the one named nearest to it."""

    def __init__(self, text: str, known: HitIndex, captions: Sequence[Caption]) -> None:
        super().__init__("package", text, known)
        self._ecosystems = [caption for caption in captions if caption.kind in ECOSYSTEMS]
        self._starts = [caption.start for caption in self._ecosystems]

    def _ecosystem(self, caption: Caption, start: int) -> str | None:
        """The one on the name's own line; or else the last one before it, if that is near."""
        text = self._text
        is_below = text.find("\n", caption.end, min(start, caption.end + _LINE_REACH)) >= 0
        place = start if is_below else caption.start
        index = bisect_left(self._starts, place)
        near = self._ecosystems[max(0, index - 1) : index + 1]
        in_line = [
            each
            for each in near
            if abs(each.start - place) < _LINE_REACH
            and "\n" not in text[min(each.start, place) : max(each.start, place)]
        ]
        nearest = min(in_line or near[:1], key=lambda each: abs(each.start - place))
        return nearest.kind if abs(nearest.start - caption.start) < _TEXT_REACH or in_line else None

    def _is_unusual(self, word: str) -> bool:
        is_compound = re.search(r"[a-z0-9][-_/.@][a-z0-9]|[a-z][0-9]", word) is not None
        return is_compound and word == word.lower() and not is_inflected(word)

    def _only_describes(self, word: str) -> bool:
        return word.isalpha()

    def _bare_end(self, start: int) -> int:
        name = _NAME.match(self._text, start)
        return name.end() if name else start

    def _hit(self, caption: Caption, start: int, end: int, *, is_sure: bool) -> Hit | None:
        match, known = _NAME.fullmatch(self._text, start, end), self._known.at(start)
        if not match or is_prose(name := match["name"]) or self._is_ecosystem(start):
            return None
        if self._text.startswith("(", end) and not self._text[end + 1 : end + 2].isdigit():
            return None
        if known and (known.type not in ("domain", "file_name") or known.defanged):
            return None
        stem, dot, ending = name.lower().rpartition(".")
        if known and ending != "js" and (not is_sure or ending in vocabulary.FILE_EXTENSIONS):
            return None
        if (dot and stem in vocabulary.FILE_STEMS) or name.lower() in vocabulary.PRODUCTS:
            return None
        version = match["version"]
        if not version and (later := _VERSION.match(self._text, end)):
            version = later[1]
        ecosystem = self._ecosystem(caption, start)
        value = ecosystem and package_url(ecosystem, name, version)
        return Hit("package", value, start, end) if value else None

    def _is_ecosystem(self, position: int) -> bool:
        index = bisect_left(self._starts, position)
        return index < len(self._starts) and self._starts[index] == position

    def after(self, caption: Caption) -> list[Hit]:
        text = self._text
        if noun := caption.kind in ECOSYSTEMS and _NOUN.match(text, caption.end):
            caption = Caption("package", caption.start, noun.end())
        if caption.kind not in ECOSYSTEMS or _ENDS_IN_NOUN.search(text, caption.start, caption.end):
            glue = glue_after(text, caption.end)
            # After a comma, `packages, typo-squats` goes on with something else.
            is_apposition = glue[0].strip() in (",", "，") and text[caption.end - 1] != "s"
            if is_apposition or not glue[0].rstrip().endswith((",", "，")):
                return super().after(caption) or self._linked(caption, glue)
            return []
        if command := _INSTALL.match(text, caption.end):
            return self._read_series(caption, command.end(), plain=True)
        is_label = text.startswith((":", "：", "**:"), caption.end)
        return super().after(caption) if is_label else []

    def _linked(self, caption: Caption, glue: re.Match[str]) -> list[Hit]:
        link = _LINK.match(self._text, glue.end())
        return self._read_series(caption, link.end(), plain=bool(glue["naming"])) if link else []

    def before(self, caption: Caption) -> list[Hit]:
        text = self._text
        # `name (npm)`, `the name npm package` or `the name package`
        is_gloss = text.startswith((")", "）"), caption.end)
        is_noun = caption.kind == "package" or _NOUN.match(text, caption.end)
        hits = super().before(caption) if is_gloss or is_noun else []
        return [
            hit for hit in hits if is_gloss or _IS_ATTRIBUTE.fullmatch(text, hit.end, caption.start)
        ]

    def field(self, caption: Caption, cell: Cell, *, plain: bool) -> list[Hit]:
        text = self._text
        start = cell.start + bool(_LINK.match(text, cell.start))
        plain = plain and not text[start : start + 1].isupper()
        found = self._read(caption, start, plain=plain)
        if not found:
            return []
        version = _VERSION.match(text, found[0].end, cell.end)
        end = min(version.end() if version else found[0].end, cell.end)
        return [found[0]] if version or _AFTER_ITEM.match(text, end, cell.end) else []
