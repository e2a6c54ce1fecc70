"""What holds for a whole document: its subject, and whether its author defangs."""

from bisect import bisect_left
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.entities import IDENTIFIER_TYPES, Finding
from threatweave.stages.verdicts.cues import Sense, cues_in
from threatweave.stages.verdicts.guard import is_onion
from threatweave.stages.verdicts.lines import MaskedLine

_THREAT_SENSES = (Sense.MALICIOUS, Sense.OWNED, Sense.THREAT)
_CHARACTERS_PER_THREAT_WORD = 1500
_LONGEST_RANSOM_NOTE = 2000
_NOTE_PHRASE_WORDS = 12


class Style(NamedTuple):
    is_report: bool
    is_about_threats: bool
    is_about_ransoms: bool
    defanged_hosts: frozenset[str]
    ransom_notes: list[int]
    """Where each sentence such as "your files are encrypted" starts."""

    @property
    def has_defanged(self) -> bool:
        return bool(self.defanged_hosts)

    @property
    def defangs(self) -> bool:
        """Its author defangs what is malicious, so a live address probably is not."""
        return len(self.defanged_hosts) >= 2

    def is_extortion(self, finding: Finding) -> bool:
        """A hidden service in a text on ransoms, or a contact in a ransom note."""
        if not self.is_about_ransoms or finding.type not in IDENTIFIER_TYPES:
            return self.is_about_ransoms and is_onion(finding.type, finding.value)
        place = bisect_left(self.ransom_notes, finding.start)
        return place > 0 and finding.start - self.ransom_notes[place - 1] < _LONGEST_RANSOM_NOTE


def style_of(doc: Doc, lines: list[MaskedLine], *, has_onion: bool) -> Style:
    is_report = doc.reference.kind == "report"
    threat_words, notes, has_ransom_word = set(), [], False
    for line in lines:
        yours = None
        for sense, start, end in cues_in(line.words):
            has_ransom_word |= sense is Sense.RANSOM
            if sense in _THREAT_SENSES:
                threat_words.add(line.words[start:end])
            elif sense is Sense.YOURS:
                yours = end
        if yours is not None and any(
            sense is Sense.TAKEN and abs(start - yours) <= _NOTE_PHRASE_WORDS
            for sense, start, _ in cues_in(line.words)
        ):
            notes.append(line.passage.start)
    hosts = frozenset(f.value for f in doc.findings if f.defanged and f.type in ("domain", "ipv4"))
    # One word tells the subject of a post; a long article may use a few in passing.
    enough = min(1 + len(doc.text) // _CHARACTERS_PER_THREAT_WORD, 3)
    return Style(
        is_report=is_report,
        is_about_threats=len(hosts) >= 2 or len(threat_words) >= enough,
        is_about_ransoms=is_report and (has_ransom_word or (has_onion and bool(notes))),
        defanged_hosts=hosts,
        ransom_notes=notes,
    )
