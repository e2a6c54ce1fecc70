"""Codes for countries, regions and sectors, however a text words them."""

import re

from threatweave.domain.entities import Ref
from threatweave.knowledge.spelling import HAN, name_key, words_pattern
from threatweave.lexicons import lexicon, per_lists

_SOURCES = {"countries": "iso-3166", "regions": "stix-region"}


@per_lists
def _places() -> dict[str, Ref]:
    return {
        name_key(spelling): Ref(source, code, spellings[0])
        for subject, source in _SOURCES.items()
        for code, spellings in lexicon(subject).items()
        for spelling in spellings
    }


def place_refs(name: str) -> list[Ref]:
    ref = _places().get(
        name_key(words_pattern("around_places", "%s", re.NOFLAG).sub("", name.lower()))
    )
    return [ref] if ref else []


def is_country(name: str) -> bool:
    return any(ref.source == _SOURCES["countries"] for ref in place_refs(name))


@per_lists
def _sectors() -> tuple[re.Pattern[str], dict[str, str]]:
    codes = {stem: code for code, stems in lexicon("sectors").items() for stem in stems}
    stems = sorted(codes, key=len, reverse=True)
    pattern = "|".join(stem if HAN.match(stem) else f"(?<![a-z]){stem}" for stem in stems)
    return re.compile(pattern), codes


def sector_refs(name: str) -> list[Ref]:
    """One for each sector that the words name: "oil and banking" has two."""
    pattern, codes = _sectors()
    found = dict.fromkeys(codes[stem] for stem in pattern.findall(name.lower().replace("-", " ")))
    return [Ref("stix-sector", code, code.replace("-", " ").capitalize()) for code in found]
