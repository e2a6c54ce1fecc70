"""The alphabets that the rules know, and a lexicon's lists as regular expressions."""

from collections.abc import Iterable, Iterator
from typing import Any

HAN = "\u3400-\u9fff"
CYRILLIC = "\u0400-\u04ff"
CYRILLIC_CAPITALS = "\u0410-\u042f"
ALPHABET = f"A-Za-zÀ-ÖØ-öø-\u024f\u0370-\u03ff{CYRILLIC}\u1e00-\u1eff"
"""The letters of scripts that put spaces between words."""
LETTER = f"0-9{ALPHABET}"
LINE_BREAK = r"[ ]{0,2}\r?\n[ >]{0,12}"

# Not \b, which sees no edge between a Chinese word and a Latin one. A class of this few letters
# compiles quickly.
_WORD_EDGE = "(?!(?<=[A-Za-z\u0410-\u0451])[A-Za-z\u0410-\u0451])"


def any_of(entries: Iterable[str]) -> str:
    return f"(?:{'|'.join(entries)})"


def any_word(entries: Iterable[str]) -> str:
    """Like `any_of`, but never as a part of a longer word."""
    return f"(?:{_WORD_EDGE}{any_of(entries)}{_WORD_EDGE})"


def before(text: str, position: int, width: int) -> str:
    return text[position - width if position > width else 0 : position]


def spans_of(pattern: Any, encoded: bytes) -> Iterator[tuple[int, str]]:
    """For each match of an RE2 pattern in UTF-8: its start in characters, and its text."""
    # Searching bytes and counting the characters here is several times faster than RE2's way.
    byte = start = 0
    for match in pattern.finditer(encoded):
        first, last = match.span()
        first += encoded.startswith(b"_", first)
        start += len(encoded[byte:first].decode())
        byte = first
        yield start, encoded[first:last].decode()
