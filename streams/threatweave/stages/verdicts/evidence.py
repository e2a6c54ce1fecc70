"""What one mention shows about its value, by rule."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from itertools import pairwise
from typing import NamedTuple

from threatweave.domain.entities import HANDLE_TYPES, HASH_TYPES, IDENTIFIER_TYPES, Finding, Verdict
from threatweave.domain.rule_types import rule_type, types_of
from threatweave.knowledge.warning_lists import Listing, Standing
from threatweave.stages.verdicts.cues import ACCUSING, Sense, senses_in
from threatweave.stages.verdicts.files import is_desk, is_everyday
from threatweave.stages.verdicts.guard import OPEN_TO_ALL, host_of
from threatweave.stages.verdicts.lines import is_file
from threatweave.stages.verdicts.mentions import Presentation
from threatweave.stages.verdicts.roles import role_words
from threatweave.stages.verdicts.scope import ACCUSED, Stance
from threatweave.stages.verdicts.sections import section_opened_by
from threatweave.stages.verdicts.style import Style


class Evidence(IntEnum):
    """Strongest first: of all that a value's mentions show, the first here decides."""

    CLEARED = auto()
    CALLED_BENIGN = auto()
    INDICATOR_SECTION = auto()
    SHARED_SERVICE = auto()
    IMITATED = auto()
    TARGETED = auto()
    DEFANGED = auto()
    CALLED_MALICIOUS = auto()
    RANSOM_CONTACT = auto()
    DESK = auto()
    REFERENCE = auto()
    OTHER_DIGITS = auto()
    FILE_NAME = auto()
    EVERYDAY_FILE = auto()
    REPORTED_HASH = auto()
    REPORTED_ADDRESS = auto()
    REPORTED_TRAIT = auto()


VERDICTS = {
    Evidence.CLEARED: Verdict("benign", "the text says that it is no indicator"),
    Evidence.CALLED_BENIGN: Verdict("benign", "the words around it call it legitimate"),
    Evidence.INDICATOR_SECTION: Verdict("malicious", "in an indicator section"),
    Evidence.SHARED_SERVICE: Verdict("benign", "a legitimate service that anybody can use"),
    Evidence.IMITATED: Verdict("benign", "the legitimate one that an impostor copies"),
    Evidence.TARGETED: Verdict("unknown", "a target of the attack"),
    Evidence.DEFANGED: Verdict("malicious", "defanged"),
    Evidence.CALLED_MALICIOUS: Verdict("malicious", "the words around it call it malicious"),
    Evidence.RANSOM_CONTACT: Verdict("malicious", "an extortionist's site or contact"),
    Evidence.DESK: Verdict("benign", "a mailbox for the press or for readers"),
    Evidence.REFERENCE: Verdict("benign", "cited as a reference"),
    Evidence.OTHER_DIGITS: Verdict("unknown", "a key, an id or a thumbprint, and no file's hash"),
    Evidence.FILE_NAME: Verdict("unknown", "more likely a file's name than a host"),
    Evidence.EVERYDAY_FILE: Verdict("unknown", "a name that sound machines have too"),
    Evidence.REPORTED_HASH: Verdict("malicious", "a file hash in a threat report"),
    Evidence.REPORTED_ADDRESS: Verdict("malicious", "an address that a threat report traces"),
    Evidence.REPORTED_TRAIT: Verdict("malicious", "a trait of the malware in a threat report"),
}

CLICKABLE_TYPES = ("url", "domain", "email")
# A dated path, a slug of five words, or a post on a social network.
ARTICLE = re.compile(
    r"/20\d\d/\d\d/(?:\d\d/)?[a-z]+-[a-z-]+|/(?:[a-z0-9]+-){4,}[a-z]+(?:/|\.html|$)"
    r"|/status/\d{15}"
)

_FILE_SUFFIXES = (".zip", ".mov", ".py", ".sh")  # Top-level domains as well.
_PAYLOAD_URL = re.compile(r"^(?:\w+://)?[\d.]+[:/]|\.(?:hta|ps1|vbs|scr|lnk|dll|bat)$", re.I)
_VERSION_SHAPE = re.compile(r"\d\d?\.(?:0|\d\d?\.0|\d\.\d)\.")
_API_CALL = re.compile(
    r"(?:\w+://)?(?:[^/]*+/api|[^/]*api[^/]*+(?:/[a-z]++2?)?|graph\.[^/]*+)"
    r"/v?\d(?:\.\d)?(?:/[a-zA-Z_.@]{1,60}+){1,6}+/?"
)
_VENDORS_SUFFIXES = ("com", "org", "net", "io")
_TRAITS = (*types_of("fingerprint"), "mutex")
# Many sound machines share these, so only an indicator section makes one an indicator.
_COMMONPLACE = ("asn", "mac", "user_agent")
_OPENS_A_LIST = ACCUSING | {Sense.INVENTORY, Sense.DIGEST, Sense.THREAT, Sense.RANSOM}


