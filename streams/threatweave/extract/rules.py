"""Finds indicators and identifiers by rule: refang, recognise shapes, read the words, map back."""

from collections.abc import Iterator
from functools import cache
from operator import attrgetter

import re2

from threatweave.domain.entities import Finding
from threatweave.domain.rule_types import RULE_TYPES
from threatweave.extract.allow import Allowed
from threatweave.extract.captions.reader import apply_captions
from threatweave.extract.cues.reader import apply_cues
from threatweave.extract.hits import Hit, HitIndex, refuse_too_many
from threatweave.extract.options import AllowList, RuleOptions
from threatweave.extract.recognisers.addresses import IPV4, IPV6
from threatweave.extract.recognisers.artefacts import (
    ASN,
    EXTENSION_ID,
    JA4,
    MAC,
    MUTEX,
    SSDEEP,
    USER_AGENT,
)
from threatweave.extract.recognisers.base import Scanner
from threatweave.extract.recognisers.catalogues import CVE, CWE, TECHNIQUE
from threatweave.extract.recognisers.encoded import ENCODED, FINGERPRINT, SAMPLE_NAME
from threatweave.extract.recognisers.mail import MAILBOX
from threatweave.extract.recognisers.names import DOTTED_NAME, PAGE_FURNITURE, QUOTED_FILE
from threatweave.extract.recognisers.paths import REGISTRY_KEY, SLASHED_PATH, WINDOWS_PATH
from threatweave.extract.recognisers.phones import PHONE, PHONE_LINK
from threatweave.extract.recognisers.profiles import PREFIXED_HANDLES
from threatweave.extract.recognisers.purls import PURL
from threatweave.extract.recognisers.urls import URL
from threatweave.extract.refang import Refanged

_NORMALISERS = {name: entry.normalise for name, entry in RULE_TYPES.items()}


@cache
def _scanner() -> Scanner:
    return Scanner(
        (
            *(URL, PAGE_FURNITURE, REGISTRY_KEY, WINDOWS_PATH, SLASHED_PATH, MAILBOX, IPV4, IPV6),
            *(*PREFIXED_HANDLES, PURL, MUTEX, USER_AGENT, MAC, SSDEEP, JA4, TECHNIQUE, FINGERPRINT),
            *(SAMPLE_NAME, DOTTED_NAME, QUOTED_FILE, CVE, CWE, ASN, EXTENSION_ID, ENCODED),
            *(PHONE, PHONE_LINK),
        ),
        inner=Scanner((CVE, CWE, TECHNIQUE, IPV4, EXTENSION_ID, ENCODED)),
    )


class RuleExtractor:
    """Takes time in proportion to the text, whatever it holds. Safe to share between threads."""

    def __init__(self, options: RuleOptions | None = None) -> None:
        options = options or RuleOptions()
        self._types = options.reported_types()
        self._patterns = [(each.type, re2.compile(each.pattern)) for each in options.patterns]
        self._allowed = Allowed(options.allow) if options.allow != AllowList() else None

    def find(self, text: str) -> list[Finding]:
        """Every mention, by start. A URL comes before the host and the handle inside it."""
        source = Refanged(text)
        hits = apply_captions(source, apply_cues(source, HitIndex(_scanner().scan(source))))
        for hit in hits:
            hit.value = _NORMALISERS[hit.type](hit.value)
        if self._patterns:
            both = (*self._user_hits(source), *hits)
            hits = list({(hit.type, hit.start, hit.end): hit for hit in both}.values())
        refuse_too_many(hits)
        hits.sort(key=attrgetter("start"))
        if allowed := self._allowed:
            hits = [hit for hit in hits if not allowed.covers(hit.type, hit.value)]
        findings = []
        for hit in hits:
            if hit.type in self._types:
                start, end, defanged = source.locate(hit.start, hit.end)
                defanged = defanged or hit.defanged
                findings.append(Finding(hit.type, hit.value, start, end, "rule", 1.0, defanged))
        return findings

    def _user_hits(self, source: Refanged) -> Iterator[Hit]:
        for kind, pattern in self._patterns:
            group = pattern.groupindex.get("value", 0)
            for match in pattern.finditer(source.utf8.decode()):
                if match[group]:
                    yield Hit(kind, match[group], *match.span(group))
