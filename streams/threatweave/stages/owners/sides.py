"""Which identifiers of a threat report are its author's or its vendor's, and so no attacker's."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum, auto
from operator import attrgetter

from threatweave.domain.doc import Doc
from threatweave.domain.entities import HANDLE_TYPES, WALLET_TYPES, Finding
from threatweave.stages.owners.claims import Attribution, Party
from threatweave.stages.owners.likeness import (
    handle_letters,
    host_letters,
    is_one_name,
    mail_host_letters,
)
from threatweave.stages.owners.places import Place

_HOST = re.compile(r"https?://([^/:?#]+)")
# A report often closes with its publisher's accounts.
_CLOSING_MENTIONS, _CLOSING_CHARACTERS = 8, 400
_MANY_PLATFORMS = 3


class Side(IntEnum):
    """No group holds two sides. An identifier takes the highest of its mentions'."""

    SUBJECT = auto()
    UNACCUSED_WALLET = auto()
    """A victim's or an exchange's, say. Publishers seldom give their own."""
    PUBLISHER = auto()


def _side(
    mention: Finding, claim: Attribution, is_house: bool, verdict: str, accuses: bool
) -> Side:
    # A quoted ransom note says "write to us" too.
    if claim.is_quoted or (claim.party >= Party.CHEAT and claim.in_clause):
        return Side.SUBJECT
    # Authors also spell out their address against spam, which reads as defanged.
    if claim.party is Party.PUBLISHER and (claim.in_sentence or verdict != "malicious"):
        return Side.PUBLISHER
    if verdict == "malicious":
        return Side.SUBJECT
    # Where nobody is accused, the writer may be the attacker: a ransom note sent as a report.
    if accuses and claim.party is Party.WRITER:
        return Side.PUBLISHER
    if is_house or (accuses and verdict == "benign"):
        return Side.UNACCUSED_WALLET if mention.type in WALLET_TYPES else Side.PUBLISHER
    return Side.SUBJECT


def _verdict(doc: Doc, key: tuple[str, str]) -> str:
    return doc.verdicts[key].name if key in doc.verdicts else "unknown"


def _is_in_aside(doc: Doc, mention: Finding) -> bool:
    index = bisect_right(doc.asides, mention.start, key=attrgetter("start"))
    return index > 0 and mention.start < doc.asides[index - 1].end


def _closing_homes(doc: Doc) -> list[str]:
    """The home pages that a report ends with, unless it accuses them."""
    start = len(doc.text) - _CLOSING_CHARACTERS
    urls = [each.value for each in doc.findings if each.type == "url" and each.start >= start]
    return [
        url
        for url in urls
        if _HOST.fullmatch(url.rstrip("/")) and _verdict(doc, ("url", url)) != "malicious"
    ]


def _house_names(doc: Doc, mentions: Sequence[Finding]) -> list[str]:
    """What a report's publisher calls itself: its sites, and a name on several platforms."""
    sites = (_HOST.match(url.lower()) for url in (doc.reference.url or "", *_closing_homes(doc)))
    names = [label for site in sites if site for label in host_letters(site[1])[-1:]]
    last = [each for each in mentions[-_CLOSING_MENTIONS:] if each.type in HANDLE_TYPES]
    for name in map(handle_letters, last):
        platforms = {each.type for each in last if is_one_name(name, handle_letters(each))}
        if len(platforms) >= _MANY_PLATFORMS:
            names.append(name)
    return names


def _bears_a_name(mention: Finding, names: Sequence[str]) -> bool:
    if mention.type in HANDLE_TYPES:
        return any(is_one_name(name, handle_letters(mention)) for name in names)
    # Only the host itself counts: a phisher's host often holds a vendor's name.
    return any(label in names for label in mail_host_letters(mention)[-1:])


def sides_of(
    doc: Doc, mentions: Sequence[Finding], claims: Sequence[Attribution], places: Sequence[Place]
) -> list[Side]:
    """For each mention. A page that accuses nobody has one side only."""
    keys = [(mention.type, mention.value) for mention in mentions]
    verdicts = [_verdict(doc, key) for key in keys]
    is_report = doc.reference.kind == "report"
    least = Party.CHEAT if is_report else Party.ATTACKER
    accuses = "malicious" in verdicts or any(claim.harshest >= least for claim in claims)
    sides = dict.fromkeys(keys, Side.SUBJECT)
    if accuses or is_report:
        names = _house_names(doc, mentions) if is_report else []
        for mention, claim, place, verdict in zip(mentions, claims, places, verdicts, strict=True):
            is_house = (
                place.is_around_article
                or _is_in_aside(doc, mention)
                or (claim.party < Party.CHEAT and _bears_a_name(mention, names))
            )
            key = mention.type, mention.value
            sides[key] = max(sides[key], _side(mention, claim, is_house, verdict, accuses))
    return [sides[key] for key in keys]
