"""Values that can be any text, such as a mutex's name."""

import re
from itertools import islice

from threatweave.extract.captions.phrases import (
    ENDS_CLAUSE,
    LIST_GLUE,
    NAMING,
    QUOTED,
    WORDS,
    glue_after,
    is_inflected,
    is_prose,
    is_unusual,
    quoted_span,
    read_series,
    sentence_end,
)
from threatweave.extract.captions.words import Caption
from threatweave.extract.hits import Hit, HitIndex
from threatweave.extract.layout import Cell
from threatweave.extract.wording import any_of, any_word, before

_TOKEN = r"[A-Za-z0-9_{\\$@~%/][!#-&+\--:=?-Z\\^_a-{}~]{1,259}+"
_WORD = re.compile(_TOKEN)
_NAMED_LATER = re.compile(rf"{NAMING}|:(?= )|：|{any_word(WORDS['copula'])}")
_OTHER_THING = re.compile(rf"(?i)[,，](?:.*[,，]|[^ -~]{4})|{any_word(WORDS['other_thing'])}")
_UP_TO_STRING = re.compile(r'[^()"\n]{0,60}+(?=")')
_CODE = re.compile(any_of(WORDS["code"]))
_IN_QUOTES = r"[\"“”'‘`「*]{1,2}[^\"“”'`」*\n]{2,80}+[\"”'’`」*]{1,2}"
_LINK = rf" ?[(（\[]| ?[|\t] ?| [-–—] | ?(?:(?i:{any_of(WORDS['named_after'])}) ?){{0,3}}"
_PRECEDES = re.compile(
    rf"(?:(?<![!-~])|(?<=[(:,]))(?P<value>{_IN_QUOTES}|{_TOKEN})(?P<link>{_LINK})\Z"
)
_AFTER_ITEM = re.compile(r"[*`]*+[.,;]?(?:[ \r]*+\Z| ?[(（\t|，#]| [-–—/]|  )")


