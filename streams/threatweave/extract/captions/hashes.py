"""Hex digits that have a file hash's length, but that the text calls something else."""

import re

from threatweave.domain.entities import HASH_TYPES
from threatweave.extract.captions.phrases import (
    LIST_GLUE,
    WORDS,
    ends_heading,
    glue_after,
    sentence_end,
)
from threatweave.extract.captions.words import Caption
from threatweave.extract.hits import Hit, HitIndex
from threatweave.extract.layout import Cell
from threatweave.extract.wording import any_of, any_word, before

NO_HASH = "no_hash"
"""The type of a claim that only takes a hash away."""

_ALGORITHM = any_word(WORDS["file_hash"])
_FILE = any_word(WORDS["file"])
_MARKS = r"[-\s:：=\"'“‘`*(（\[]"
_NAMES_ALGORITHM = re.compile(_ALGORITHM)
_NAMES_FILE = re.compile(rf"{_ALGORITHM}|{_FILE}|\.[a-z]{{3}}\b")
_NAMES_HASH = re.compile(any_word(WORDS["hash"]))
_ENDS_IN_ALGORITHM = re.compile(rf"{_ALGORITHM}(?:{_MARKS}|{any_of(WORDS['glue'])})*+\Z")
_ENDS_IN_FILE = re.compile(rf"(?:{_FILE}|\.[a-z]{{3}})[ (（\"`]*+\Z")
# JA3 and imphash are made with MD5, as `JA3 hash (MD5)` says.
_MADE_WITH = re.compile(rf"(?:[-_ (（]|{any_of(WORDS['glue'])})*md5")
_PAIRED = r" ?(?:/|,|、|" + any_word(WORDS["and"]) + ") ?"
_SECOND_OF_TWO = re.compile(rf"md5(?: \w+)?{_PAIRED}\Z")
_FIRST_OF_TWO = re.compile(rf"(?: \w+)?{_PAIRED}{_ALGORITHM}[^0-9]*\Z")
_SHARED = re.compile(any_word(WORDS["shared"]))
_NAMED_AFTER = re.compile(
    rf"[\"'”`*]*+ ?(?:[(（\[#|\t]|[-–—] |//|{any_word(WORDS['named_after'])}) ?(?:[\w'-]++ ){{0,3}}"
    r"[^ -~\n]{0,8}"
)
_DESCRIBED = re.compile(
    rf" ?{any_word(WORDS['describes'])}[^,;，；]{{0,60}}"
    rf"(?:[:：=]|{any_word(WORDS['glue'])})[ \"'“`*]*+"
)
_CLAUSE_END = re.compile(r"[\n\t|,;，；。]|\. |[0-9a-f]{12,}")
_BARE = re.compile(r"[-\"'“‘`*>\[{]*+(?:[A-Za-z_]{1,30}+-*+)??")


