"""Telling a ransom note, which has one writer, from a page that quotes one or warns of one."""

import re

from threatweave.stages.attribution.wordings import word_finder

_LONGEST_NOTE = 15_000
_OPENING = 1500
_VERB_REACH, _READER_REACH = 30, 250
_CLAUSE_END = re.compile(r"[,.;:!?\n\uff0c\u3002\uff01\uff1f]")


def is_ransom_note(text: str) -> bool:
    """It soon tells the reader of a harm done, makes a demand, and has no onlooker's voice."""
    if len(text) > _LONGEST_NOTE or (harm := _harm_to_the_reader(text)) is None:
        return False
    if word_finder("onlookers").search(text, 0, harm) or word_finder("reporters").search(text):
        return False
    return word_finder("demands").search(text) is not None


def last_clause(text: str) -> str:
    return _CLAUSE_END.split(text)[-1]


def _harm_to_the_reader(text: str) -> int | None:
    """Where "your files are encrypted" stands. "If your files are encrypted" is advice."""
    for harm in word_finder("harms").finditer(text, 0, _OPENING):
        start = harm.start()
        clause = last_clause(text[max(0, start - _READER_REACH) : start])
        around = text[max(0, start - _READER_REACH) : harm.end() + _READER_REACH]
        if (
            word_finder("done").search(clause[-_VERB_REACH:] + harm[0])
            and not word_finder("supposed").search(clause)
            and word_finder("readers").search(around)
        ):
            return start
    return None