class Weighing(NamedTuple):
    """All that bears on one mention."""

    mention: Presentation
    stance: Stance | None
    listing: Listing | None
    style: Style


def is_article(finding: Finding) -> bool:
    return finding.type == "url" and not finding.defanged and bool(ARTICLE.search(finding.value))


def weigh(weighing: Weighing) -> Iterator[Evidence]:
    mention, stance, _, style = weighing
    finding = mention.finding
    if stance is Stance.OTHER_DIGITS and finding.type in HASH_TYPES:
        yield Evidence.OTHER_DIGITS
    elif sound := _soundness(weighing):
        yield sound
    elif is_file(finding):
        if is_everyday(finding.value):
            yield Evidence.EVERYDAY_FILE
        elif mention.is_listed and stance is not Stance.TARGET and _is_in_the_list(weighing):
            yield Evidence.INDICATOR_SECTION
    elif finding.type == "email" and is_desk(finding.value) and not _is_charged(weighing):
        yield Evidence.DESK
    elif style.is_extortion(finding):
        yield Evidence.RANSOM_CONTACT
        yield from _weigh_defanged(weighing) if finding.defanged else ()
    elif finding.defanged and (stance in ACCUSED or not mention.is_shy):
        yield from _weigh_defanged(weighing)
    elif not (finding.type == "ipv4" and (stance is Stance.VERSION or _numbers_a_heading(mention))):
        yield from _weigh_live(weighing)


def _numbers_a_heading(mention: Presentation) -> bool:
    start = mention.finding.start
    is_marked = mention.text[max(start - 5, 0) : start].rstrip("* ").endswith("#")
    return is_marked and bool(_VERSION_SHAPE.match(mention.finding.value))


def _is_charged(weighing: Weighing) -> bool:
    mention = weighing.mention
    if mention.finding.defanged and mention.line.section == "indicators":
        return not mention.is_shy
    return weighing.stance in ACCUSED and (mention.is_listed or mention.finding.defanged)


def _soundness(weighing: Weighing) -> Evidence | None:
    mention, stance, listing, style = weighing
    finding = mention.finding
    if not (style.is_report or finding.defanged or mention.line.section == "indicators"):
        return None
    if stance is Stance.CLEARED:
        return Evidence.CLEARED
    host, has_path = host_of(finding.type, finding.value)
    if listing and listing.standing < Standing.POPULAR and _is_everybodys_call(finding):
        return Evidence.SHARED_SERVICE
    if mention.is_wildcard and _lists_services(mention):
        return Evidence.SHARED_SERVICE
    if has_path and listing and listing.standing in OPEN_TO_ALL:
        return None  # The service is legitimate, whatever somebody put there.
    if stance is Stance.BENIGN or (has_path and host and _is_vendors(weighing, host)):
        return Evidence.CALLED_BENIGN
    if stance is Stance.SERVICE and host and finding.type != "email" and not host[-1].isdigit():
        is_customers = has_path or host.removeprefix("www.").count(".") > 1
        return None if is_customers and not _asks_a_service(mention) else Evidence.SHARED_SERVICE
    return Evidence.IMITATED if stance is Stance.IMITATED and (host or is_file(finding)) else None


def _is_everybodys_call(finding: Finding) -> bool:
    """An API's address with nobody's id or file in it. All the service's users call it."""
    return finding.type == "url" and bool(_API_CALL.fullmatch(finding.value))


def _lists_services(mention: Presentation) -> bool:
    leads = (senses_in(lead.words) for lead in mention.zones["lead"])
    return any(Sense.SERVICE in senses for senses in leads)


def _asks_a_service(mention: Presentation) -> bool:
    nearest = (
        mention.words("before"),
        mention.words("after"),
        *(p.words for p in mention.zones["row"]),
    )
    return any(Sense.PROBE in senses_in(words) for words in (*nearest, mention.words("lead")))


def _is_vendors(weighing: Weighing, host: str) -> bool:
    """Legitimate software may come from anywhere. This asks whether it comes from its maker."""
    mention, stance, listing, _ = weighing
    words = (*mention.words("lead"), ";", *mention.words("before"), ";", *mention.words("after"))
    senses = senses_in(words)
    if Sense.BENIGN not in senses or senses & {Sense.SPOILED, Sense.PRETENCE}:
        return False
    if listing:
        return listing.standing is not Standing.PLACEHOLDER and stance is not Stance.OWNED
    *_, name, suffix = ["", *host.split(".")]
    spellings = {*words, *map("".join, pairwise(words))}
    return (
        stance not in ACCUSED and suffix in _VENDORS_SUFFIXES and name.replace("-", "") in spellings
    )


