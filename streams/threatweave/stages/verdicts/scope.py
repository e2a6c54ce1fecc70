"""Which value a cue is about.

"Legitimate" describes one noun. It reaches a value only within that noun's phrase, or as the head
of a note on the value. So "malicious DLL that the legitimate program loads" accuses, and
"legitimate program that loads the malicious DLL" clears.
"""

from collections.abc import Iterator
from enum import IntEnum, auto
from itertools import pairwise

from threatweave.lexicons import per_lists
from threatweave.stages.verdicts.cues import (
    ACCUSING,
    Cues,
    Sense,
    cues_in,
)
from threatweave.stages.verdicts.phrases import Words, reading_length


class Stance(IntEnum):
    """What some words say of a value."""

    CLEARED = auto()
    """In so many words: "not malicious", "do not block"."""
    BENIGN = auto()
    SERVICE = auto()
    IMITATED = auto()
    ACCUSED = auto()
    OWNED = auto()
    """Accused of being the attacker's very own."""
    TRACED = auto()
    """There is traffic to it or from it."""
    TARGET = auto()
    CITED = auto()
    VERSION = auto()
    OTHER_DIGITS = auto()


ACCUSED = frozenset((Stance.ACCUSED, Stance.OWNED))

_STANCES = {
    Sense.DO_NOT_BLOCK: Stance.CLEARED,
    Sense.CLEARED: Stance.CLEARED,
    Sense.BENIGN: Stance.BENIGN,
    Sense.SERVICE: Stance.SERVICE,
    Sense.PROBE: Stance.SERVICE,
    Sense.IMITATED: Stance.IMITATED,
    Sense.MALICIOUS: Stance.ACCUSED,
    Sense.SPOILED: Stance.ACCUSED,
    Sense.OWNED: Stance.OWNED,
    Sense.TARGET: Stance.TARGET,
    Sense.REFERENCE: Stance.CITED,
    Sense.VERSION: Stance.VERSION,
    Sense.OTHER_DIGITS: Stance.OTHER_DIGITS,
}
_SOUND = frozenset((Sense.CLEARED, Sense.BENIGN, Sense.SERVICE, Sense.IMITATED))
VERBS = frozenset((Sense.ACTION, Sense.TRAFFIC))
NEW_NOUN = VERBS | {Sense.LINK, Sense.RELATIVE, Sense.PRETENCE, Sense.CONDITION, Sense.VALUE}
_OPENS_A_REMARK = (Sense.RELATIVE, Sense.FILLER)
_PAUSES = frozenset((Sense.COMMA, Sense.STOP, Sense.COLON, Sense.ASIDE))
# How many words may stand between a cue and the value after it.
_REACH = {
    Sense.PRETENCE: 3,
    Sense.TARGET: 3,
    Sense.VERSION: 2,
    Sense.OTHER_DIGITS: 3,
    Sense.REFERENCE: 6,
    Sense.PROBE: 10,
    **dict.fromkeys(_SOUND, 8),
}
LONGEST_REACH = 20


def stance_before(words: Words, reach: int = LONGEST_REACH) -> Stance | None:
    """What the start of a sentence says of the value that comes next. The nearest cue speaks."""
    cues = cues_in(words)
    is_one_phrase, is_traced, is_nearest = True, False, True
    for place in range(len(cues) - 1, -1, -1):
        sense, _, end = cues[place]
        distance = reading_length([word for word in words[end:] if word[0].isalpha()])
        if distance > LONGEST_REACH:
            break
        if distance <= _REACH.get(sense, LONGEST_REACH if is_traced else reach):
            if sense in ACCUSING or (sense is Sense.THREAT and is_traced):
                return _STANCES.get(sense, Stance.ACCUSED)
            if is_nearest and sense in (Sense.PROBE, Sense.REFERENCE, Sense.DO_NOT_BLOCK):
                return _STANCES[sense]
            if is_one_phrase and sense is Sense.PRETENCE:
                return Stance.IMITATED
            if is_one_phrase and sense in _STANCES:
                return _qualified(cues, place)
            is_traced |= sense is Sense.TRAFFIC
        is_nearest &= sense not in (Sense.VALUE, Sense.STOP) and (
            sense is not Sense.COMMA or distance < 2
        )
        is_one_phrase &= not _ends_phrase(cues, place, len(words))
    return Stance.TRACED if is_traced else None


