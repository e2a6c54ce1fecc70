"""Whether a string is a host, and of which type."""

import ipaddress
import re
from functools import cache, lru_cache
from pathlib import Path

from publicsuffixlist import PSLFILE

from threatweave.extract.recognisers.checksums import is_onion_v3
from threatweave.extract.recognisers.vocabulary import UNLISTED_SUFFIXES
from threatweave.extract.wording import LETTER, any_of

OCTET = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2})"
IPV4_SHAPE = rf"{OCTET}(?:\.{OCTET}){{3}}"

_IPV4 = re.compile(IPV4_SHAPE)
_ONION = re.compile(r"(?:[a-z0-9-]+\.)*([a-z2-7]{56}|[a-z2-7]{16})\.onion")
# Subdomains may hold underscores, as _dmarc does. A registered name may not. The vowel signs of
# Indic scripts are no \w.
_DOMAIN = re.compile(
    r"(?=[\w.\u0900-\u0e7f\u1b00-\u1b7f-]++\Z)"
    r"(?:[^.]{1,63}+\.)*[^._-][^._]{0,62}+(?<!-)\.[^.]{2,63}"
)
_SPACED = re.compile(f"[{LETTER}.*!-]+")


@cache
def _rules() -> frozenset[str]:
    """Those of the Public Suffix List that registries run, in Unicode and in Punycode."""
    # The library's own look-up would put every rule through IDNA: a tenth of a cold start.
    icann = Path(PSLFILE).read_text(encoding="utf-8").partition("===END ICANN DOMAINS")[0]
    rules = [line for line in icann.splitlines() if line and not line.startswith("//")]
    return frozenset(rules + [rule.encode("idna").decode() for rule in rules if not rule.isascii()])


@cache
def _top_level_domains() -> frozenset[str]:
    """Some, such as za, have no rule of their own."""
    return UNLISTED_SUFFIXES.union(rule.rpartition(".")[2] for rule in _rules())


@cache
def _unspaced_suffix() -> re.Pattern[str]:
    rules = [rule for rule in _rules() if not rule.isascii() and not _SPACED.fullmatch(rule)]
    return re.compile(rf"\.{any_of(map(re.escape, sorted(rules, key=len, reverse=True)))}")


def end_of_suffix(text: str, end: int) -> int:
    """Takes a host on through a suffix in a script that has no spaces to end it, if one follows."""
    if not text.startswith(".", end) or text[end + 1 : end + 2].isascii():
        return end
    suffix = _unspaced_suffix().match(text, end)
    return suffix.end() if suffix else end


def is_public_suffix(name: str) -> bool:
    """For a name of two labels or more."""
    rules = _rules()
    is_wild = f"*.{name.partition('.')[2]}" in rules and f"!{name}" not in rules
    return is_wild or name in rules


def host_type(host: str) -> str | None:
    """`ipv4`, `onion` or `domain`, for a host in lower case."""
    return _short_host_type(host) if len(host) <= 253 else None


@lru_cache(maxsize=1024)
def _short_host_type(host: str) -> str | None:
    suffix = host.rpartition(".")[2]
    if suffix.isdigit():
        return "ipv4" if _IPV4.fullmatch(host) else None
    if suffix == "onion":
        onion = _ONION.fullmatch(host)
        return "onion" if onion and (len(onion[1]) == 16 or is_onion_v3(onion[1])) else None
    if suffix not in _top_level_domains() or not _DOMAIN.fullmatch(host):
        return None
    # A suffix such as co.uk is nobody's domain.
    is_suffix = len(suffix) == 2 and host.count(".") == 1 and is_public_suffix(host)
    return None if is_suffix else "domain"


def normal_ipv4(address: str) -> str:
    """Logs pad octets with zeros to line them up; they don't mean octal."""
    if ".0" in address or address[0] == "0":
        return ".".join([octet.lstrip("0") or "0" for octet in address.split(".")])
    return address


def normal_ipv6(address: str) -> str | None:
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return None
    # Python writes mapped addresses in two ways, depending on its version.
    return f"::ffff:{parsed.ipv4_mapped}" if parsed.ipv4_mapped else parsed.compressed
