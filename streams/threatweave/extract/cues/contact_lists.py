"""Reads the national phone numbers that follow people's names under a heading of contacts."""

import re

from threatweave.extract.cues.values import Claims
from threatweave.extract.cues.words import PlatformWord
from threatweave.extract.wording import CYRILLIC, HAN, any_of
from threatweave.lexicons import lexicon

_WORDS = lexicon("handles")
_NUMBER = re.compile(
    rf"(?<=[{HAN}{CYRILLIC}0-9)）])[ \t\xa0\u3000:：,，、/|*(（]{{0,6}}+(?<![0-9])(?=[0-9]{{3}})"
)
_OTHER_NUMBER = re.compile(rf"{any_of(_WORDS['other_number'])}\Z")
_REACH = 60


def read_contact_list(claims: Claims, heading: PlatformWord) -> None:
    """The list goes on while its numbers follow closely."""
    text, position = claims.text, max(heading.end, claims.listed_to)
    reach = heading.end + _REACH
    while gap := _NUMBER.search(text, position, reach):
        hit = claims.read("phone", gap.end(), plain=False)
        position = hit.end if hit else gap.end() + 1
        if hit and not _OTHER_NUMBER.search(text, max(0, gap.start() - 8), gap.start()):
            claims.add(hit)
            claims.listed_to, reach = hit.end, hit.end + _REACH
