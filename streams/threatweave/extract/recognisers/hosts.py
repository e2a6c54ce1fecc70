"""Whether a string is a host, and of which type."""

import ipaddress
import re
from functools import cache, lru_cache
from pathlib import Path

from publicsuffixlist import PSLFILE, PublicSuffixList

from threatweave.extract.recognisers.checksums import is_onion_v3
from threatweave.extract.recognisers.vocabulary import UNLISTED_SUFFIXES

OCTET = "(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]{1,2})"
IPV4_SHAPE = rf"{OCTET}(?:\.{OCTET}){{3}}"

_IPV4 = re.compile(IPV4_SHAPE)
_ONION = re.compile(r"(?:[a-z0-9-]+\.)*([a-z2-7]{56}|[a-z2-7]{16})\.onion")
# Subdomains may hold underscores, as _dmarc does. A registered name may not.
_DOMAIN = re.compile(r"(?:[\w-]{1,63}+\.)*(?=[\w-]++\.)[^._-][^._]{0,62}+(?<!-)\.[\w-]{2,63}")


@cache
def _suffixes() -> PublicSuffixList:
    # The library would put every rule through IDNA, which takes a tenth of a cold start.
    icann = Path(PSLFILE).read_text(encoding="utf-8").partition("===END ICANN DOMAINS")[0]
    rules = [line for line in icann.splitlines() if not line.startswith("//")]
    rules += [rule.encode("idna").decode() for rule in rules if not rule.isascii()]
    return PublicSuffixList(rules, accept_unknown=False, accept_encoded_idn=False)


def is_public_suffix(name: str) -> bool:
    return bool(_suffixes().is_public(name))


@lru_cache(maxsize=2048)
def _is_top_level(label: str) -> bool:
    return label in UNLISTED_SUFFIXES or _suffixes().publicsuffix(f"a.{label}") is not None


def host_type(host: str) -> str | None:
    """`ipv4`, `onion` or `domain`, for a host in lower case."""
    return _short_host_type(host) if len(host) <= 253 else None


@lru_cache(maxsize=256)
def _short_host_type(host: str) -> str | None:
    suffix = host.rpartition(".")[2]
    if suffix.isdigit():
        return "ipv4" if _IPV4.fullmatch(host) else None
    if suffix == "onion":
        onion = _ONION.fullmatch(host)
        return "onion" if onion and (len(onion[1]) == 16 or is_onion_v3(onion[1])) else None
    if not _is_top_level(suffix) or not _DOMAIN.fullmatch(host):
        return None
    # A suffix such as co.uk is nobody's domain.
    return (
        None if len(suffix) == 2 and host.count(".") == 1 and is_public_suffix(host) else "domain"
    )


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