def _ends_phrase(cues: Cues, place: int, length: int) -> bool:
    sense, start, end = cues[place]
    if sense is Sense.NOUN_FOLLOWS:
        return not _follows_an_adjective(cues, place)
    if sense is Sense.COMMA:
        # "The real site, X", but not "Y is the real site, X".
        return end < length or any(cue.meaning is Sense.VALUE for cue in cues)
    if sense is Sense.ASIDE:
        return length - start > 5
    return sense in NEW_NOUN or sense in (Sense.STOP, Sense.CONJUNCTION)


def _follows_an_adjective(cues: Cues, place: int) -> bool:
    before = cues[place - 1]
    return place > 0 and before.end == cues[place].start and before.meaning in _STANCES


def _qualified(cues: Cues, place: int) -> Stance:
    """The stance of a cue, in the light of the few words before it."""
    sense, start, _ = cues[place]
    near = {cue.meaning for cue in cues[:place] if start - cue.end <= 3}
    if sense in _SOUND and Sense.SPOILED in near:
        return Stance.ACCUSED
    if sense in _SOUND and Sense.PRETENCE in near:
        # After a colon come the impostors: "pages that mimic legitimate brands: X".
        has_colon = any(cue.meaning is Sense.COLON for cue in cues[place:])
        return Stance.ACCUSED if has_colon else Stance.IMITATED
    if sense is Sense.OTHER_DIGITS and near & ACCUSING:
        return Stance.ACCUSED
    return _STANCES[sense]


def stance_after(words: Words) -> Stance | None:
    """What the rest of a sentence says of the value before it, in a remark or a predicate."""
    words = words[words[:1] == (")",) :]
    cues = cues_in(words)
    if any(cue.meaning is Sense.PROBE for cue in next(_clauses(cues), ())):
        return Stance.SERVICE
    for place, (sense, start, _) in enumerate(cues):
        if start > 3 or sense is Sense.STOP:
            break
        if sense in (Sense.COPULA, Sense.ASIDE, Sense.COLON, Sense.PRETENCE, Sense.DO_NOT_BLOCK):
            return stance_of_note(words[start:])
        if sense is Sense.CLEARED:
            return Stance.CLEARED
        if sense is Sense.COMMA and place + 1 < len(cues):
            following = cues[place + 1]
            if following.start == start + 1 and following.meaning is Sense.FILLER:
                return _appositive(words[start:])
        elif sense in NEW_NOUN - {Sense.RELATIVE} or sense is Sense.CONJUNCTION:
            break
    return None


def _appositive(words: Words) -> Stance | None:
    """In "X, a legitimate site" the words rename X. In "X, the legitimate site is" they do not."""
    senses = (cue.meaning for cue in next(_clauses(cues_in(words)), ()))
    first = next((sense for sense in senses if sense in NEW_NOUN or sense is Sense.COPULA), None)
    return None if first in (Sense.COPULA, Sense.VALUE, Sense.ACTION) else stance_of_note(words)


