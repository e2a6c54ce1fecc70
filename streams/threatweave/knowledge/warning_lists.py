"""The MISP warning lists that bear on a verdict, indexed for quick look-ups."""

import ipaddress
import tomllib
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from threatweave.knowledge.cache import cached_index, package_folder
from threatweave.knowledge.lists import newest_list, updated_lists


class Standing(IntEnum):
    NEVER_MALICIOUS = 0
    """Blocking it would do harm whatever a report says."""
    OPEN_SUBDOMAINS = 1
    """The host is sound, but anybody can have a name under it."""
    OPEN_PATHS = 2
    """The host is sound, but anybody can post there."""
    WELL_KNOWN = 3
    RESEARCH = 4
    """A vendor's blog, a sandbox or a look-up service: its pages are benign unless defanged."""
    POPULAR = 5
    """Benign unless a report accuses it in so many words."""
    PLACEHOLDER = 6
    """Reserved for documentation, where it stands in for any value, good or bad."""


class Listing(NamedTuple):
    name: str
    standing: Standing
    is_inherited: bool = False
    """The list holds a domain above the host, and not the host itself."""


LOOK_UP_SERVICES, MAIL_PROVIDERS = "whats-my-ip", "mail-provider"
_OWNERS_LISTS = ("microsoft", "microsoft-office365", "google")
# The first list that holds a value speaks for it. Cloud, VPN and open-resolver ranges are left
# out on purpose: attackers rent and hijack those addresses.
_HOST_LISTS = {
    "rfc6761": Standing.PLACEHOLDER,
    **dict.fromkeys(
        ("lots-project", "digitalside", "url-shortener", "link-in-bio", "public-ipfs-gateways"),
        Standing.OPEN_PATHS,
    ),
    **dict.fromkeys((*_OWNERS_LISTS, "alexa", "moz-top500"), Standing.WELL_KNOWN),
    **dict.fromkeys(
        ("security-provider-blogpost", "automated-malware-analysis", LOOK_UP_SERVICES),
        Standing.RESEARCH,
    ),
    **dict.fromkeys(("microsoft-win10-connection-endpoints", "cisco_top5k"), Standing.WELL_KNOWN),
    **dict.fromkeys(
        ("tranco10k", "majestic_million", "cisco_top20k", "bank-website", "university_domains"),
        Standing.POPULAR,
    ),
}
_OWN_LISTS = Path(__file__).with_name("shared_hosts.toml")
_HASH_LISTS = dict.fromkeys(
    ("empty-hashes", "common-ioc-false-positive", "eicar.com", "ti-falsepositives"),
    Standing.NEVER_MALICIOUS,
) | dict.fromkeys(("mozilla-CA", "mozilla-IntermediateCA"), Standing.NEVER_MALICIOUS)
_NETWORK_LISTS = {
    "rfc3849": Standing.PLACEHOLDER,
    **dict.fromkeys(
        ("rfc1918", "rfc5735", "rfc6598", "multicast", "ipv6-linklocal"), Standing.NEVER_MALICIOUS
    ),
    **dict.fromkeys(("sinkholes", "cloudflare", "fastly", "akamai", "googlebot"), Standing.POPULAR),
}
# Reports and exercises put these in place of real malicious addresses.
_DOCUMENTATION = ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")
_LOCAL_IPV6 = ("::/127", "fc00::/7")
_PUBLIC_RESOLVERS = (
    *("8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9", "208.67.222.222", "208.67.220.220"),
    *("114.114.114.114", "223.5.5.5", "223.6.6.6", "119.29.29.29", "180.76.76.76", "77.88.8.8"),
    *("2001:4860:4860::8888", "2001:4860:4860::8844", "2606:4700:4700::1111"),
)


class _Index(msgspec.Struct):
    listings: list[Listing]
    values: dict[str, int]
    """From a host, a hash or a network's key to a place in `listings`."""
    prefix_lengths: dict[int, list[int]]
    """For each IP version, longest first."""


