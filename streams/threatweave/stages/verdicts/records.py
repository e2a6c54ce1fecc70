"""Gathers all that a document shows about each of its values, and gives the rules' verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.entities import HASH_TYPES, Finding, Role, Verdict
from threatweave.domain.rule_types import rule_type, types_of
from threatweave.knowledge.warning_lists import WarningLists
from threatweave.stages.verdicts.evidence import (
    CLICKABLE_TYPES,
    VERDICTS,
    Evidence,
    Weighing,
    is_article,
    weigh,
)
from threatweave.stages.verdicts.guard import Charge, Guard, is_onion
from threatweave.stages.verdicts.lines import is_file, masked_text, read_lines
from threatweave.stages.verdicts.mentions import (
    Presentation,
    Zone,
    is_within,
    nested,
    read_mentions,
)
from threatweave.stages.verdicts.outline import LONGEST_PAUSE, draw_outline
from threatweave.stages.verdicts.roles import nearest_role, possible_roles, role_words
from threatweave.stages.verdicts.scope import ACCUSED, Stance
from threatweave.stages.verdicts.stances import OWN_ZONES, Stances, prevailing, stances_of
from threatweave.stages.verdicts.style import Style
from threatweave.text.front_matter import own_address_starts

ValueKey = tuple[str, str]
"""A finding's type and value."""

_FIRST_MENTIONS = 3
_ACCUSATIONS = {Evidence.INDICATOR_SECTION, Evidence.CALLED_MALICIOUS, Evidence.RANSOM_CONTACT}
_PLAINLY_NO_INDICATOR = (
    Evidence.CLEARED,
    Evidence.CALLED_BENIGN,
    Evidence.OTHER_DIGITS,
    Evidence.FILE_NAME,
    Evidence.DESK,
)
_SOUND_ELSEWHERE = {Evidence.CALLED_BENIGN, Evidence.SHARED_SERVICE, Evidence.IMITATED}
_CATALOGUE_TYPES = types_of("catalogue")
_MENTIONED = Verdict("unknown", "the document only mentions it")
_OUTSIDE = Verdict("unknown", "it stands outside the article")
_CATALOGUE_ID = Verdict("unknown", "a catalogue id, not an indicator")


class WeighedMention(NamedTuple):
    mention: Presentation
    stances: Stances
    stance: Stance | None
    roles: dict[Zone, list[Role]]
    role: Role | None
    """The one that is named nearest to it."""


@dataclass(slots=True)
class ValueRecord:
    key: ValueKey
    verdict: Verdict
    """By the rules, before the guard."""
    strongest: Evidence | None = None
    mentions: list[WeighedMention] = field(default_factory=list)
    """Those that stand by themselves in the article's text."""
    evidence: set[Evidence] = field(default_factory=set)
    holders: dict[ValueKey, bool] = field(default_factory=dict)
    """The URLs and paths whose host it is, and whether each is defanged."""

    @property
    def telling(self) -> list[WeighedMention]:
        """The first few mentions and the last, which is often the one in the list of indicators."""
        return self.mentions[:_FIRST_MENTIONS] + self.mentions[_FIRST_MENTIONS:][-1:]

    def decide(self) -> None:
        evidence = self.evidence
        if self.key[0] not in HASH_TYPES and any(map(_accuses_directly, self.mentions)):
            # A file is the same everywhere, but a legitimate host can be taken over.
            evidence = evidence - _SOUND_ELSEWHERE
        if evidence:
            self.strongest = min(evidence)
            self.verdict = VERDICTS[self.strongest]

    @property
    def is_settled(self) -> bool:
        """Whether the text is so plain that no model may contradict the rules."""
        if self.strongest in _PLAINLY_NO_INDICATOR:
            return True
        is_disarmed = Evidence.DEFANGED in self.evidence or is_onion(*self.key)
        return is_disarmed and self.verdict.name == "malicious" and self.charge.is_accused

    @property
    def charge(self) -> Charge:
        return Charge(
            is_defanged=Evidence.DEFANGED in self.evidence or any(self.holders.values()),
            is_accused=not _ACCUSATIONS.isdisjoint(self.evidence),
            is_owned=any(each.stance is Stance.OWNED for each in self.mentions),
        )


