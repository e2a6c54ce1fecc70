"""Patterns made from the lists of `lexicons/en/attribution.toml`, which explains them."""

import re
from functools import cache
from itertools import groupby

from threatweave.lexicons import lexicon

# Not \b: Chinese runs into other words with no space between them.
_LETTER = "[a-z\u0430-\u044f]"


def alternatives(name: str) -> str:
    """Each entry as a whole word. A final * stands for any ending."""
    runs = []
    # Neighbours share the test for a word's start, which `re` would repeat for each of them.
    for is_spaced, entries in groupby(lexicon("attribution")[name], _starts_with_letter):
        start = f"(?<!{_LETTER})" if is_spaced else ""
        runs.append(f"{start}(?:{'|'.join(map(_with_its_end, entries))})")
    return "|".join(runs)


def _starts_with_letter(text: str) -> bool:
    return re.match(_LETTER, text) is not None


def _with_its_end(entry: str) -> str:
    end = f"(?!{_LETTER})" if _starts_with_letter(entry[-1]) else ""
    return re.escape(entry.removesuffix("*")) + end


@cache
def word_finder(name: str) -> re.Pattern[str]:
    return re.compile(alternatives(name), re.IGNORECASE)
