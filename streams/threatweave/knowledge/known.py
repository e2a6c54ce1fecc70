"""Finds known names in a text, and gives a name's knowledge-base ids."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation, MatchKind

from threatweave.domain.entities import Ref
from threatweave.knowledge.index import Pattern, load_index
from threatweave.knowledge.linking import family
from threatweave.knowledge.spelling import HAN, fold, name_key, shorter_keys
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
_STREET = re.compile(r"\b(?:st|street|ave|avenue|rd|road|blvd|dr|drive|lane)[\s.,]+\Z", re.I)
_CLOSERS = r"[\"”’」》]?(?:\s?[(（][^()（）]{1,30}[)）])?\s?"
_ACTOR_FOLLOWS = re.compile(
    _CLOSERS + r"(?:(?:APT|(?:threat|hacking|[Rr]ansomware) (?:actor|group|gang))\b"
    r"|(?:APT|黑客|攻击|黑产)?\s?(?:组织|組織|团伙))",
    re.A,
)
_MALWARE_FOLLOWS = re.compile(
    _CLOSERS + r"(?:(?:[Rr]ansomware|[Mm]alware|backdoor|botnet|trojan|RAT|spyware)\b"
    r"|勒索|木马|后门|远控|病毒|僵尸网络)",
    re.A,
)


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

    def refs(self, type: str, name: str) -> list[Ref]:
        """ATT&CK's entries, then the MISP galaxies'. Case, spacing and "group" do not matter."""
        if len(name) > _LONGEST_NAME:
            return []
        for key in (name_key(name), *shorter_keys(name)):
            if places := self._index.links.get(f"{family(type)}:{key}"):
                refs = {self._index.refs[place] for place in places}
                return sorted(refs, key=lambda ref: (ref.source != "mitre-attack", ref))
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
        _STREET.search(text, max(start - 12, 0), start)
    )


def _continues_word(character: str) -> bool:
    """An accented or Cyrillic letter, which folding mistook for a boundary."""
    return character.isalpha() and character < "\u0530"


def _hit(text: str, start: int, end: int, pattern: Pattern) -> NameHit:
    for entity_type, follows in (("threat_actor", _ACTOR_FOLLOWS), ("malware", _MALWARE_FOLLOWS)):
        if entity_type in (pattern.type, pattern.other_type) and follows.match(text, end):
            return NameHit(start, end, entity_type, pattern.ambiguous and not pattern.established)
    return NameHit(start, end, pattern.type, pattern.ambiguous)