def _accuses_directly(weighed: WeighedMention) -> bool:
    is_own = any(weighed.stances.get(zone) in ACCUSED for zone in OWN_ZONES)
    return is_own and weighed.stance in ACCUSED and weighed.mention.is_listed


class Records:
    """Of one document. Only the lines around the values that may be malicious are read."""

    def __init__(self, doc: Doc, lists: WarningLists) -> None:
        self.doc = doc
        self.guard = Guard(doc.reference, lists)
        self.by_key = {
            key: ValueRecord(key, _CATALOGUE_ID if key[0] in _CATALOGUE_TYPES else _OUTSIDE)
            for key in dict.fromkeys((found.type, found.value) for found in doc.findings)
        }
        self.has_indicator_section = False
        self._values, self._links = self._sorted_out()
        if open_ := [value for value in self._values if not self.guard.clears(value)]:
            self._read(open_)
        for record in self.by_key.values():
            if record.evidence:
                record.decide()

    @cached_property
    def _text(self) -> str:
        return masked_text(self.doc, self._values, self._links)

    @cached_property
    def style(self) -> Style:
        return Style(self.doc, self._text)

    def of(self, finding: Finding) -> ValueRecord:
        return self.by_key[finding.type, finding.value]

    def _sorted_out(self) -> tuple[list[Finding], list[Finding]]:
        """The article's outermost values, and the live targets of its links."""
        doc, values, links = self.doc, [], []
        own_addresses = own_address_starts(doc.text)
        for group in nested([each for each in doc.findings if each.type not in _CATALOGUE_TYPES]):
            outer, *inner = group
            is_link = doc.text.endswith(("](", "]( ", "](<"), 0, outer.start)
            is_link |= is_within(doc.parsed.links, outer) or outer.start in own_addresses
            if is_link := is_link and not outer.defanged and not is_onion(outer.type, outer.value):
                self._cite(group)
            if is_within(doc.asides, outer):
                continue
            for finding in group:
                self.of(finding).verdict = _MENTIONED
            if is_link:
                links.append(outer)
                continue
            values.append(outer)
            for host in inner if outer.type in ("url", "file_path") else ():
                if rule_type(host.type).syntax in ("host", "ip"):
                    holders, key = self.of(host).holders, self.of(outer).key
                    holders[key] = holders.get(key, False) or outer.defanged
        return values, links

    def _cite(self, findings: Iterable[Finding]) -> None:
        for finding in findings if self.doc.reference.kind == "report" else ():
            if finding.type in CLICKABLE_TYPES:
                self.of(finding).evidence.add(Evidence.REFERENCE)

    def _read(self, open_: list[Finding]) -> None:
        text, values = self._text, self._values
        if not self.style.may_list_indicators:
            # Only an indicator section could accuse a file's name, or a live link to an article.
            articles = set(filter(is_article, open_))
            self._cite(articles)
            open_ = [value for value in open_ if not (is_file(value) or value in articles)]
        if not open_:
            return
        reach = LONGEST_PAUSE["indicators" if self.style.may_list_indicators else "footer"]
        lines = list(read_lines(self.doc, text, values, [value.start for value in open_], reach))
        draw_outline(text, lines)
        self.has_indicator_section = any(line.section == "indicators" for line in lines)
        starts = {value.start for value in open_}
        wanted = (line for line in lines if any(v.start in starts for v in values[line.values]))
        alike: dict[int, WeighedMention] = {}
        for mention in read_mentions(self.doc, text, wanted, values):
            if mention.finding.start in starts:
                if mention.wording not in alike:
                    alike[mention.wording] = _weighed(mention)
                self._add(WeighedMention(mention, *alike[mention.wording][1:]))

    def _add(self, weighed: WeighedMention) -> None:
        record = self.of(weighed.mention.finding)
        listing = self.guard.listing(*record.key)
        record.evidence.update(
            weigh(Weighing(weighed.mention, weighed.stance, listing, self.style))
        )
        record.mentions.append(weighed)


def _weighed(mention: Presentation) -> WeighedMention:
    finding = mention.finding
    stances = stances_of(
        mention, is_clickable=finding.type in CLICKABLE_TYPES and not finding.defanged
    )
    roles = role_words(mention) if possible_roles(finding.type) else {}
    stance, role = prevailing(mention, stances), nearest_role(mention, roles)
    return WeighedMention(mention, stances, stance, roles, role)
