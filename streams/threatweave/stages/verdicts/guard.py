"""What overrules a document: the warning lists, and its publisher's own site."""

import re
from functools import cache, cached_property
from typing import NamedTuple

from threatweave.domain.entities import HASH_TYPES, Finding, Verdict
from threatweave.domain.events import DocumentRef
from threatweave.domain.rule_types import rule_type
from threatweave.knowledge.warning_lists import LOOK_UP_SERVICES, Listing, Standing, WarningLists

OPEN_TO_ALL = (Standing.OPEN_SUBDOMAINS, Standing.OPEN_PATHS)

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#@]*@)?(\[[^]]*\]|[^/?#:]*)(?::\d*)?(.*)", re.I)
_LOCAL_NAME = Listing("local-name", Standing.NEVER_MALICIOUS)
_ACCUSED = Verdict("malicious", "")
_CONFLICT = Verdict("unknown", "defanged, but also on a list of popular sites")


class Charge(NamedTuple):
    """How plainly a document speaks against a value."""

    is_defanged: bool = False
    is_accused: bool = False
    """By an indicator section, or by the words around it."""
    is_owned: bool = False
    """It is called the attacker's own."""


class Guard:
    """For one document."""

    def __init__(self, document: DocumentRef, lists: WarningLists) -> None:
        self._document = document
        self._lists = lists
        self.listing = cache(self._listing)
        self._host_listing = cache(lists.host)

    def _listing(self, entity_type: str, value: str) -> Listing | None:
        if entity_type in HASH_TYPES:
            return self._lists.exact(value)
        if rule_type(entity_type).syntax == "ip":
            return self._lists.network(value)
        host, _ = host_of(entity_type, value)
        if host is None:
            return None
        if host[-1:].isdigit() or ":" in host:
            return None if entity_type == "email" else self._lists.network(host)
        listing = self._host_listing(host) if "." in host else _LOCAL_NAME
        if entity_type == "email":
            # Anybody can have a mailbox at a well-known host, but not at a security vendor.
            return listing if listing and listing.standing is Standing.RESEARCH else None
        return listing

    def check(self, entity_type: str, value: str, verdict: Verdict, charge: Charge) -> Verdict:
        """The document's verdict, or the one that overrules it."""
        host, has_path = host_of(entity_type, value)
        # Nobody defangs their own pages, so a defanged name under the site is somebody else's.
        is_disowned = charge.is_defanged and (has_path or host != self._publisher_site)
        if self._is_publisher(host) and not is_disowned:
            return Verdict("benign", "the publisher's own site")
        listing = self.listing(entity_type, value)
        if listing is None or _yields(listing, has_path, verdict, charge):
            return verdict
        if listing.standing is Standing.POPULAR and charge.is_defanged and verdict.name != "benign":
            return _CONFLICT
        return Verdict("benign", f"on the {listing.name} warning list")

    def clears(self, finding: Finding) -> bool:
        """Whether it is benign whatever the words around this mention say."""
        worst = Charge(finding.defanged, is_accused=True, is_owned=True)
        return self.check(finding.type, finding.value, _ACCUSED, worst) is not _ACCUSED

    def _is_publisher(self, host: str | None) -> bool:
        site = self._publisher_site
        return bool(site and host and f".{host}".endswith(f".{site}"))

    @cached_property
    def _publisher_site(self) -> str | None:
        """A crawled page's site is no publisher to trust, nor is one where anybody can post."""
        if self._document.kind != "report" or not self._document.url:
            return None
        host, _ = host_of("url", self._document.url)
        listing = self._lists.host(host) if host else None
        if not host or (listing and listing.standing in OPEN_TO_ALL):
            return None
        site = re.sub(r"^(?:www|blogs?|news|research|labs|unit42|ti|cert)\.(?=.+\.)", "", host)
        above = self._lists.exact(site)
        return host if above and above.standing in OPEN_TO_ALL else site


def _yields(listing: Listing, has_path: bool, verdict: Verdict, charge: Charge) -> bool:
    """Whether the list leaves the value to the document."""
    if listing.standing is Standing.NEVER_MALICIOUS:
        return False
    if listing.standing is Standing.PLACEHOLDER:
        return verdict.name != "unknown"
    if has_path:
        # A list vouches for a host, not for what somebody put there.
        is_tool = listing.name == LOOK_UP_SERVICES and not charge.is_accused
        return listing.standing is not Standing.RESEARCH or (charge.is_defanged and not is_tool)
    if listing.standing is Standing.POPULAR and charge.is_accused:
        return verdict.name == "malicious"
    return listing.is_inherited and charge.is_owned and verdict.name == "malicious"


def is_onion(entity_type: str, value: str) -> bool:
    return entity_type == "onion" or (host_of(entity_type, value)[0] or "").endswith(".onion")


def site_of(entity_type: str, value: str) -> str:
    """The last two labels of its host, or else the address or the value itself."""
    host = host_of(entity_type, value)[0] or value
    return host if host[-1:].isdigit() else ".".join(host.split(".")[-2:])


def host_of(entity_type: str, value: str) -> tuple[str | None, bool]:
    """The value's host, and whether a path or a query follows it."""
    if entity_type == "domain":
        return value, False
    if entity_type == "email":
        return value.rpartition("@")[2], False
    if entity_type == "url" and (url := _URL.match(value)):
        return url[1].lower().strip("[]."), bool(url[2].strip("/"))
    return None, False
