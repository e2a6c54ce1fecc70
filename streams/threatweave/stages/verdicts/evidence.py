"""What one mention shows about its value."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from threatweave.domain.entities import HANDLE_TYPES, HASH_TYPES, Verdict
from threatweave.stages.verdicts.cues import Cue
from threatweave.stages.verdicts.mentions import Presentation


class Evidence(IntEnum):
    """Strongest first: of all that a value's mentions show, the first here decides."""

    INDICATOR_SECTION = auto()
    CALLED_BENIGN = auto()
    DEFANGED = auto()
    CALLED_MALICIOUS = auto()
    IN_MALICIOUS_URL = auto()
    REFERENCE = auto()
    REPORTED_HASH = auto()
    REPORTED_ADDRESS = auto()


VERDICTS = {
    Evidence.INDICATOR_SECTION: Verdict("malicious", "in an indicator section"),
    Evidence.CALLED_BENIGN: Verdict("benign", "the words around it call it legitimate"),
    Evidence.DEFANGED: Verdict("malicious", "defanged"),
    Evidence.CALLED_MALICIOUS: Verdict("malicious", "the words around it call it malicious"),
    Evidence.IN_MALICIOUS_URL: Verdict("malicious", "the host of a malicious URL"),
    Evidence.REFERENCE: Verdict("benign", "cited as a reference"),
    Evidence.REPORTED_HASH: Verdict("malicious", "a file hash in a threat report"),
    Evidence.REPORTED_ADDRESS: Verdict("malicious", "an address that a threat report traces"),
}


class Style(NamedTuple):
    """What holds for the whole document."""

    is_report: bool
    is_about_threats: bool
    defangs: bool
    """Its author defangs what is malicious, so a live address probably is not."""


_HOSTS = ("domain", "ipv4", "ipv6", "onion")
_CLICKABLE = ("url", "domain", "email")
_FILE_SUFFIXES = (".zip", ".mov", ".py", ".sh")  # Top-level domains as well.
_FILES = ("file_name", "file_path", "registry_key")
# A dated path or a slug of five words.
_ARTICLE = re.compile(
    r"/20\d\d/\d\d/(?:\d\d/)?[a-z]+-[a-z-]+|/(?:[a-z0-9]+-){4,}[a-z]+(?:/|\.html|$)"
)
_PAYLOAD_URL = re.compile(r"^(?:\w+://)?[\d.]+[:/]|\.(?:hta|ps1|vbs|scr|lnk|dll|bat)$", re.I)
_VERSION_SHAPE = re.compile(r"\d\d?\.(?:0|\d\d?\.0|\d\.\d)\.")
# Indicator tables name these as the process that was abused; every Windows machine has them.
_SYSTEM_PLACE = re.compile(
    r"(?:^|[\\/])(?:(?:cmd|powershell|pwsh|rundll32|regsvr32|mshta|[wc]script|certutil|bitsadmin"
    r"|schtasks|msiexec|wmic|explorer|lsass|notepad|net|reg|sc|curl|msbuild|regasm|chrome)\.exe"
    r"|(?:kernel32|ntdll|user32|advapi32)\.dll|currentversion\\run(?:once)?|system32|temp|tmp"
    r"|appdata|roaming|programdata|public|bash|sh|passwd)[\\/]?$|(?:^|system32\\)svchost\.exe$",
    re.I,
)


def weigh(mention: Presentation, style: Style) -> Iterator[Evidence]:
    if mention.within is None:
        yield from _weigh_whole(mention, style)
    elif mention.finding.type in _HOSTS and mention.within.type in ("url", "file_path"):
        for evidence in _weigh_whole(mention._replace(finding=mention.within), style):
            if VERDICTS[evidence].name == "benign":
                yield evidence
            else:
                yield Evidence.DEFANGED if mention.is_defanged else Evidence.IN_MALICIOUS_URL


def _weigh_whole(mention: Presentation, style: Style) -> Iterator[Evidence]:
    finding, cue = mention.finding, mention.cue
    is_cited = finding.type in _CLICKABLE and (
        mention.section == "references" or cue is Cue.REFERENCE
    )
    if cue in (Cue.BENIGN, Cue.IMITATED) and (style.is_report or finding.defanged):
        yield Evidence.CALLED_BENIGN
    elif finding.type in _FILES:
        is_listed = mention.section == "indicators" and mention.is_listed
        if is_listed and not _SYSTEM_PLACE.search(finding.value):
            yield Evidence.INDICATOR_SECTION
    elif finding.defanged:
        yield from _weigh_defanged(mention, style)
    elif mention.is_link or is_cited or (finding.type == "url" and _ARTICLE.search(finding.value)):
        if style.is_report and (is_cited or finding.type == "url"):
            yield Evidence.REFERENCE
    elif cue is not Cue.NEUTRAL and not (cue is Cue.VERSION and finding.type == "ipv4"):
        yield from _weigh_live(mention, style)


def _weigh_defanged(mention: Presentation, style: Style) -> Iterator[Evidence]:
    finding = mention.finding
    is_cited = mention.section == "references" or mention.cue is Cue.REFERENCE
    if mention.section == "indicators":
        yield from (Evidence.DEFANGED, Evidence.INDICATOR_SECTION)
    elif mention.cue is Cue.MALICIOUS:
        yield from (Evidence.DEFANGED, Evidence.CALLED_MALICIOUS)
    elif finding.type == "url" and is_cited and _ARTICLE.search(finding.value):
        yield Evidence.REFERENCE
    elif finding.type == "email" and mention.is_spelled_out and not style.is_about_threats:
        return
    elif finding.type in ("url", "cidr", *_HOSTS) or (style.is_report and not is_cited):
        yield Evidence.DEFANGED


def _weigh_live(mention: Presentation, style: Style) -> Iterator[Evidence]:
    finding = mention.finding
    if finding.type == "domain" and style.defangs and finding.value.endswith(_FILE_SUFFIXES):
        return
    is_clickable = finding.type in _CLICKABLE or finding.type in HANDLE_TYPES
    if mention.section == "indicators" and (mention.is_listed or not is_clickable):
        yield Evidence.INDICATOR_SECTION
    elif not style.is_report:
        return
    elif mention.cue is Cue.MALICIOUS and not (is_clickable and style.defangs):
        yield Evidence.CALLED_MALICIOUS
    elif style.is_about_threats and finding.type in HASH_TYPES:
        yield Evidence.REPORTED_HASH
    elif style.is_about_threats and _is_traced(mention, style):
        yield Evidence.REPORTED_ADDRESS


def _is_traced(mention: Presentation, style: Style) -> bool:
    finding = mention.finding
    if finding.type in ("url", "domain") and mention.cue is Cue.INVENTORY:
        return mention.is_listed and not style.defangs
    if finding.type == "url":
        return bool(_PAYLOAD_URL.search(finding.value))
    if finding.type not in ("ipv4", "ipv6") or _VERSION_SHAPE.match(finding.value):
        return False
    return mention.is_listed or mention.cue is Cue.TRAFFIC
