"""Finds known names in a text, and gives a name's knowledge-base ids."""

import re
from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation, MatchKind

from threatweave.domain.entities import THREAT_NAME_TYPES, Ref
from threatweave.knowledge.catalogue import techniques
from threatweave.knowledge.index import Pattern, load_index
from threatweave.knowledge.linking import family
from threatweave.knowledge.places import place_refs, sector_refs
from threatweave.knowledge.spelling import HAN, fold, name_key, shorter_keys, words_pattern
from threatweave.lexicons import lexicon
from threatweave.text.spacing import evenly_spaced

_LONGEST_NAME = 120
# Vendors number new actors faster than the galaxies list them. This runs on folded text.
_NUMBERED_ACTOR = re.compile(
    rb" (?:apt ?\d\d?|apt [cq] \d\d?|unc\d{3,4}|uac \d{4}|storm \d{4}|ta\d{3})(?= )"
)
_ACTOR = Pattern("threat_actor")
_JOINER = re.compile(r"[^\W_]++(?:(?:[-‐‑–_.@/'’&]|[^\S\t\n]{0,2}\n?)[^\W_]++)*")
_IN_ADDRESS = re.compile(r"(?:://|www\.|\\)[!-~]*\Z")
_ADDRESS_FOLLOWS = re.compile(r"[\w-]*(?:@\w|\[\.\]|\.(?:com|net|org|io|ru|cn|onion)\b)")
_CLOSERS = r"[\"”’」》]?(?:\s?[(（][^()（）]{1,30}[)）])?\s?"
_CUE_CHARACTERS = 11
_SYSTEMS = {
    name: re.compile("|".join(cues), re.A | re.I) for name, cues in lexicon("systems").items()
}


class NameHit(NamedTuple):
    start: int
    end: int
    type: str
    ambiguous: bool
    """The name is also an ordinary word, a person's name, or an everyday product or command."""


class KnownNames:
    def __init__(self) -> None:
        self._index = load_index()
        self._latin_patterns = list(self._index.latin.values())
        self._han_patterns = list(self._index.han.values())
        # This kind builds several times faster than the default, and searches nearly as fast.
        self._latin = BytesAhoCorasick(
            self._index.latin, implementation=Implementation.ContiguousNFA
        )
        self._han = AhoCorasick(self._index.han, matchkind=MatchKind.LeftmostLongest)

    def find(self, text: str) -> list[NameHit]:
        """In order and without overlaps: of two names at one place, the longer."""
        text = evenly_spaced(text)
        matches = [*self._latin_matches(text), *self._han_matches(text)]
        hits: list[NameHit] = []
        for start, end, pattern in sorted(matches, key=lambda match: (match[0], -match[1])):
            if not hits or start >= hits[-1].end:
                hits.append(_hit(text, start, end, pattern))
        return hits

    def refs(self, type: str, name: str, systems: Callable[[], Set[str]] = frozenset) -> list[Ref]:
        """ATT&CK's entries, then the MISP galaxies'. Case, spacing and "group" do not matter.

        `systems` gives those that the document is about. It is called only for an alias of some
        software, since aliases get reused: a QBOT on routers is not the Windows trojan QakBot.
        """
        if len(name) > _LONGEST_NAME:
            return []
        if type in _CODES:
            return _CODES[type](name)
        keys = (name_key(name), *shorter_keys(name)) if type in THREAT_NAME_TYPES else ()
        for key in keys:
            if places := self._index.links.get(f"{family(type)}:{key}"):
                refs = {self._index.refs[place] for place in places}
                ranked = sorted(refs, key=lambda ref: (ref.source != "mitre-attack", ref))
                own = self._index.systems.get(ranked[0].id)
                is_alias = key not in (name_key(ranked[0].name), *shorter_keys(ranked[0].name))
                is_another = own and is_alias and (seen := systems()) and seen.isdisjoint(own)
                return [] if is_another else ranked
        return []

    def _latin_matches(self, text: str) -> Iterator[tuple[int, int, Pattern]]:
        # Folding turns Chinese characters to spaces too, so the spaces around each pattern are
        # word boundaries in both scripts. Neighbours share a space, hence `overlapping`.
        folded = b" " + fold(text) + b" "
        found = [
            (start, end - 2, self._latin_patterns[number])
            for number, start, end in self._latin.find_matches_as_indexes(folded, overlapping=True)
        ]
        for match in _NUMBERED_ACTOR.finditer(folded):
            if not text[match.start() : match.end() - 1].islower():
                found.append((match.start(), match.end() - 1, _ACTOR))
        for start, end, pattern in found:
            if _is_name(text, start, end, pattern):
                yield start, end + (text[start : end + 1].lower() == "lapsus$"), pattern

    def _han_matches(self, text: str) -> Iterator[tuple[int, int, Pattern]]:
        if text.isascii():
            return
        for number, start, end in self._han.find_matches_as_indexes(text):
            if (pattern := self._han_patterns[number]).type:
                yield start, end, pattern


def type_cues(text: str, start: int, end: int) -> tuple[bool, bool, bool]:
    """Whether the words at a name call it an actor, malware and a campaign."""
    around = text[max(0, start - _CUE_CHARACTERS) : end + _CUE_CHARACTERS]
    return (
        _follows("actor_words", text, end),
        _follows("malware_words", text, end),
        bool(words_pattern("campaign_words", "%s", re.A | re.I).search(around)),
    )


def _follows(words: str, text: str, end: int) -> bool:
    return bool(words_pattern(words, _CLOSERS + "(?:%s)", re.A).match(text, end))


def systems_in(text: str) -> set[str]:
    return {name for name, cues in _SYSTEMS.items() if cues.search(text)}


def _technique_refs(attack_id: str) -> list[Ref]:
    known = techniques().get(attack_id)
    return [Ref("mitre-attack", known.id, known.name)] if known else []


_CODES = {"location": place_refs, "sector": sector_refs, "attack_technique": _technique_refs}


def _is_name(text: str, start: int, end: int, pattern: Pattern) -> bool:
    written = text[start:end]
    if pattern.ordinary and written[0].islower():
        return False
    if written[:4].lower() == "apt " and _is_apartment(text, start):
        return False
    if not written.isalnum() and not _JOINER.fullmatch(written):
        return False
    if HAN.search(written) or any(
        map(_continues_word, text[start - 1 : start] + text[end : end + 1])
    ):
        return False
    in_address = _IN_ADDRESS.search(text, max(start - 200, 0), start)
    return not (in_address or _ADDRESS_FOLLOWS.match(text, end, end + 80))


def _is_apartment(text: str, start: int) -> bool:
    return not text.startswith("APT", start) or bool(
        words_pattern("streets", r"\b(?:%s)[\s.,]+\Z", re.I).search(text, max(start - 12, 0), start)
    )


def _continues_word(character: str) -> bool:
    """An accented or Cyrillic letter, which folding mistook for a boundary."""
    return character.isalpha() and character < "\u0530"


def _hit(text: str, start: int, end: int, pattern: Pattern) -> NameHit:
    for entity_type, words in (("threat_actor", "actor_words"), ("malware", "malware_words")):
        if entity_type in (pattern.type, pattern.other_type) and _follows(words, text, end):
            return NameHit(start, end, entity_type, pattern.ambiguous and not pattern.established)
    return NameHit(start, end, pattern.type, pattern.ambiguous)
