"""Gathers all that a document shows about each of its values, and gives the rules' verdict."""

from dataclasses import dataclass, field
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.entities import HASH_TYPES, Finding, Verdict
from threatweave.domain.rule_types import rule_type
from threatweave.knowledge.warning_lists import Listing, WarningLists
from threatweave.stages.verdicts.evidence import (
    CLICKABLE_TYPES,
    VERDICTS,
    Evidence,
    Weighing,
    weigh,
)
from threatweave.stages.verdicts.guard import Charge, Guard, is_onion
from threatweave.stages.verdicts.lines import masked_text, read_lines
from threatweave.stages.verdicts.mentions import Presentation, is_within, nested, read_mentions
from threatweave.stages.verdicts.outline import draw_outline
from threatweave.stages.verdicts.scope import ACCUSED, Stance
from threatweave.stages.verdicts.stances import OWN_ZONES, Stances, prevailing, stances_of
from threatweave.stages.verdicts.style import Style, style_of

ValueKey = tuple[str, str]
"""A finding's type and value."""

MENTIONED = Verdict("unknown", "the document only mentions it")

_ACCUSATIONS = {Evidence.INDICATOR_SECTION, Evidence.CALLED_MALICIOUS, Evidence.RANSOM_CONTACT}
_PLAINLY_NO_INDICATOR = (
    Evidence.CLEARED,
    Evidence.CALLED_BENIGN,
    Evidence.OTHER_DIGITS,
    Evidence.FILE_NAME,
)
_OUTSIDE = Verdict("unknown", "it stands outside the article")
_CATALOGUE_ID = Verdict("unknown", "a catalogue id, not an indicator")


class WeighedMention(NamedTuple):
    mention: Presentation
    stances: Stances
    stance: Stance | None
    evidence: frozenset[Evidence]


@dataclass(slots=True)
class ValueRecord:
    key: ValueKey
    listing: Listing | None
    mentions: list[WeighedMention] = field(default_factory=list)
    """Those that stand by themselves in the article's text."""
    evidence: set[Evidence] = field(default_factory=set)
    holders: dict[ValueKey, bool] = field(default_factory=dict)
    """The URLs and paths whose host it is, and whether each is defanged."""
    is_in_article: bool = False

    @property
    def strongest(self) -> Evidence | None:
        evidence = self.evidence
        if self.key[0] not in HASH_TYPES and any(map(_accuses_directly, self.mentions)):
            # A file is the same everywhere, but a legitimate host can be taken over.
            evidence = evidence - {
                Evidence.CALLED_BENIGN,
                Evidence.SHARED_SERVICE,
                Evidence.IMITATED,
            }
        return min(evidence, default=None)

    @property
    def is_settled(self) -> bool:
        """Whether the text is so plain that no model may contradict the rules."""
        if self.strongest in _PLAINLY_NO_INDICATOR:
            return True
        is_disarmed = Evidence.DEFANGED in self.evidence or is_onion(*self.key)
        return is_disarmed and self.verdict.name == "malicious" and self.charge.is_accused

    @property
    def verdict(self) -> Verdict:
        """By the rules, before the guard."""
        if strongest := self.strongest:
            return VERDICTS[strongest]
        if rule_type(self.key[0]).family == "catalogue":
            return _CATALOGUE_ID
        return MENTIONED if self.is_in_article else _OUTSIDE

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
    """Of one document."""

    def __init__(self, doc: Doc, lists: WarningLists) -> None:
        self.doc = doc
        self.guard = Guard(doc.reference, lists)
        self.by_key = {
            key: ValueRecord(key, self.guard.listing(*key))
            for key in dict.fromkeys((found.type, found.value) for found in doc.findings)
        }
        groups, links = self._sorted_out(doc)
        values = [outer for outer, *_ in groups]
        text = masked_text(doc, values, links) if values else ""
        self.lines = lines = list(read_lines(doc, text, values))
        draw_outline(text, lines)
        self.style = style_of(doc, lines, has_onion=any(is_onion(*key) for key in self.by_key))
        for mention in read_mentions(doc, text, lines, groups):
            self._add(mention, self.style)

    def of(self, finding: Finding) -> ValueRecord:
        return self.by_key[finding.type, finding.value]

    def _sorted_out(self, doc: Doc) -> tuple[list[list[Finding]], list[Finding]]:
        """The article's values, each with those inside it; and the live targets of its links."""
        groups, links = [], []
        indicators = [f for f in doc.findings if rule_type(f.type).family != "catalogue"]
        for group in nested(indicators):
            outer = group[0]
            is_in_article = not is_within(doc.asides, outer)
            is_link = doc.text.endswith("](", 0, outer.start) or is_within(doc.parsed.links, outer)
            is_link = is_link and not outer.defanged and not is_onion(outer.type, outer.value)
            for finding in group:
                record = self.of(finding)
                record.is_in_article |= is_in_article
                if is_link and doc.reference.kind == "report" and finding.type in CLICKABLE_TYPES:
                    record.evidence.add(Evidence.REFERENCE)
            if is_in_article and is_link:
                links.append(outer)
            elif is_in_article:
                groups.append(group)
        return groups, links

    def _add(self, mention: Presentation, style: Style) -> None:
        finding = mention.finding
        record = self.of(finding)
        is_clickable = finding.type in CLICKABLE_TYPES and not finding.defanged
        stances = stances_of(mention, is_clickable=is_clickable)
        stance = prevailing(mention, stances)
        evidence = frozenset(weigh(Weighing(mention, stance, record.listing, style)))
        record.mentions.append(WeighedMention(mention, stances, stance, evidence))
        record.evidence |= evidence
        for inner in mention.inner if finding.type in ("url", "file_path") else ():
            if rule_type(inner.type).syntax in ("host", "ip"):
                holders = self.of(inner).holders
                holders[record.key] = holders.get(record.key, False) or finding.defanged
