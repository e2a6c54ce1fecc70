"""Patterns made from the lists of `lexicons/en/attribution.toml`, which explains them."""

import re
from functools import cache

from threatweave.lexicons import lexicon

# Not \b: Chinese runs into other words with no space between them.
_LETTER = "[a-z\u0430-\u044f]"


def alternatives(name: str, subject: str = "attribution") -> str:
    """Each entry as a whole word. A final * stands for any ending."""
    entries = []
    for entry in lexicon(subject)[name]:
        stem = entry.removesuffix("*")
        start = f"(?<!{_LETTER})" if re.match(_LETTER, stem) else ""
        end = f"(?!{_LETTER})" if re.match(_LETTER, entry[-1]) else ""
        entries.append(start + re.escape(stem) + end)
    return "|".join(entries)


@cache
def word_finder(name: str, subject: str = "attribution") -> re.Pattern[str]:
    return re.compile(alternatives(name, subject), re.IGNORECASE)
