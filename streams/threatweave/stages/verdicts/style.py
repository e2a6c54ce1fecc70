"""What holds for a whole document: its subject, and whether its author defangs."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick

from threatweave.domain.doc import Doc
from threatweave.domain.entities import IDENTIFIER_TYPES, Finding
from threatweave.knowledge.spelling import fold
from threatweave.lexicons import lexicon, per_lists
from threatweave.stages.verdicts.cues import Sense, cues_in
from threatweave.stages.verdicts.guard import is_onion
from threatweave.stages.verdicts.phrases import words_of

_THREAT_LISTS = ("malicious", "owned", "threat")
_COUNTED = {
    "verdicts": (*_THREAT_LISTS, "ransom", "yours"),
    "roles": ("c2", "distribution", "phishing", "exfiltration", "attack_source", "mining"),
    "hints": ("impostor", "credentials", "lesson"),
}
_CHARACTERS_PER_THREAT_WORD = 1500
_LONGEST_RANSOM_NOTE = 2000
_NOTE_PHRASE_WORDS = 12


class Vocabulary(NamedTuple):
    """By the name of a list: how often its words stand in a text, and how many different ones."""

    uses: Counter[str]
    variety: Counter[str]

    @property
    def threat_words(self) -> int:
        return sum(self.variety[name] for name in _THREAT_LISTS)


def _vocabulary_of(text: str) -> Vocabulary:
    """Searches the bytes, which is far quicker than to cut the whole text into words."""
    automaton, names = _counter()
    # ASCII entries are found in the first half, between spaces, and the others in the second.
    haystack = b" " + fold(text) + b" " + (b"" if text.isascii() else _unspaced(text))
    found = automaton.find_matches_as_indexes(haystack, overlapping=True)
    vocabulary = Vocabulary(Counter(), Counter())
    for entry, count in Counter(map(itemgetter(0), found)).items():
        vocabulary.uses[names[entry]] += count
        vocabulary.variety[names[entry]] += 1
    return vocabulary


def _unspaced(text: str) -> bytes:
    return text.replace(" ", "").upper().encode(errors="replace")


@per_lists
def _counter() -> tuple[BytesAhoCorasick, list[str]]:
    def pattern(entry: str) -> bytes:
        if not entry.isascii():
            return _unspaced(entry.rstrip("*"))
        return b" " + (fold(entry[:-1]) if entry.endswith("*") else fold(entry) + b" ")

    entries = [
        (pattern(entry), name)
        for subject, names in _COUNTED.items()
        for name in names
        for entry in lexicon(subject)[name]
    ]
    # A heading that opens an indicator section has the longest unbroken part of some entry.
    headings = (re.split(r"[*?]", entry) for entry in lexicon("sections")["indicators"])
    entries += ((pattern(max(parts, key=len).strip()), "heading") for parts in headings)
    return BytesAhoCorasick([each for each, _ in entries]), [name for _, name in entries]


class Style:
    def __init__(self, doc: Doc, text: str) -> None:
        """`text` is the masked one."""
        self.vocabulary = vocabulary = _vocabulary_of(text)
        self.may_list_indicators = bool(vocabulary.uses["heading"])
        self.is_report = doc.reference.kind == "report"
        self.defanged_hosts = {
            each.value for each in doc.findings if each.defanged and each.type in ("domain", "ipv4")
        }
        self.defangs = len(self.defanged_hosts) >= 2
        """Its author defangs what is malicious, so a live address probably is not."""
        # One word tells the subject of a post; a long article may use a few in passing.
        enough = min(1 + len(doc.text) // _CHARACTERS_PER_THREAT_WORD, 3)
        self.is_about_threats = self.defangs or vocabulary.threat_words >= enough
        self._text = text
        self._has_onion = self.is_report and any(each.type == "onion" for each in doc.findings)

    def is_extortion(self, finding: Finding) -> bool:
        """A hidden service in a text on ransoms, or a contact in a ransom note."""
        has_ransoms = bool(self.is_report and self.vocabulary.uses["ransom"])
        if is_onion(finding.type, finding.value):
            return has_ransoms or (self.is_report and bool(self._notes))
        if finding.type not in IDENTIFIER_TYPES or not (has_ransoms or self._has_onion):
            return False
        place = bisect_left(self._notes, finding.start)
        return place > 0 and finding.start - self._notes[place - 1] < _LONGEST_RANSOM_NOTE

    @cached_property
    def _notes(self) -> list[int]:
        return list(_ransom_notes(self._text)) if self.vocabulary.uses["yours"] else []


def _ransom_notes(text: str) -> Iterator[int]:
    """Where each line such as "your files are encrypted" starts."""
    for line in re.finditer(".+", text):
        cues = cues_in(words_of(line[0]))
        yours = [cue.end for cue in cues if cue.meaning is Sense.YOURS][-1:]
        taken = (cue.start for cue in cues if cue.meaning is Sense.TAKEN)
        if yours and any(abs(start - yours[0]) <= _NOTE_PHRASE_WORDS for start in taken):
            yield line.start()