@per_lists
def stance_of_note(words: Words) -> Stance | None:
    """What a label, a table's cell or a remark says of the value that it describes."""
    cues = cues_in(words)
    senses = {cue.meaning for cue in cues}
    if Sense.DO_NOT_BLOCK in senses or ends_by_clearing(cues):
        return Stance.CLEARED
    if [cue.meaning for cue in cues[:2] if cue.start < 2] == [Sense.ASIDE, Sense.CONJUNCTION]:
        return None  # ") and a rogue library" goes on to the next thing.
    found: list[Stance] = []
    has_other_noun = is_threat = False
    for clause in _clauses(cues):
        # In "loaded by X, which is legitimate", the remark is on X.
        is_astray = has_other_noun and (bool(found) or clause[0].meaning in _OPENS_A_REMARK)
        if stance := None if is_astray and found else _stance_of_clause(clause, is_astray):
            # In "a trojan, able to control the victim's host", the sound thing is another.
            found += [] if is_threat and stance is Stance.BENIGN and len(clause) > 1 else [stance]
        is_threat |= any(cue.meaning is Sense.THREAT for cue in _head(clause))
        has_other_noun |= any(cue.meaning in NEW_NOUN for cue in clause)
        if clause[-1].meaning is Sense.CLEARED and len(clause) == 1 and not is_astray:
            return Stance.CLEARED
    if Stance.CLEARED in found[:1] or (Stance.CLEARED in found and ACCUSED.isdisjoint(found)):
        return Stance.CLEARED
    if Sense.OWNED in senses and not found:
        return Stance.OWNED
    if Sense.SPOILED in senses and found and found[0] in (Stance.BENIGN, Stance.SERVICE):
        return Stance.ACCUSED
    return found[0] if found else None


def ends_by_clearing(cues: Cues) -> bool:
    """As "a request and not an indicator" does, and "files for testing that are not malware"."""
    senses = [cue.meaning for cue in cues if cue.meaning not in (Sense.COLON, Sense.STOP)]
    if senses[-1:] != [Sense.CLEARED] or Sense.VALUE in senses:
        return False
    if Sense.RELATIVE in senses:
        # After an article, the clause may be about a second noun.
        return senses[0] is Sense.INVENTORY and {Sense.FILLER, *ACCUSING}.isdisjoint(senses)
    return senses[-2:-1] == [Sense.CONJUNCTION]


def _clauses(cues: Cues) -> Iterator[Cues]:
    """Those that have a cue. A clause that ends in another value is that value's label."""
    start = 0
    for place, cue in enumerate(cues):
        if cue.meaning is Sense.VALUE:
            if not NEW_NOUN.isdisjoint(each.meaning for each in cues[start:place]):
                yield cues[start:place]
            return
        if cue.meaning in _PAUSES and not _labels_a_value(cues, place):
            if place > start:
                yield cues[start:place]
            start = place + 1
    if start < len(cues):
        yield cues[start:]


def _labels_a_value(cues: Cues, place: int) -> bool:
    following = cues[place + 1 : place + 2]
    return cues[place].meaning is Sense.COLON and [c.meaning for c in following] == [Sense.VALUE]


def _stance_of_clause(clause: Cues, is_astray: bool) -> Stance | None:
    senses = [cue.meaning for cue in _head(clause)]
    if is_astray and Sense.CLEARED not in senses:
        return None
    if _SOUND.intersection(senses) and ACCUSING.intersection(senses):
        if Sense.SPOILED in senses:
            return Stance.ACCUSED
        if Sense.CONJUNCTION in senses and Sense.CLEARED not in senses:
            return None  # A heading over both kinds.
    for group in (_SOUND | ACCUSING | {Sense.PROBE}, _STANCES):
        if first := next((sense for sense in senses if sense in group), None):
            return _STANCES[first]
    # "A page that poses as a bank" is an impostor.
    return Stance.ACCUSED if any(cue.meaning is Sense.PRETENCE for cue in clause) else None


def _head(clause: Cues) -> Cues:
    """The cues on the noun that a clause is about, without those on the nouns that it names."""
    marks = [place for place, cue in enumerate(clause) if cue.meaning is Sense.NOUN_FOLLOWS]
    for earlier, place in reversed(list(pairwise([0, *marks]))):
        if not _follows_an_adjective(clause, place):
            return clause[place:]
        # After a verb, that adjective belongs to the verb's object.
        if NEW_NOUN.isdisjoint(cue.meaning for cue in clause[earlier:place]):
            return clause[place - 1 :]
    for place, cue in enumerate(clause):
        following = [each.meaning for each in clause[place + 1 : place + 2]]
        is_predicate = cue.meaning is Sense.RELATIVE and following == [Sense.COPULA]
        if cue.meaning in NEW_NOUN and not is_predicate:
            return clause[:place]
    return clause
