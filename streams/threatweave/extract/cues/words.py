"""Finds the words that name a platform, slang included."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import re2
from msgspec import Struct

from threatweave.extract.refang import Refanged
from threatweave.extract.wording import CYRILLIC, any_of, spans_of
from threatweave.lexicons import lexicon

_LETTER = re.compile(f"[A-Za-z{CYRILLIC}]")
# Inside Base64 or a path, short cues turn up by chance.
_ENCODED = re.compile(r"[A-Za-z0-9][+/][A-Za-z]{1,3}[+/0-9]|.[A-Za-z0-9]\+[vV]|./[a-z]+/")
_ENDING = "[a-z\u0430-\u0451]{0,4}"


class PlatformWord(Struct, frozen=True, gc=False):
    type: str
    start: int
    end: int
    is_slang: bool = False
    is_implied: bool = False


def _pattern(word: str) -> str:
    body = re.escape(word.rstrip("*")) + (_ENDING if word.endswith("*") else "")
    return rf"(?:\b|_){body}" if word[0].isascii() and word[0].isalpha() else body


@cache
def _lexicon() -> tuple[Any, dict[str, list[tuple[str, bool, bool]]]]:
    meanings: dict[str, list[tuple[str, bool, bool]]] = {}
    for name, words in lexicon("platforms").items():
        kind, _, sense = name.partition("-")
        for word in words:
            meanings.setdefault(word, []).append((kind, bool(sense), sense == "implied"))
    # A cue of one Chinese character counts only before a value, or common words would match.
    patterns = [
        _pattern(word)
        + (
            f"(?:[ :：]|{any_of(lexicon('handles')['number_sign'])})*[0-9A-Za-z@]"
            if len(word) == 1 and word.isalpha() and not word.isascii()
            else ""
        )
        + (r"(?:\b|[0-9]{5})" if word[-1].isascii() and word[-1].isalpha() else "")
        for word in sorted(meanings, key=len, reverse=True)
    ]
    return re2.compile(f"(?i){'|'.join(patterns)}".encode()), meanings


@lru_cache(maxsize=1024)
def _entry(written: str) -> tuple[str, int] | None:
    """The word of the lexicon that a match starts with, and how much of the match it covers."""
    meanings = _lexicon()[1]
    for length in range(len(written), 0, -1):
        if written[:length] in meanings:
            return written[:length], length
        if f"{written[:length]}*" in meanings:
            return f"{written[:length]}*", len(written)
    return None


def find_cues(source: Refanged) -> Iterator[PlatformWord]:
    pattern, meanings = _lexicon()
    text = source.text
    for start, written in spans_of(pattern, source.utf8):
        if not (entry := _entry(written.lower())):
            continue
        word, end = entry[0], start + entry[1]
        # RE2 knows the edges of ASCII words only.
        if (
            not word[0].isascii()
            and _LETTER.match(word)
            and (
                _LETTER.match(text[start - 1 : start])
                or (word[-1] != "." and _LETTER.match(text, end))
            )
        ):
            continue
        if _ENCODED.match(text, max(0, start - 2)):
            continue
        for kind, is_slang, is_implied in meanings[word]:
            yield PlatformWord(kind, start, end, is_slang, is_implied)
