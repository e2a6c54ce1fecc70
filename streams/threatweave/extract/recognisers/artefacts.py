"""Values that their shape alone gives away: fuzzy hashes, JA4, ASNs, MACs, mutexes, user agents."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import any_of, before
from threatweave.lexicons import lexicon

_HEX = "[0-9A-Fa-f]"
_PAIR = f"{_HEX}{_HEX}"
MAC_SHAPE = rf"{_PAIR}(?::{_PAIR}){{5}}|{_PAIR}(?:-{_PAIR}){{5}}|{_HEX}{{4}}(?:\.{_HEX}{{4}}){{2}}"
_PRODUCT = r"[A-Za-z][\w.+-]{0,40}+/[vV]?[0-9](?:[\w+-]|\.(?=\w)){0,40}+"
_COMMENT = r"\((?:[ !#%-'*-\[\]-z]++|\([ -'*-z]{0,80}+\)){1,12}+\)"
_BARE_PRODUCT = any_of(lexicon("value_contexts")["bare_product"])
PRODUCTS_AND_COMMENTS = re.compile(
    rf"{_PRODUCT}(?: {{0,2}}{_COMMENT}| {{1,2}}(?!HTTP/|Mozilla/){_PRODUCT}"
    rf"| {_BARE_PRODUCT}\b){{0,16}}",
    re.ASCII,
)
"""The grammar of a user agent."""

_NOT_A_SYSTEM = frozenset(lexicon("value_contexts")["not_a_system"])
_SPACED_NUMBER = re.compile(r" ([0-9]{4,10})(?![A-Za-z0-9%]|[.,][0-9])")
_SHOUTED_WORD = re.compile(r"\b[A-Z]{2,} \Z")
_LARGEST_ASN = 2**32 - 1


def asn_of(digits: str) -> str | None:
    return f"AS{int(digits)}" if 0 < int(digits) <= _LARGEST_ASN else None


def _read_asn(source: Refanged, match: re.Match[str]) -> list[Hit]:
    text, (start, end) = source.text, match.span()
    # `AS 64500` is two words, and so may be the end of `SUCH AS 2024`.
    if match[0] == "AS":
        number = _SPACED_NUMBER.match(text, end)
        if not number or _SHOUTED_WORD.search(before(text, start, 12)):
            return []
        digits, end = number[1], number.end()
    else:
        digits = match[0].lstrip("ASN-")
    value = asn_of(digits)
    return [Hit("asn", value, start, end)] if value and value not in _NOT_A_SYSTEM else []


def _read_mac(_: Refanged, match: re.Match[str]) -> list[Hit]:
    """Six pairs of decimal digits are more often a time or a series of numbers."""
    has_letter = match[0].lower() != match[0].upper()
    is_mac = has_letter or (match[0].startswith("00") and match[0].strip("0:-."))
    return [Hit("mac", match[0], *match.span())] if is_mac else []


def _read_ssdeep(_: Refanged, match: re.Match[str]) -> list[Hit]:
    size, first, second = match[0].split(":")
    blocks, rest = divmod(int(size), 3)
    is_block_size = rest == 0 and blocks.bit_count() == 1
    is_mixed = first not in (first.lower(), first.upper(), first.title())
    is_hash = is_block_size and is_mixed and len(second) <= len(first)
    return [Hit("ssdeep", match[0], *match.span())] if is_hash else []


def _read_user_agent(source: Refanged, match: re.Match[str]) -> list[Hit]:
    agent = PRODUCTS_AND_COMMENTS.match(source.text, match.start())
    return [Hit("user_agent", agent[0], *agent.span())] if agent and "(" in agent[0] else []


def _read_mutex(_: Refanged, match: re.Match[str]) -> list[Hit]:
    name = match[0].rstrip(".!")
    return [Hit("mutex", name, match.start(), match.start() + len(name))]


def _read_extension_id(_: Refanged, match: re.Match[str]) -> list[Hit]:
    """It is a hash spelled with the letters a to p, so it holds most of them, in no order."""
    is_random = len(set(match[0])) >= 9 and "abcdefgh" not in match[0]
    return [Hit("extension_id", match[0], *match.span())] if is_random else []


# Not one of a longer run of pairs, such as a certificate's fingerprint.
MAC = Recogniser(
    rf"{_PAIR}[:-]{_PAIR}[:-]{_PAIR}[:-]{_PAIR}|{_HEX}\.{_HEX}{{4}}\.{_HEX}",
    rf"(?={_PAIR}(?:[:-]|{_PAIR}\.))(?<!\b{_PAIR}[:-])(?<!{_HEX}{{4}}\.)(?:{MAC_SHAPE})"
    rf"(?![A-Za-z0-9]|[-:]{_PAIR}\b|\.\w)",
    _read_mac,
)
ASN = Recogniser(
    r"\bASN?-?\d\d|\bAS \d{4}",
    r"AS(?<![-_/+.]AS)(?:N?-?[0-9]{3,10}+(?![A-Za-z_+=]|[-.][0-9])|(?= ))",
    _read_asn,
)
SSDEEP = Recogniser(
    r"\d:[A-Za-z0-9+/]{5,}:",
    r"[1-9][0-9]{0,9}+:[A-Za-z0-9+/]{5,64}+:[A-Za-z0-9+/]{1,64}+(?!:\w)",
    _read_ssdeep,
)
# JA4 itself, then those of servers (JA4S), HTTP (JA4H) and certificates (JA4X).
JA4 = Recogniser(
    "[0-9a-fA-F]{8}",
    r"(?=[a-z0-9]{7,12}+_)(?:[tqd][0-9sd][0-9][di][0-9]{4}[a-z0-9]{2}(?:_[0-9a-f]{12}){2}"
    r"|[tqd][0-9sd][0-9]{3}[a-z0-9]{2}_[0-9a-f]{4}_[0-9a-f]{12}"
    r"|[a-z]{2}[1-3][01][cn][rn][0-9]{2}[a-z0-9]{4}(?:_[0-9a-f]{12}){1,3}"
    r"|[0-9a-f]{12}(?:_[0-9a-f]{12}){2})(?![A-Za-z0-9]|[_.][A-Za-z0-9])",
    lambda _, match: [Hit("ja4", match[0], *match.span())],
)
USER_AGENT = Recogniser("Mozilla/", r"Mozilla/[0-9]", _read_user_agent)
MUTEX = Recogniser(
    r"\\",
    r"(?:Global(?<![\\.]Global)|\\(?:Sessions\\[0-9]\\)?BaseNamedObjects)(?:\\{1,4}Global)?\\{1,4}"
    r"[A-Za-z0-9_{$%][A-Za-z0-9_{}$%@#&!~.:-]{2,259}+(?!\\)",
    _read_mutex,
)
EXTENSION_ID = Recogniser("[A-Za-z0-9]{20}", "[a-p]{32}(?![A-Za-z0-9])", _read_extension_id)
