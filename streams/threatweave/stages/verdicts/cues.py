"""The words that bear on a verdict, with negations already applied."""

from enum import IntEnum, auto

from threatweave.lexicons import lexicon, per_lists
from threatweave.stages.verdicts.phrases import (
    FILE_MARK,
    VALUE_MARK,
    PhraseFinder,
    PhraseHit,
    Words,
)


class Sense(IntEnum):
    """The lists of `lexicons/en/verdicts.toml`, which explains them, and the marks of `_MARKS`."""

    MALICIOUS = auto()
    OWNED = auto()
    SPOILED = auto()
    BENIGN = auto()
    CLEARED = auto()
    DO_NOT_BLOCK = auto()
    SERVICE = auto()
    PROBE = auto()
    IMITATED = auto()
    PRETENCE = auto()
    THREAT = auto()
    TARGET = auto()
    REFERENCE = auto()
    VERSION = auto()
    OTHER_DIGITS = auto()
    INVENTORY = auto()
    DIGEST = auto()
    RANSOM = auto()
    YOURS = auto()
    TAKEN = auto()
    NEUTRAL = auto()

    NEGATION = auto()
    PROHIBITION = auto()
    BLOCK = auto()
    FILLER = auto()
    CONJUNCTION = auto()
    COPULA = auto()
    RELATIVE = auto()
    LINK = auto()
    ACTION = auto()
    TRAFFIC = auto()
    CONDITION = auto()
    POINTER = auto()
    NOUN_FOLLOWS = auto()
    BACK_REFERENCE = auto()
    OTHER_THING = auto()
    NOTES_HEADING = auto()
    AFFIRMATIVE = auto()

    VALUE = auto()
    FILE = auto()
    COMMA = auto()
    STOP = auto()
    COLON = auto()
    ASIDE = auto()
    """A bracket or a dash, which sets a remark apart."""


Cues = tuple[PhraseHit[Sense], ...]

ACCUSING = frozenset((Sense.MALICIOUS, Sense.OWNED, Sense.SPOILED))

_MARKS = {
    Sense.VALUE: [VALUE_MARK],
    Sense.FILE: [FILE_MARK],
    Sense.COMMA: [","],
    Sense.STOP: [";"],
    Sense.COLON: [":"],
    Sense.ASIDE: ["(", ")", "-"],
}
_DENIED = {
    Sense.MALICIOUS: Sense.CLEARED,
    Sense.OWNED: Sense.CLEARED,
    Sense.THREAT: Sense.CLEARED,
    Sense.SPOILED: Sense.NEUTRAL,
    Sense.BENIGN: Sense.MALICIOUS,
    Sense.CLEARED: Sense.MALICIOUS,
}
_FORBIDDEN = _DENIED | {Sense.BLOCK: Sense.DO_NOT_BLOCK}
_PASSED_OVER = (Sense.FILLER, Sense.BACK_REFERENCE, Sense.COPULA, Sense.CONJUNCTION)
_SMALL_WORDS = (*_PASSED_OVER, Sense.LINK, Sense.ACTION, Sense.INVENTORY, Sense.DIGEST)


@per_lists
def cues_in(words: Words) -> Cues:
    """A negation and the word that it governs are one cue: "not a C2" clears."""
    cues: list[PhraseHit[Sense]] = []
    for hit in _finder().find(words):
        place = _governing_negation(cues, hit) if hit.meaning in _FORBIDDEN else None
        if place is None:
            cues.append(hit)
        else:
            cues[place:] = [PhraseHit(_FORBIDDEN[hit.meaning], cues[place].start, hit.end)]
    return tuple(cues)


def forbids_blocking(words: Words) -> bool:
    """Advice such as "do not block these without vetting them" is only a caution."""
    senses = senses_in(words)
    return Sense.DO_NOT_BLOCK in senses and Sense.CONDITION not in senses


@per_lists
def senses_in(words: Words) -> frozenset[Sense]:
    return frozenset([cue.meaning for cue in cues_in(words)])


def _governing_negation(earlier: list[PhraseHit[Sense]], hit: PhraseHit[Sense]) -> int | None:
    """Only small words may stand between: "not flagged as malicious" clears nothing."""
    start, between = hit.start, set[Sense]()
    for place in range(len(earlier) - 1, max(len(earlier) - 7, -1), -1):
        sense, first, last = earlier[place]
        if last != start:
            return None
        if sense is Sense.PROHIBITION and hit.meaning is Sense.BLOCK:
            return place
        if sense in (Sense.PROHIBITION, Sense.NEGATION):
            is_plain = hit.meaning in _DENIED and between.issubset(_PASSED_OVER)
            return place if is_plain else None
        if sense not in _SMALL_WORDS:
            return None
        start = first
        between.add(sense)
    return None


@per_lists
def _finder() -> PhraseFinder[Sense]:
    lists = {Sense[name.upper()]: entries for name, entries in lexicon("verdicts").items()}
    return PhraseFinder(lists | _MARKS | {Sense.CONJUNCTION: [*lists[Sense.CONJUNCTION], "&"]})
