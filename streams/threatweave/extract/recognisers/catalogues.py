"""Ids from the CVE, CWE and ATT&CK catalogues."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import LINE_BREAK

_DASH = rf"(?: ?[-_] ?(?:{LINE_BREAK})?| )"
_CVE = re.compile(rf"...{_DASH}?(1999|20[0-9]{{2}}){_DASH}([0-9]{{4,7}})(?![0-9])")
_CWE = re.compile(r"...(?: ?[-_:] ?| )?([0-9]{1,4})(?![A-Za-z0-9])")
# Enterprise and mobile techniques start at T1001, those of ICS at T0800.
_TECHNIQUE = re.compile(r"T(?:1[0-7]|0[89])[0-9]{2}(?:[./]0[0-9]{2})?|t1[0-7][0-9]{2}\.0[0-9]{2}")


def _read_cve(source: Refanged, match: re.Match[str]) -> list[Hit]:
    cve = _CVE.match(source.text, match.start())
    return [Hit("cve", f"CVE-{cve[1]}-{cve[2]}", *cve.span())] if cve else []


def _read_cwe(source: Refanged, match: re.Match[str]) -> list[Hit]:
    cwe = _CWE.match(source.text, match.start())
    return [Hit("cwe", f"CWE-{int(cwe[1])}", *cwe.span())] if cwe else []


def _read_technique(source: Refanged, match: re.Match[str]) -> list[Hit]:
    ids = _TECHNIQUE.finditer(source.text, *match.span())
    return [Hit("attack_technique", each[0].replace("/", "."), *each.span()) for each in ids]


CVE = Recogniser("(?i:c[vw]e)", "[Cc][Vv][Ee](?![A-Za-z])", _read_cve)
CWE = Recogniser("(?i:c[vw]e)", "[Cc][Ww][Ee](?![A-Za-z])", _read_cwe)
# A table that lost its cells' borders reads "ExecutionT1059.003Command and Scripting Interpreter".
TECHNIQUE = Recogniser(
    r"[Tt][01]\d{3}",
    rf"(?:[A-Z][a-z]{{4,15}})?(?:{_TECHNIQUE.pattern})"
    r"(?:(?=[A-Z][a-z]{2})|(?![A-Za-z0-9]|\.[a-z]))",
    _read_technique,
)