class NameReader:
    """A name in quotes, or a word that is unusual or that the text announces as a name."""

    def __init__(self, kind: str, text: str, known: HitIndex) -> None:
        self._kind, self._text, self._known = kind, text, known

    def _hit(self, caption: Caption, start: int, end: int, *, is_sure: bool) -> Hit | None:
        """`is_sure` is whether quotes or a label leave no doubt about the span."""
        name, known = self._text[start:end], self._known.at(start)
        if known and known.type not in (self._kind, "md5", "sha1", "sha256"):
            is_host_or_file = known.type in ("domain", "file_name") and not known.defanged
            if not (is_sure and is_host_or_file):
                return None
        is_code = _CODE.match(name) or self._text.startswith("()", end)
        is_number = is_sure and name.isdigit() and len(name) > 5
        if is_code or (is_prose(name) and not is_number) or not name.isprintable():
            return None
        return Hit(self._kind, name, start, end)

    def _is_unusual(self, word: str) -> bool:
        return is_unusual(word)

    def _bare_end(self, start: int) -> int:
        word = _WORD.match(self._text, start)
        return start + len(word[0].rstrip(".:")) if word else start

    def _read(self, caption: Caption, start: int, *, plain: bool) -> tuple[Hit, int] | None:
        """The value at a place, and where its quotes end."""
        text = self._text
        if quoted := QUOTED.match(text, start):
            first, last = quoted_span(quoted)
            # Quotes and emphasis also mark a term, a saying or a heading.
            is_term = quoted.lastgroup == "f" or not text[first:last].isascii()
            is_term = is_term or text.count(" ", first, last) > 3
            if is_term and not plain and not self._is_unusual(text[first:last].partition(" ")[0]):
                return None
            hit = self._hit(caption, first, last, is_sure=True)
            return (hit, quoted.end()) if hit else None
        end = self._bare_end(start)
        if not plain and not self._is_unusual(text[start:end]):
            return None
        hit = self._hit(caption, start, end, is_sure=plain)
        return (hit, end) if hit else None

    def _read_series(self, caption: Caption, start: int, *, plain: bool) -> list[Hit]:
        first = self._read(caption, start, plain=plain)
        last_letter = self._text[caption.end - 1]
        is_plural = last_letter == "s" or not last_letter.isascii()
        is_quoted = first is not None and first[0].start > start

        def read_next(position: int) -> tuple[Hit, int] | None:
            # In `a mutex named first and exits`, only the singular tells that the list has ended.
            is_listed = plain and is_plural and self._ends_item(self._bare_end(position))
            found = self._read(caption, position, plain=is_listed)
            if not found or is_quoted != (found[0].start > position):
                return None
            # In `mutex: a_1, install_dir: b` the list has ended.
            return None if self._text.startswith((":", "="), found[1]) else found

        return read_series(self._text, first, read_next)

    def _is_announced(self, caption: Caption, glue: re.Match[str]) -> bool:
        """Whether an ordinary word after the glue is the name."""
        text, start = self._text, glue.end()
        is_foreign = not text[caption.start : caption.end].isascii()
        if QUOTED.match(text, start):
            return bool(glue["naming"] or glue["label"])
        end = self._bare_end(start)
        if glue["naming"] and not glue["label"]:
            return is_foreign or not is_inflected(text[start:end]) or self._ends(end)
        is_lower = text[start : start + 1].islower()
        return bool(glue["label"] or (is_foreign and is_lower)) and self._ends(end)

    def _ends_item(self, position: int) -> bool:
        return self._ends(position) or LIST_GLUE.match(self._text, position) is not None

    def _ends(self, position: int) -> bool:
        return ENDS_CLAUSE.match(self._text, position) is not None

    def after(self, caption: Caption) -> list[Hit]:
        glue = glue_after(self._text, caption.end)
        if glue.end() == caption.end and self._text[caption.end - 1].isascii():
            return []
        return self._read_series(caption, glue.end(), plain=self._is_announced(caption, glue))

    def _later(self, caption: Caption) -> list[Hit]:
        """As in `a mutex in the system with the name "x"`."""
        text, end = self._text, sentence_end(self._text, caption.end)
        for later in islice(
            _NAMED_LATER.finditer(text, caption.end, min(end, caption.end + 70)), 3
        ):
            if _OTHER_THING.search(text, caption.end, later.start()):
                break
            start = glue_after(text, later.start()).end()
            if found := self._read_series(caption, start, plain=False):
                return found
        return []

    def before(self, caption: Caption) -> list[Hit]:
        text = self._text
        first = max(0, caption.start - 100)
        first = max(first, text.rfind("\n", first, caption.start))
        match = _PRECEDES.search(text, first, caption.start)
        if not match:
            return []
        is_named = _NAMED_LATER.search(before(text, match.start(), 4)) is not None
        found = self._read(caption, match.start(), plain=is_named and not match["link"].isascii())
        is_attribute = match["link"].strip() in ("", *WORDS["of"])
        is_owner = is_attribute and self._only_describes(match["value"])
        return [found[0]] if found and (is_named or not is_owner) else []

    def _only_describes(self, word: str) -> bool:
        """As the word before the caption does in `the AsyncRAT mutex`."""
        return word.replace("-", "").isalpha()

    def is_headed_by(self, caption: Caption, heading: Cell) -> bool:
        """Not if it holds a value of its own."""
        rest = self._text[caption.end : heading.end]
        return not re.search(r"[:：=][ *]*[^ *\r]", rest) and not is_unusual(rest.strip()[:20])

    def field(self, caption: Caption, cell: Cell, *, plain: bool) -> list[Hit]:
        hits = self._read_series(caption, cell.start, plain=plain)
        end = hits[-1].end + (hits[0].start > cell.start) if hits else 0
        return hits if hits and _AFTER_ITEM.match(self._text, min(end, cell.end), cell.end) else []


class MutexReader(NameReader):
    def _is_unusual(self, word: str) -> bool:
        return is_unusual(word) or ("-" in word.strip("-") and not is_inflected(word))

    def after(self, caption: Caption) -> list[Hit]:
        text = self._text
        if text[caption.end - 1] == "(":
            call = _UP_TO_STRING.match(text, caption.end)
            return self._read_series(caption, call.end(), plain=True) if call else []
        return super().after(caption) or self._later(caption)