class WarningLists:
    def exact(self, value: str) -> Listing | None:
        """The listing of a host or a hash."""
        place = self._index.values.get(value)
        return None if place is None else self._index.listings[place]

    def host(self, host: str) -> Listing | None:
        """The host's own listing, or the weaker one that it takes from a domain above it."""
        spellings = (host, host.removeprefix("www."))
        if own := [listing for name in spellings if (listing := self.exact(name))]:
            return min(own, key=lambda listing: listing.standing)
        labels = host.split(".")
        parents = (".".join(labels[cut:]) for cut in range(1, len(labels) - 1))
        listings = [listing for parent in parents if (listing := self.exact(parent))]
        if not listings or any(found.standing is Standing.OPEN_SUBDOMAINS for found in listings):
            return None
        nearest = listings[0]._replace(is_inherited=True)
        if nearest.name in _OWNERS_LISTS or nearest.standing >= Standing.RESEARCH:
            return nearest
        return nearest._replace(standing=Standing.POPULAR)

    def network(self, address: str) -> Listing | None:
        """The listing of the narrowest network that holds the whole address or CIDR block."""
        try:
            block = ipaddress.ip_network(address, strict=False)
        except ValueError:
            return None
        version, number = block.version, int(block.network_address)
        for length in self._index.prefix_lengths[version]:
            if length <= block.prefixlen and (found := self.exact(_key(version, number, length))):
                return found
        return None

    @cached_property
    def _index(self) -> _Index:
        return cached_index(
            "warning-lists",
            _Index,
            _build_index,
            packages=("pymispwarninglists", "publicsuffixlist"),
            sources=(*updated_lists(), Path(__file__), _OWN_LISTS),
        )


def _build_index() -> _Index:
    listings: list[Listing] = []
    values: dict[str, int] = {}
    lengths: dict[int, set[int]] = {4: set(), 6: set()}
    for listing, listed in _value_lists():
        for value in listed:
            values.setdefault(value.lower().strip("."), len(listings))
        listings.append(listing)
    for listing, networks in _network_lists():
        for block in (ipaddress.ip_network(network, strict=False) for network in networks):
            key = _key(block.version, int(block.network_address), block.prefixlen)
            values.setdefault(key, len(listings))
            lengths[block.version].add(block.prefixlen)
        listings.append(listing)
    return _Index(
        listings, values, {v: sorted(found, reverse=True) for v, found in lengths.items()}
    )


def _value_lists() -> Iterator[tuple[Listing, list[str]]]:
    lists = {name: newest_list(name).values for name in _HOST_LISTS | _HASH_LISTS}
    own = tomllib.loads(_OWN_LISTS.read_text(encoding="utf-8"))
    known = {value.strip(".") for name in _HOST_LISTS for value in lists[name]}
    suffixes = package_folder("publicsuffixlist") / "public_suffix_list.dat"
    public, _, private = suffixes.read_text(encoding="utf-8").partition("BEGIN PRIVATE DOMAINS")
    rules = private.splitlines()
    shared = [
        *(rule.removeprefix("*.") for rule in rules if "." in rule and rule[0] not in "/!"),
        *(value for value in lists["lots-project"] if value.startswith(".")),
        *own["tenant_domains"],
    ]
    # Most of this list is private people's domains, which are not known to be sound themselves.
    dynamic = [value for value in newest_list("dynamic-dns").values if value.strip(".") in known]
    # A registry's suffix, such as gov.pk, is popular without vouching for any name under it.
    registries = set(public.splitlines())
    lists = {name: [v for v in found if v not in registries] for name, found in lists.items()}
    yield Listing("dynamic-dns", Standing.OPEN_SUBDOMAINS), dynamic
    yield Listing("shared-hosting", Standing.OPEN_SUBDOMAINS), shared
    yield Listing("shared-hosting", Standing.OPEN_PATHS), own["open_sites"]
    yield Listing("blockchain-node", Standing.WELL_KNOWN), own["public_nodes"]
    yield Listing("security-research", Standing.RESEARCH), own["research_sites"]
    yield Listing(MAIL_PROVIDERS, Standing.WELL_KNOWN), own["mail_providers"]
    for name, standing in (_HOST_LISTS | _HASH_LISTS).items():
        yield Listing(name, standing), lists[name]


def _network_lists() -> Iterator[tuple[Listing, list[str]]]:
    yield Listing("rfc5735", Standing.PLACEHOLDER), list(_DOCUMENTATION)
    yield Listing("ipv6-local", Standing.NEVER_MALICIOUS), list(_LOCAL_IPV6)
    yield Listing("public-dns", Standing.NEVER_MALICIOUS), list(_PUBLIC_RESOLVERS)
    for name, standing in _NETWORK_LISTS.items():
        yield Listing(name, standing), newest_list(name).values


def _key(version: int, address: int, length: int) -> str:
    return f"{version}/{length}/{address >> ((32 if version == 4 else 128) - length)}"
