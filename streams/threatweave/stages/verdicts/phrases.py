"""A text as a row of words, and the lexicon's phrases among them.

Each Chinese character is a word, so spaces between the characters change nothing.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from ahocorasick_rs import AhoCorasick, MatchKind

Words = tuple[str, ...]
Meaning = TypeVar("Meaning")

VALUE_MARK, FILE_MARK = "\ue100", "\ue101"
"""Stand for a value, so that a word in a URL or a file's name is never a cue."""
PADDING = "\0"
"""Fills the rest of a value's place, and that of markup, so that offsets hold."""

_UNSPACED = "\u3040-\u9fff"
_PADDED_RUN = re.compile(f"{PADDING}{PADDING}+")
_SPACED_RUN = re.compile(f"[^{_UNSPACED}]+")
# Dashes and arrows come in any length, so they stand outside the group and are found as "".
_WORD = re.compile(
    rf"([{_UNSPACED}{VALUE_MARK}{FILE_MARK}]"
    rf"|[^\W_{_UNSPACED}]++(?:&[^\W_{_UNSPACED}]*+|'(?:[st]\b|(?<=s.)))?"
    r"|[,:;()，：；（）。、|\t&]|[.!?](?!\S))"
    r"|[—–→←]|<-+|(?<!-)-++>|=>|(?<!\S)(?:-+|//|#)(?!\S)"
)
# All punctuation comes down to a pause, a full stop, a colon, brackets, and an "and".
_PUNCTUATION = {
    **dict.fromkeys("；。.!?|\t", ";"),
    "": "-",
    "，": ",",
    "：": ":",
    "（": "(",
    "）": ")",
    "、": "&",
}


def words_of(text: str) -> Words:
    found = _WORD.findall(_PADDED_RUN.sub(PADDING, text).lower().replace("’", "'"))
    return tuple(map(_PUNCTUATION.get, found, found))


def reading_length(words: Sequence[str]) -> float:
    """In words of a spaced script: a Chinese word has about two characters."""
    text = "".join(words)
    return len(words) - (0 if text.isascii() else len(_SPACED_RUN.sub("", text)) / 2)


def fenced(words: Iterable[str]) -> str:
    """A string in which a search for some words can only match whole words."""
    inside = "><".join(words)
    return f"<{inside}>" if inside else ""


class PhraseHit(NamedTuple, Generic[Meaning]):
    meaning: Meaning
    start: int
    end: int
    """Both count words."""


class PhraseFinder(Generic[Meaning]):
    """A star ends a stem. Where phrases overlap, the first and longest wins."""

    def __init__(self, lists: Mapping[Meaning, Iterable[str]]) -> None:
        entries = {
            fenced(words)[: -1 if entry.endswith("*") else None]: (meaning, len(words))
            for meaning, listed in lists.items()
            for entry in listed
            if (words := words_of(entry))
        }
        self._entries = list(entries.values())
        self._automaton = AhoCorasick(entries, matchkind=MatchKind.LeftmostLongest)

    def find(self, words: Words) -> list[PhraseHit[Meaning]]:
        if not words:
            return []
        text, hits = fenced(words), []
        place = position = 0
        for number, start, _ in self._automaton.find_matches_as_indexes(text):
            place, position = place + text.count("<", position, start), start
            meaning, length = self._entries[number]
            hits.append(PhraseHit(meaning, place, place + length))
        return hits
