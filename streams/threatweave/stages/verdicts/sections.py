"""The headings that open a report's list of indicators, its references and its other parts."""

import re
from typing import Literal

from threatweave.lexicons import lexicon, per_lists
from threatweave.stages.verdicts.phrases import FILE_MARK, VALUE_MARK, Words, fenced, words_of

SectionKind = Literal["indicators", "references", "other", "footer"]

_KINDS: tuple[SectionKind, ...] = ("indicators", "references", "other", "footer")
_WILDCARDS = {"*": "(?:<[^>]*>)*", "?": "(?:<[^>]*>)?"}
_NUMBER = r"<\d+>|<0x\w+>"


@per_lists
def section_opened_by(words: Words) -> SectionKind | None:
    """`words` are those of one short line."""
    patterns = _patterns()
    heading = fenced(word for word in words if word[0].isalnum())
    ornaments = patterns["ornament"].match(heading)
    heading = heading[ornaments.end() if ornaments else 0 :]
    if not heading or patterns["not_a_heading"].fullmatch(heading):
        return None
    if VALUE_MARK in words or FILE_MARK in words:
        # "Contact: X" is as often a field of a ransomware's profile.
        is_sentence = heading.count("<") > 2
        return "footer" if is_sentence and patterns["footer"].fullmatch(heading) else None
    return next((kind for kind in _KINDS if patterns[kind].fullmatch(heading)), None)


def is_ornament(words: Words) -> bool:
    """As "Appendix B" is, which starts a heading and is no field's name."""
    return len(words) > 1 and bool(_patterns()["ornament"].fullmatch(fenced(words)))


def _pattern(entry: str) -> str:
    return "".join(_WILDCARDS.get(part) or fenced(words_of(part)) for part in entry.split())


@per_lists
def _patterns() -> dict[str, re.Pattern[str]]:
    lists = {name: "|".join(map(_pattern, each)) for name, each in lexicon("sections").items()}
    lists["ornament"] = f"(?:{lists['ornament']}|{_NUMBER})+"
    return {name: re.compile(pattern) for name, pattern in lists.items()}
