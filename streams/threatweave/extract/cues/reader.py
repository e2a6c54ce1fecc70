"""Joins what cues give away to what the recognisers found."""

from collections.abc import Sequence
from operator import attrgetter

from threatweave.extract.cues.contact_lists import read_contact_list
from threatweave.extract.cues.prose import read_after, read_before, read_nearby
from threatweave.extract.cues.tables import Tables
from threatweave.extract.cues.values import RETYPED, Claims
from threatweave.extract.cues.words import PlatformWord, find_cues
from threatweave.extract.hits import HitIndex
from threatweave.extract.refang import Refanged

_WITH_MENTIONS = ("telegram", "twitter", "instagram", "discord")
_MENTION_REACH = 100


def _read_mentions(claims: Claims, cues: Sequence[PlatformWord]) -> None:
    platforms = [cue for cue in cues if cue.type in _WITH_MENTIONS and not cue.is_slang]
    for index, cue in enumerate(platforms):
        neighbours = platforms[max(0, index - 2) : index + 3]
        if all(
            other.type == cue.type or abs(other.start - cue.start) > 2 * _MENTION_REACH
            for other in neighbours
        ):
            read_nearby(claims, cue, max(0, cue.start - _MENTION_REACH), cue.end + _MENTION_REACH)


def apply_cues(source: Refanged, known: HitIndex) -> HitIndex:
    """Adds handles and national numbers, and retypes hits such as a mailbox after `Jabber:`."""
    text = source.text
    claims = Claims(text, known)
    cues = [cue for cue in find_cues(source) if not known.at(cue.start)]
    named = [cue for cue in cues if not cue.is_implied]
    # Some cues only retype a mailbox or a hash, and most texts that have them have none.
    found = {hit.type for hit in known.hits} if cues else set()
    idle = {kind for kind, sources in RETYPED.items() if found.isdisjoint(sources)}
    if all(cue.type in idle for cue in cues):
        return known
    # The surest readings claim first.
    active = [cue for cue in named if cue.type not in idle]
    looking_ahead = [cue for cue in active if not read_before(claims, cue)]
    limit = len(text)
    limits = {}
    for cue in reversed(named):
        limits[cue.start] = limit
        if not cue.is_slang:
            limit = cue.start
    Tables(claims, named).read()
    for cue in sorted(looking_ahead, key=attrgetter("is_slang")):
        read_after(claims, cue, limits[cue.start])
    if "@" in text:
        _read_mentions(claims, named)
    for cue in cues:
        if cue.is_implied and cue.type == "phone":
            read_contact_list(claims, cue)
        elif cue.is_implied:
            read_after(claims, cue, len(text))
    if not claims.by_start:
        return known
    claimed = claims.by_start.values()
    ends = {hit.end for hit in claimed}
    kept = (hit for hit in known.hits if hit.end not in ends)
    return HitIndex(sorted((*kept, *claimed), key=attrgetter("start")))
