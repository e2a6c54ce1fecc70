"""What the words that open a list say of its values. They may be a label or a whole sentence."""

from threatweave.lexicons import per_lists
from threatweave.stages.verdicts.cues import Cues, Sense, cues_in, forbids_blocking, senses_in
from threatweave.stages.verdicts.phrases import Words
from threatweave.stages.verdicts.scope import (
    ACCUSED,
    NEW_NOUN,
    VERBS,
    Stance,
    ends_by_clearing,
    stance_before,
    stance_of_note,
)

_LONGEST_NOUN = 8
_DOUBTS = (Sense.TARGET, Sense.BENIGN, Sense.SERVICE, Sense.PROBE, Sense.REFERENCE, Sense.NEGATION)


@per_lists
def stance_of_lead(words: Words) -> Stance | None:
    cues = cues_in(words)
    if Sense.DO_NOT_BLOCK in senses_in(words):
        return Stance.CLEARED if forbids_blocking(words) else None
    opens_by_clearing = [cue.meaning for cue in cues[:2]] == [Sense.CLEARED, Sense.COMMA]
    if ends_by_clearing(cues) or (opens_by_clearing and words[-1] == ":" and not cues[0].start):
        return Stance.CLEARED
    remark = next((cue.start for cue in reversed(cues) if cue.meaning is Sense.COMMA), 0)
    if remark and {Sense.RELATIVE, Sense.DIGEST} <= senses_in(words[remark:]):
        return stance_before(words[:remark])  # "It uses the legitimate F, whose hash is:"
    if pointer := next((cue for cue in cues if cue.meaning is Sense.POINTER), None):
        stance = stance_of_note(words[pointer.end :])
        if stance or Sense.COPULA in senses_in(words[pointer.end :]):
            return stance or _predicate(words[pointer.end :]) or _of_threats(words)
        return stance_before(words[: pointer.start]) or _traced(words) or _of_threats(words)
    these = next((cue for cue in reversed(cues) if cue.meaning is Sense.BACK_REFERENCE), None)
    # "It opened mailboxes with these providers:"
    noun = words[these.end :] if these and words[-1] == ":" else ()
    if len(noun) <= _LONGEST_NOUN and stance_of_note(noun) is Stance.SERVICE:
        return Stance.SERVICE
    last = next((cue for cue in reversed(cues) if cue.meaning is not Sense.COLON), None)
    if last and last.meaning in NEW_NOUN and last.end >= len(words) - 1:
        # "It gets its payload from:" runs on into the list. "Files that it drops:" does not.
        if last.meaning is not Sense.ACTION and not _has_relative(cues):
            return stance_before(words) or stance_of_note(words)
        return stance_of_note(words) or _traced(words)
    verb = next((cue for cue in cues if cue.meaning in NEW_NOUN), None)
    is_sentence = verb and verb.meaning in VERBS and verb.start and words[-1] == ":"
    if verb and is_sentence and (stance := stance_of_note(words[verb.end :])):
        return stance
    return stance_of_note(words) or _traced(words)


def _has_relative(cues: Cues) -> bool:
    return any(cue.meaning is Sense.RELATIVE for cue in cues)


def _predicate(words: Words) -> Stance | None:
    """Of "files that the loader drops are legitimate", the last part."""
    start = max(cue.start for cue in cues_in(words) if cue.meaning is Sense.COPULA)
    return stance_of_note(words[start:])


def _of_threats(words: Words) -> Stance | None:
    """Of "the addresses that the actors made are listed below". They may still be sound ones."""
    senses = senses_in(words)
    is_inventory = {Sense.THREAT, Sense.INVENTORY} <= senses and senses.isdisjoint(_DOUBTS)
    return Stance.TRACED if is_inventory else None


def _traced(words: Words) -> Stance | None:
    """A list that follows "the backdoor connects to its servers" is accused."""
    stance = stance_before(words)
    return stance if stance in ACCUSED or stance in (Stance.TRACED, Stance.TARGET) else None
