"""IP addresses and networks, told apart from versions, section numbers, times and code."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import IPV4_SHAPE, normal_ipv4, normal_ipv6
from threatweave.extract.recognisers.urls import read_schemeless
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import CYRILLIC_CAPITALS, HAN, any_of, any_word, before
from threatweave.lexicons import lexicon

_WORDS = lexicon("value_contexts")
_VERSION_WORD = any_word(_WORDS["version"])
_NAMED_VERSION = re.compile(
    rf"{_VERSION_WORD}(?>(?:[ \t:：=.,、，\"'*(（<>≤≥~-]"
    rf"|[0-9]++\.[0-9.]++|{any_word(_WORDS['version_glue'])}){{0,12}})\Z"
)
_VERSION_FOLLOWS = re.compile(rf"(?i) ?\(?{any_of(_WORDS['after_version'])}")
_CUE = re.compile(
    rf"(?P<network>{any_word(_WORDS['network'])})"
    rf"|{any_word([*_WORDS['version'], *_WORDS['version_hint']])}|[<≤]=?(?= )"
)
_PRODUCT = re.compile(r"(?:[a-z,] |[^ -~\n] ?)[A-Z][A-Za-z]+ \Z|[A-Z][a-z]+[A-Z][A-Za-z]* \Z")
_USER_AGENT = re.compile(r"(?<![\w/.])[A-Z][A-Za-z-]{2,}/\Z")
_VERSION_LIST = re.compile(r"(?:[0-9]\.0[,、] ?|[a-z][-_]|[a-z] <)\Z")
_HEADING = re.compile(r"(?:\A|\n)[#* ]*\Z")
_TITLE = re.compile(rf"\.? ?(?:[A-Z][a-z]|[{CYRILLIC_CAPITALS}{HAN}])")
_RESOLVERS = frozenset(
    ("1.1.1.1", "1.0.0.1", "4.2.2.2", "8.8.4.4", "8.8.8.8", "9.9.9.9", "0.0.0.0")
)
_PREFIX_LENGTH = re.compile(r"/([0-9]{1,3})(?![A-Za-z0-9/]|\.[A-Za-z0-9])")
_PORT = re.compile(r":[0-9]")


def _is_version(text: str, start: int, end: int, address: str) -> bool:
    if _PORT.match(text, end):
        return False
    lead = before(text, start, 60)
    lowered = lead.lower()
    if _NAMED_VERSION.search(lowered, len(lead) - 40) or _VERSION_FOLLOWS.match(text, end):
        return True
    if lead.endswith("/") and _USER_AGENT.search(lead):
        return True
    # Weaker signs count only against numbers as small as versions have, and addresses seldom.
    first, second, third, last = map(int, address.split("."))
    if first > 30 or second > 20 or address in _RESOLVERS:
        return False
    if first == 10 and (last > 0 or third == 0):
        return False
    if cues := list(_CUE.finditer(lowered)):
        return not cues[-1].lastgroup and third <= 60
    if (last == 0 and not text.startswith("/", end)) or _VERSION_LIST.search(lead):
        return True
    if _HEADING.search(lead):
        return max(first, second, third, last) <= 12 and _TITLE.match(text, end) is not None
    return third <= 20 and _PRODUCT.search(lead) is not None


def _read_ipv4(source: Refanged, match: re.Match[str]) -> list[Hit]:
    written = match[0].lstrip("IPip")
    start, end = match.end() - len(written), match.end()
    text, address = source.text, normal_ipv4(written)
    if not source.is_defanged(start, end) and _is_version(text, start, end, address):
        return []
    if (length := _PREFIX_LENGTH.match(text, end)) and int(length[1]) <= 32:
        return [Hit("cidr", f"{address}/{int(length[1])}", start, length.end())]
    return read_schemeless(source, Hit("ipv4", address, start, end))


def _read_ipv6(source: Refanged, match: re.Match[str]) -> list[Hit]:
    written = match[0] if match[0].endswith("::") else match[0].rstrip(":")
    start, end = match.start(), match.start() + len(written)
    groups = [group for group in written.split(":") if group]
    # Scopes in code (`Face::add`), slices (`[1::2]`) and EUI-64 addresses parse as IPv6 too.
    is_plausible = written == "::1" or (
        any(len(group) >= 4 and not group.isalpha() for group in groups)
        and (len(groups[0]) == 4 or len(groups) > 2)
    )
    if not is_plausible or not (address := normal_ipv6(written)):
        return []
    if (length := _PREFIX_LENGTH.match(source.text, end)) and int(length[1]) <= 128:
        return [Hit("cidr", f"{address}/{int(length[1])}", start, length.end())]
    hits = [Hit("ipv6", address, start, end)]
    if "." in address and "." in written:
        hits.append(Hit("ipv4", groups[-1], end - len(groups[-1]), end))
    return hits


IPV4 = Recogniser(
    r"\d\.\d+\.\d+\.\d",
    rf"(?<![0-9]\.)(?:IP|ip)?{IPV4_SHAPE}(?![A-Za-z0-9]|\.[a-z0-9]|-[a-z0-9-]{{1,63}}\.[a-z])",
    _read_ipv4,
)
IPV6 = Recogniser(
    "::|:[0-9a-fA-F]{1,4}:[0-9a-fA-F]{1,4}:",
    r"(?=[0-9A-Fa-f]{0,4}+:)(?![Cc]2:[23f])(?=[0-9A-Fa-f:]{0,35}?::|(?:[0-9A-Fa-f]{1,4}+:){7})"
    r"(?:[0-9A-Fa-f]{1,4}+:|::)[0-9A-Fa-f:]{1,45}+"
    r"(?:(?:\.[0-9]{1,3}){3})?(?![A-Za-z0-9])",
    _read_ipv6,
)
