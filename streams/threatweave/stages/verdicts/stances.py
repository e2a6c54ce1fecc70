"""What each zone around a mention says of it, and which zone has the last word."""

from itertools import takewhile

from threatweave.domain.entities import HANDLE_TYPES, HASH_TYPES
from threatweave.stages.verdicts.cues import Sense, cues_in, forbids_blocking, senses_in
from threatweave.stages.verdicts.leads import stance_of_lead
from threatweave.stages.verdicts.lines import Passage, is_file
from threatweave.stages.verdicts.mentions import LONGEST_LABEL, Presentation, Zone
from threatweave.stages.verdicts.outline import is_bare
from threatweave.stages.verdicts.phrases import VALUE_MARK, Words, reading_length
from threatweave.stages.verdicts.scope import (
    ACCUSED,
    LONGEST_REACH,
    Stance,
    stance_after,
    stance_before,
    stance_of_note,
)

Stances = dict[Zone, Stance]

SOUND = frozenset((Stance.CLEARED, Stance.BENIGN, Stance.SERVICE, Stance.IMITATED))
OWN_ZONES: tuple[Zone, ...] = ("after", "before", "row", "stanza")

# A live link after "phishing" is more often an article about it than the phishing page.
_REACH_OF_A_LIVE_LINK = 9
_PUBLISHERS_TYPES = ("phone", "qq", *HANDLE_TYPES)
_ADVISER = 3
"""As in "we strongly advise against blocking it"."""
_POINTS_BACK = (Sense.BACK_REFERENCE, Sense.RELATIVE, Sense.DO_NOT_BLOCK)
_ABOUT_ANOTHER = {
    *(Sense.OTHER_THING, Sense.BENIGN, Sense.IMITATED, Sense.PRETENCE, Sense.TARGET),
    *(Sense.LINK, Sense.ACTION, Sense.SERVICE),
}


def stances_of(mention: Presentation, *, is_clickable: bool) -> Stances:
    before, after = mention.words("before"), mention.words("after")
    found: dict[Zone, Stance | None] = {
        "column": stance_of_note(mention.words("column")),
        "row": _of_row(mention),
        "stanza": _of_stanza(mention),
        "closing": _of_closing(mention.words("closing")),
    }
    if mention.is_listed:
        is_label = VALUE_MARK not in before
        found["before"] = stance_of_lead(before) if is_label and before else stance_before(before)
        if is_clickable and mention.line.is_prose and found["before"] is Stance.CITED:
            return {"before": Stance.CITED}  # The prose around "Source: X" is on X's subject.
        found["after"] = stance_of_note(after)
    else:
        reach = _REACH_OF_A_LIVE_LINK if is_clickable else LONGEST_REACH
        found["before"], found["after"] = stance_before(before, reach), stance_after(after)
        if not found["before"] and _is_inside_traffic(before, after):
            found["before"] = Stance.ACCUSED
    if mention.is_listed or not before:
        found["lead"] = _of_leads(mention)
    return {zone: stance for zone, stance in found.items() if stance}


def _is_inside_traffic(before: Words, after: Words) -> bool:
    """Chinese puts the address before the verb: "the trojan, from X, downloads"."""
    last, first = cues_in(before)[-1:], cues_in(after)[:1]
    return (
        [(cue.meaning, cue.end) for cue in last] == [(Sense.LINK, len(before))]
        and [(cue.meaning, cue.start) for cue in first] == [(Sense.TRAFFIC, 0)]
        and Sense.THREAT in senses_in(before)
    )


def prevailing(mention: Presentation, stances: Stances) -> Stance | None:
    """A value's own notes outrank its column and its list, which hold for many values."""
    if Stance.CLEARED in (stances.get(zone) for zone in (*OWN_ZONES, "column", "closing")):
        return Stance.CLEARED
    if stances.get("column") in SOUND:
        return stances["column"]
    own = [stances[zone] for zone in OWN_ZONES if zone in stances]
    nearest = own[0] if own else stances.get("column")
    if nearest == Stance.OTHER_DIGITS and mention.finding.type in HASH_TYPES:
        return Stance.OTHER_DIGITS
    ranked = own + [stances[zone] for zone in ("closing", "column", "lead") if zone in stances]
    if "closing" in stances and not mention.is_listed and "after" not in stances:
        ranked.insert(0, stances["closing"])
    stance = next(
        (each for each in ranked if each in SOUND | ACCUSED), ranked[0] if ranked else None
    )
    if stance in SOUND and stance is not Stance.CLEARED and _is_spoiled(mention):
        return Stance.ACCUSED
    return Stance.OWNED if stance in ACCUSED and Stance.OWNED in ranked else stance


