"""Telling a ransom note, which has one writer, from a page that quotes one."""

from threatweave.stages.attribution.wordings import word_finder

_LONGEST_NOTE = 15_000
_OPENING = 1500
_FEWEST_DEMANDS = 2


def is_ransom_note(text: str) -> bool:
    """It soon turns to the reader's files, threatens, and has no voice of a victim or reporter."""
    yours = len(text) <= _LONGEST_NOTE and word_finder("yours", "verdicts").search(
        text, 0, _OPENING
    )
    if not yours or word_finder("victims").search(text, 0, yours.start()):
        return False
    demands = {word.lower() for word in word_finder("demands").findall(text)}
    demands |= {word.lower() for word in word_finder("taken", "verdicts").findall(text)}
    return len(demands) >= _FEWEST_DEMANDS and not word_finder("reporters").search(text)
