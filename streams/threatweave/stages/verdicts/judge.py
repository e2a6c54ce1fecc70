"""Weighs what a document says about each value against what is known of it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from msgspec.structs import replace

from threatweave.domain.doc import Doc
from threatweave.domain.documents import ParsedText
from threatweave.domain.entities import HASH_TYPES, Finding, Verdict
from threatweave.domain.events import DocumentRef
from threatweave.knowledge.warning_lists import (
    LOOK_UP_SERVICES,
    Listing,
    Standing,
    WarningLists,
)
from threatweave.stages.verdicts.cues import threat_words
from threatweave.stages.verdicts.evidence import VERDICTS, Evidence, Style, weigh
from threatweave.stages.verdicts.mentions import read_mentions
from threatweave.text.spacing import evenly_spaced

_NOT_INDICATORS = ("cve", "cwe", "attack_technique")
_ADDRESS_TYPES = ("ipv4", "ipv6", "cidr")
_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#@]*@)?(\[[^]]*\]|[^/?#:]*)(?::\d*)?(.*)", re.I)
_OPEN_TO_ALL = (Standing.OPEN_SUBDOMAINS, Standing.OPEN_PATHS)
_DEFANGED = {Evidence.DEFANGED}
_ACCUSATIONS = {Evidence.INDICATOR_SECTION, Evidence.CALLED_MALICIOUS}
_CONFLICT = Verdict("unknown", "defanged, but also on a list of popular sites")
_UNKNOWN = Verdict("unknown", "the document only mentions it")


class VerdictStage:
    """Holds only the warning lists, so one serves every document and thread."""

    def __init__(self) -> None:
        self._lists = WarningLists()

    def __call__(self, docs: Sequence[Doc]) -> None:
        for doc in docs:
            doc.verdicts = self._verdicts(doc)

    def _verdicts(self, doc: Doc) -> dict[tuple[str, str], Verdict]:
        """A verdict for each (type, value) among the findings of the rules."""
        document, parsed, findings = doc.reference, doc.parsed, doc.findings
        verdicts = {
            (finding.type, finding.value): Verdict("unknown", "a catalogue id, not an indicator")
            for finding in findings
            if finding.type in _NOT_INDICATORS
        }
        indicators = [finding for finding in findings if finding.type not in _NOT_INDICATORS]
        if not indicators:
            return verdicts
        parsed = replace(parsed, text=evenly_spaced(parsed.text))
        style = _style(document, parsed, indicators)
        evidence: defaultdict[tuple[str, str], set[Evidence]] = defaultdict(set)
        for mention in read_mentions(parsed, indicators):
            evidence[mention.finding.type, mention.finding.value].update(weigh(mention, style))
        case = _Case(document, self._lists)
        return verdicts | {key: case.decide(*key, found) for key, found in evidence.items()}


class _Case:
    def __init__(self, document: DocumentRef, lists: WarningLists) -> None:
        self._document = document
        self._lists = lists
        self._host_listing = cache(lists.host)

    def decide(self, entity_type: str, value: str, evidence: set[Evidence]) -> Verdict:
        host, has_path = _host(entity_type, value)
        # Nobody defangs their own pages, so a defanged name under the site is somebody else's.
        is_disowned = evidence & _DEFANGED and (has_path or host != self._publisher_site)
        if self._is_publisher(host) and not is_disowned:
            return Verdict("benign", "the publisher's own site")
        listing = None if entity_type == "email" else self._listing(entity_type, value, host)
        if listing is None:
            return _strongest(evidence) or _UNKNOWN
        listed = Verdict("benign", f"on the {listing.name} warning list")
        if listing.standing is Standing.PLACEHOLDER:
            return _strongest(evidence) or listed
        if listing.standing is Standing.NEVER_MALICIOUS:
            return listed
        if has_path:
            return _page_of_listed_host(listing, evidence) or listed
        if listing.standing is not Standing.POPULAR:
            return listed
        accused = _strongest(evidence & _ACCUSATIONS)
        return accused or (_CONFLICT if evidence & _DEFANGED else listed)

    def _listing(self, entity_type: str, value: str, host: str | None) -> Listing | None:
        if entity_type in HASH_TYPES:
            return self._lists.exact(value)
        if entity_type in _ADDRESS_TYPES:
            return self._lists.network(value)
        if host is None:
            return None
        if host[-1:].isdigit() or ":" in host:
            return self._lists.network(host)
        return self._host_listing(host)

    def _is_publisher(self, host: str | None) -> bool:
        site = self._publisher_site
        return bool(site and host and f".{host}".endswith(f".{site}"))

    @cached_property
    def _publisher_site(self) -> str | None:
        """A crawled page's site is no publisher to trust, nor is one where anybody can post."""
        if self._document.kind != "report" or not self._document.url:
            return None
        host, _ = _host("url", self._document.url)
        listing = self._lists.host(host) if host else None
        if not host or (listing and listing.standing in _OPEN_TO_ALL):
            return None
        site = re.sub(r"^(?:www|blogs?|news|research|labs|unit42|ti|cert)\.(?=.+\.)", "", host)
        above = self._lists.exact(site)
        return host if above and above.standing in _OPEN_TO_ALL else site


def _strongest(evidence: set[Evidence]) -> Verdict | None:
    return VERDICTS[min(evidence)] if evidence else None


def _page_of_listed_host(listing: Listing, evidence: set[Evidence]) -> Verdict | None:
    """A list vouches for a host, not for what somebody put there."""
    if listing.standing is Standing.RESEARCH:
        is_tool = listing.name == LOOK_UP_SERVICES and not evidence & _ACCUSATIONS
        return _strongest(evidence) if evidence & _DEFANGED and not is_tool else None
    return _strongest(evidence - {Evidence.REPORTED_ADDRESS}) or _UNKNOWN


def _host(entity_type: str, value: str) -> tuple[str | None, bool]:
    """The value's host, and whether a path or a query follows it."""
    if entity_type == "domain":
        return value, False
    if entity_type == "email":
        return value.rpartition("@")[2], False
    if entity_type == "url" and (url := _URL.match(value)):
        return url[1].lower().strip("[]."), bool(url[2].strip("/"))
    return None, False


def _style(document: DocumentRef, parsed: ParsedText, findings: Sequence[Finding]) -> Style:
    defanged = {f.value for f in findings if f.defanged and f.type in ("domain", "ipv4")}
    # One word tells the subject of a post; a long article may use a few in passing.
    enough = min(1 + len(parsed.text) // 1500, 3)
    defangs = len(defanged) >= 2
    return Style(
        is_report=document.kind == "report",
        defangs=defangs,
        is_about_threats=defangs or threat_words(parsed.text, enough=enough) >= enough,
    )