def _is_spoiled(mention: Presentation) -> bool:
    """A legitimate site that was broken into is the attacker's."""
    if mention.finding.type in HASH_TYPES or is_file(mention.finding):
        return False
    clause = tuple(takewhile(lambda word: word != ",", mention.words("after")))
    return Sense.SPOILED in senses_in(mention.words("before")) | senses_in(clause)


def _of_row(mention: Presentation) -> Stance | None:
    line = mention.line
    keys = dict(zip(line.cells, line.header, strict=False))
    others = [cell for cell in mention.zones["row"] if VALUE_MARK not in cell.words]
    found = [_of_field(keys[cell].words if cell in keys else (), cell.words) for cell in others]
    # A note in a row with several addresses does not say which of them is sound.
    is_alone = len(others) == len(mention.zones["row"]) or mention.finding.type in HASH_TYPES
    return _weightiest([each for each in found if is_alone or each not in SOUND])


def _of_stanza(mention: Presentation) -> Stance | None:
    notes = {note.start for note in mention.zones["stanza"]}
    lines = [line for line in mention.line.stanza if line.passage.start in notes]
    return _weightiest(
        [_of_field(line.key, line.words[len(line.key) :]) for line in lines if not line.has_value]
    )


def _of_field(key: Words, note: Words) -> Stance | None:
    """Of a cell under its column's heading, or of the words after a stanza's key."""
    answer = senses_in(note) - {Sense.COLON, Sense.STOP}
    if sum(word.isalpha() for word in note) == 1 and len(answer) == 1:
        # "Malicious: no"
        if Sense.NEGATION in answer:
            return stance_of_note((*filter(str.isalpha, note), *key))
        if answer & {Sense.AFFIRMATIVE, Sense.COPULA}:
            return stance_of_note(key)
    stance = stance_of_note(note)
    if senses_in(key) & _ABOUT_ANOTHER and stance is not Stance.CLEARED:
        return None
    return stance if stance in SOUND | ACCUSED | {Stance.OTHER_DIGITS} else None


def _weightiest(stances: list[Stance | None]) -> Stance | None:
    order = (Stance.CLEARED, Stance.OWNED, Stance.BENIGN, Stance.ACCUSED, Stance.SERVICE)
    return next((stance for stance in order if stance in stances), None)


def _of_closing(words: Words) -> Stance | None:
    """The next sentence counts if it points back: "This domain is legitimate"."""
    cues = cues_in(words)
    if not cues or VALUE_MARK in words or words[-1] == ":" or Sense.POINTER in senses_in(words):
        return None
    if forbids_blocking(words) and any(
        cue.meaning is Sense.DO_NOT_BLOCK and cue.start < _ADVISER for cue in cues
    ):
        return Stance.CLEARED
    if cues[0] == (Sense.CLEARED, 0, len(words) - 1) and words[-1] == ";":
        return Stance.CLEARED  # "Not malware."
    if cues[0].start > 0 or cues[0].meaning not in _POINTS_BACK:
        return None
    copula = next((cue for cue in cues if cue.meaning in (Sense.COPULA, Sense.CLEARED)), None)
    if Sense.DO_NOT_BLOCK in senses_in(words):
        return Stance.CLEARED if forbids_blocking(words) else None
    return stance_after(words[cues[0].end :]) if copula else None


def _leads(mention: Presentation) -> list[Passage]:
    """Publishers put their phones and accounts under any title or last sentence.

    So only a lead that announces a list speaks of a contact, and not "if you are compromised:".
    """
    finding, leads = mention.finding, mention.zones["lead"]
    if finding.defanged or finding.type not in _PUBLISHERS_TYPES:
        return leads
    return [
        lead
        for place, lead in enumerate(leads)
        if lead.words[-1:] == (":",) or (not place and reading_length(lead.words) <= LONGEST_LABEL)
        if Sense.SPOILED not in senses_in(lead.words)
    ]


def _of_leads(mention: Presentation) -> Stance | None:
    """A lead beyond the nearest still accuses, but it only clears past a bare label."""
    is_direct = True
    for lead in _leads(mention):
        stance = stance_of_lead(lead.words)
        is_statement = lead.words[-1:] == (";",) and Sense.POINTER not in senses_in(lead.words)
        # A column's heading speaks for that column alone, and says what its digits are.
        is_header = any(lead.start <= cell.start < lead.end for cell in mention.line.header[:1])
        if (is_header and stance in SOUND) or (
            mention.line.cells and stance is Stance.OTHER_DIGITS
        ):
            stance = None
        if stance and (
            stance in ACCUSED or (is_direct and (stance is Stance.CLEARED or not is_statement))
        ):
            return stance
        is_direct &= is_bare(lead.words)
    return None