def _is_in_the_list(weighing: Weighing) -> bool:
    """Whether a live value belongs to an indicator section, and not to what comes after it."""
    mention, stance, _, style = weighing
    line, kind = mention.line, mention.finding.type
    if line.section != "indicators" or line.is_in_rule:
        return False
    if kind not in (*CLICKABLE_TYPES, *IDENTIFIER_TYPES) and not is_file(mention.finding):
        return not (line.is_interrupted and kind in _COMMONPLACE and stance not in ACCUSED)
    if not mention.is_listed or (line.is_interrupted and stance not in ACCUSED):
        return False
    is_doubtful = (
        kind == "phone"
        or kind in HANDLE_TYPES
        or (bool(style.defanged_hosts) and kind in CLICKABLE_TYPES)
    )
    lead = mention.words("lead")
    is_introduced = (
        (not lead and kind != "email")
        or section_opened_by(lead) == "indicators"
        or bool(line.header)
    )
    return (
        not is_doubtful
        or is_introduced
        or stance in ACCUSED
        or bool(senses_in(lead) & _OPENS_A_LIST)
    )


def _is_cited(weighing: Weighing) -> bool:
    line, stance = weighing.mention.line, weighing.stance
    is_accused = stance in ACCUSED and weighing.mention.is_listed
    return stance is Stance.CITED or (line.section in ("references", "footer") and not is_accused)


def _weigh_defanged(weighing: Weighing) -> Iterator[Evidence]:
    mention, stance, _, style = weighing
    finding = mention.finding
    if mention.line.section == "indicators":
        yield from (Evidence.DEFANGED, Evidence.INDICATOR_SECTION)
    elif stance in ACCUSED:
        yield from (Evidence.DEFANGED, Evidence.CALLED_MALICIOUS)
    elif stance is Stance.TARGET and finding.type == "domain":
        yield from (Evidence.DEFANGED, Evidence.TARGETED)
    elif finding.type == "url" and _is_cited(weighing) and ARTICLE.search(finding.value):
        yield Evidence.REFERENCE
    elif finding.type == "email":
        yield from [Evidence.DEFANGED] if style.is_report and not _is_cited(weighing) else ()
    elif rule_type(finding.type).is_address or (style.is_report and not _is_cited(weighing)):
        yield Evidence.DEFANGED


def _weigh_live(weighing: Weighing) -> Iterator[Evidence]:
    mention, stance, _, style = weighing
    finding = mention.finding
    is_clickable = finding.type in CLICKABLE_TYPES or finding.type in HANDLE_TYPES
    is_passing = is_clickable and (style.defangs or mention.is_capitalised)
    is_linked = mention.is_anchor and not mention.is_listed
    if finding.type in CLICKABLE_TYPES and (
        _is_cited(weighing) or is_linked or is_article(finding)
    ):
        yield from [Evidence.REFERENCE] if style.is_report else ()
    elif finding.type == "domain" and _is_rather_a_file(weighing):
        yield Evidence.FILE_NAME
    elif _is_in_the_list(weighing):
        yield Evidence.INDICATOR_SECTION
    elif not style.is_report or (mention.line.is_in_rule and finding.type not in HASH_TYPES):
        return
    elif stance in ACCUSED and (mention.is_listed or not is_passing):
        if finding.type not in _COMMONPLACE and mention.line.section != "footer":
            yield Evidence.CALLED_MALICIOUS
    elif style.is_about_threats:
        if finding.type in HASH_TYPES:
            yield Evidence.REPORTED_HASH
        elif finding.type in _TRAITS:
            yield Evidence.REPORTED_TRAIT
        elif _is_traced(weighing):
            yield Evidence.REPORTED_ADDRESS
    elif finding.type in HASH_TYPES and Sense.THREAT in senses_in(mention.words("before")):
        yield Evidence.REPORTED_HASH


def _is_rather_a_file(weighing: Weighing) -> bool:
    mention, stance, _, style = weighing
    is_host = stance in ACCUSED and "before" in role_words(mention) and not style.defangs
    is_bundle = mention.is_capitalised and mention.finding.value.endswith(".app")
    return (is_bundle or mention.finding.value.endswith(_FILE_SUFFIXES)) and not is_host


def _is_traced(weighing: Weighing) -> bool:
    mention, stance, listing, style = weighing
    finding = mention.finding
    if stance is Stance.TARGET or (listing and listing.standing is not Standing.PLACEHOLDER):
        return False
    if finding.type == "url" and _PAYLOAD_URL.search(finding.value):
        return True
    if finding.type in ("url", "domain"):
        lead = mention.words("lead")
        is_inventory = senses_in(lead) - {Sense.COLON} == {Sense.INVENTORY} and len(lead) <= 3
        is_host = finding.type == "domain" and stance is Stance.TRACED
        return mention.is_listed and (is_inventory or is_host) and not style.defangs
    if finding.type not in ("ipv4", "ipv6") or _VERSION_SHAPE.match(finding.value):
        return False
    is_announced = Sense.INVENTORY in senses_in(mention.words("before")[-2:])
    return mention.is_listed or is_announced or stance is Stance.TRACED
