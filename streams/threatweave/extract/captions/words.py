"""Finds the captions of a text."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import re2

from threatweave.extract.hits import HitIndex
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import any_of, spans_of
from threatweave.lexicons import lexicon

_HEX_FOLLOWS = "[0-9a-f]{12}"

# The UA of CERT-UA is no caption, and nor is a word of a path, unlike that of `MD5/Imphash`.
_IN_A_NAME = re.compile(r"(?<=\\)|(?<=[^A-Z0-9]/)|(?<=-)..\b")
_IN_A_PATH = re.compile(r"\\[A-Za-z]|/[a-z]|\.[a-z]{3}\b")


class Caption(NamedTuple):
    kind: str
    """The name of its list in the lexicon."""
    start: int
    end: int


@cache
def _patterns() -> tuple[Any, re.Pattern[str]]:
    """RE2 to find any caption, and `re` to tell which kind it is."""
    lists = {kind: any_of(entries) for kind, entries in lexicon("captions").items()}
    # These words are too common to be worth a look anywhere else.
    glue = any_of([r"""[-\s:：=>"'“‘`*(\[|]""", *lexicon("caption_contexts")["glue"]])
    ahead = {"field_name": f"{glue}*{_HEX_FOLLOWS}"}
    anywhere = "|".join(words + ahead.get(kind, "") for kind, words in lists.items())
    named = "|".join(f"(?P<{kind}>{words})" for kind, words in lists.items())
    return re2.compile(f"(?i){anywhere}".encode()), re.compile(named, re.ASCII)


@lru_cache(maxsize=1024)
def _kind(written: str) -> tuple[str, int] | None:
    match = _patterns()[1].match(written.lower())
    return (match.lastgroup or "", match.end()) if match else None


def find_captions(source: Refanged, known: HitIndex) -> list[Caption]:
    text, captions = source.text, []
    for start, written in spans_of(_patterns()[0], source.utf8):
        if _IN_A_NAME.match(text, start) or _IN_A_PATH.match(text, start + len(written)):
            continue
        if not known.at(start) and (kind := _kind(written)):
            captions.append(Caption(kind[0], start, start + kind[1]))
    return captions