class FingerprintReader:
    """JA3 and imphash. Anything later in the sentence is one, unless it is called a file's hash."""

    def __init__(self, kind: str, text: str, known: HitIndex) -> None:
        self._kind, self._text, self._known = kind, text, known

    def _hashes(self, start: int, end: int) -> list[Hit]:
        return [hit for hit in self._known.starting_in(start, end) if hit.type == "md5"]

    def _retyped(self, hits: list[Hit]) -> list[Hit]:
        return [Hit(self._kind, hit.value, hit.start, hit.end) for hit in hits]

    def _own_end(self, caption: Caption) -> int:
        made_with = _MADE_WITH.match(self._text[caption.end : caption.end + 24].lower())
        return caption.end + (made_with.end() if made_with else 0)

    def after(self, caption: Caption) -> list[Hit]:
        text, position = self._text, self._own_end(caption)
        hashes = self._hashes(position, sentence_end(text, position))
        if len(hashes) == 2 and LIST_GLUE.match(text, hashes[0].end):
            if _SECOND_OF_TWO.search(before(text, caption.start, 20).lower()):
                return self._retyped(hashes[1:])
            if _FIRST_OF_TWO.match(text[position : hashes[0].start].lower()):
                return self._retyped(hashes[:1])
        found: list[Hit] = []
        for hit in hashes:
            gap = text[position : hit.start].lower()
            glue = LIST_GLUE.match(gap)
            if glue and hit is not hashes[0] and not gap[glue.end() :].strip(" \"'“`*"):
                found += [hit] if found else []
            elif found:
                break
            elif not _ENDS_IN_FILE.search(gap) and not _NAMES_ALGORITHM.search(gap):
                found.append(hit)
            position = hit.end
        return self._retyped(found)

    def before(self, caption: Caption) -> list[Hit]:
        text = self._text
        return self._retyped(
            [
                hit
                for hit in self._hashes(caption.start - 120, caption.start)[-1:]
                if _NAMED_AFTER.fullmatch(text[hit.end : caption.start].lower())
                and not _SHARED.search(text[hit.end : caption.start].lower())
                and not is_called_file_hash(text, hit)
            ]
        )

    def is_headed_by(self, caption: Caption, heading: Cell) -> bool:
        """Not `Samples with the same imphash`, nor a cell that holds its own value."""
        text = self._text
        lead = text[heading.start : caption.start].lower()
        rest = text[max(heading.start, self._own_end(caption)) : heading.end].lower()
        if _SHARED.search(lead) or self._hashes(caption.end, heading.end):
            return False
        return not _NAMES_ALGORITHM.search(f"{lead} {rest}")

    def field(self, caption: Caption, cell: Cell, *, plain: bool) -> list[Hit]:
        hashes = self._hashes(*cell)
        if not hashes or hashes[0].start - cell.start > 40:
            return []
        label = self._text[cell.start : hashes[0].start].lower()
        return [] if _NAMES_FILE.search(label) else self._retyped(hashes)


class NoHashReader(FingerprintReader):
    """Keys, cookies, boundaries and ids. Losing a hash costs more, so the words must be close."""

    def _hashes(self, start: int, end: int) -> list[Hit]:
        return [hit for hit in self._known.starting_in(start, end) if hit.type in HASH_TYPES]

    def _own_end(self, caption: Caption) -> int:
        return caption.end

    def _is_about_a_file(self, caption: Caption) -> bool:
        """As in `Sample ID` and `the MD5 of the key`."""
        lead_words = _CLAUSE_END.split(before(self._text, caption.start, 40).lower())[-1]
        is_file_id = caption.kind == "field_name" and _ENDS_IN_FILE.search(lead_words.rstrip("_-"))
        return bool(is_file_id or _NAMES_ALGORITHM.search(lead_words))

    def after(self, caption: Caption) -> list[Hit]:
        text, position = self._text, caption.end
        if self._is_about_a_file(caption):
            return []
        found: list[Hit] = []
        is_field = caption.kind == "field_name"
        for hit in self._hashes(
            position, position + 40 if is_field else sentence_end(text, position)
        ):
            gap = text[position : hit.start].lower()
            if _NAMES_FILE.search(gap) or _NAMES_HASH.search(gap):
                break
            if not (_follows_another(gap) if found else _follows_caption(gap, is_field)):
                break
            found.append(hit)
            position = hit.end
        return self._retyped(found)

    def before(self, caption: Caption) -> list[Hit]:
        """Not `X (cookie stealer)`."""
        glue = glue_after(self._text, caption.end)
        is_last = glue[0].strip() or not self._text[glue.end() : glue.end() + 1].isalpha()
        return super().before(caption) if is_last else []

    def is_headed_by(self, caption: Caption, heading: Cell) -> bool:
        if caption.start - heading.start > 16 or not ends_heading(self._text, caption.end, heading):
            return False
        return not _NAMES_FILE.search(self._text[heading.start : heading.end].lower())


def _follows_caption(gap: str, is_field: bool) -> bool:
    if is_field:
        # The search for captions saw to it that only glue is between them.
        return "\n" not in gap or gap.lstrip(" *").startswith((":", "："))
    is_glued = _BARE.fullmatch(gap, glue_after(gap, 0).end())
    return bool(is_glued or _DESCRIBED.fullmatch(gap)) or gap.endswith("=")


def _follows_another(gap: str) -> bool:
    glue = LIST_GLUE.match(gap)
    return gap.endswith("=") or bool(glue and _BARE.fullmatch(gap, glue.end()))


def is_called_file_hash(text: str, hit: Hit) -> bool:
    return _ENDS_IN_ALGORITHM.search(before(text, hit.start, 24).lower()) is not None
