"""What the page shows of one document."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from markupsafe import Markup

from threatweave.domain.documents import Span
from threatweave.domain.entities import IDENTIFIER_TYPES
from threatweave.domain.events import Enrichment, Entity, Label
from threatweave.export.defang import defang_value
from threatweave.export.diagram import Diagram
from threatweave.export.highlight import Highlighter, family
from threatweave.export.overview import Overview

_TACTIC_ORDER = (
    *("reconnaissance", "resource-development", "initial-access", "execution", "persistence"),
    *("privilege-escalation", "defense-evasion", "stealth", "defense-impairment"),
    *("credential-access", "discovery", "lateral-movement", "collection", "command-and-control"),
    *("exfiltration", "impact"),
)
_FAMILY_NAMES = {
    "malicious": "Malicious",
    "indicator": "Unknown",
    "benign": "Benign",
    "identifier": "Identifiers",
    "actor": "Actors",
    "malware": "Malware, tools",
    "attack": "Attacks",
    "sensitive": "Sensitive",
    "other": "Other",
}
_NAMED_BY_RULE = ("cve", "cwe", "attack_technique")
_HAN = re.compile("[\u4e00-\u9fff]")
_QUOTE_LENGTH = 400


class DocumentView:
    """One enrichment, sorted into the sections of the page."""

    def __init__(self, enrichment: Enrichment, element_id: str) -> None:
        self.id = element_id
        self.event = enrichment.document
        self.document = self.event.document
        self._text = enrichment.text
        self._entities = [event.entity for event in enrichment.entities]
        self._highlighter = Highlighter(self._text, self._entities)
        self.safe = self._highlighter.safe
        self.overview = Overview(self._entities, self.event.relations)
        self.diagram = Diagram(self.overview)
        document = self.document
        self.title = self.safe(document.title or document.source or document.id)
        self.url = defang_value("url", document.url or "")
        self.techniques = [label for label in self.event.labels if label.scheme == "attack"]
        self.topics = [label for label in self.event.labels if label.scheme != "attack"]
        self.values: dict[str, list[Entity]] = defaultdict(list)
        self.names: dict[str, list[Entity]] = defaultdict(list)
        for entity in sorted(self._entities, key=lambda entity: entity.type):
            if entity.verdict == "malicious":
                self.values["malicious"].append(entity)
            elif entity.method != "rule" or entity.type in _NAMED_BY_RULE:
                self.names[entity.type].append(entity)
            elif entity.type in IDENTIFIER_TYPES and entity.verdict == "unknown":
                self.values["identifier"].append(entity)
            else:
                self.values[entity.verdict].append(entity)
        self.malicious = self.values["malicious"]

    @cached_property
    def language(self) -> str:
        """Browsers choose the shapes of Han characters by it. Empty means unknown."""
        sample = self._text[:5000]
        return "zh-Hans" if 10 * len(_HAN.findall(sample)) > len(sample) else ""

    @property
    def legend(self) -> dict[str, str]:
        shown = self._highlighter.families
        return {key: name for key, name in _FAMILY_NAMES.items() if key in shown}

    @property
    def names_by_type(self) -> list[tuple[str, list[Entity]]]:
        """Threats first, and within a type the most mentioned name."""
        order = list(_FAMILY_NAMES)
        kinds = sorted(
            self.names, key=lambda kind: (order.index(family(self.names[kind][0])), kind)
        )
        return [(k, sorted(self.names[k], key=lambda e: -e.mention_count)) for k in kinds]

    @property
    def leaf_techniques(self) -> list[Label]:
        """A parent that only repeats its sub-technique is left out."""
        parents = {label.id.partition(".")[0] for label in self.techniques if "." in label.id}
        return [label for label in self.techniques if label.id not in parents]

    @property
    def tactics(self) -> dict[str, list[Label]]:
        """In the order of an attack. A technique stands under each of its tactics."""
        columns: dict[str, list[Label]] = {tactic: [] for tactic in _TACTIC_ORDER}
        for label in sorted(self.leaf_techniques, key=lambda label: -label.score):
            for tactic in label.tactics or ["other"]:
                columns.setdefault(tactic, []).append(label)
        return {name.replace("-", " "): labels for name, labels in columns.items() if labels}

    def link(self, entity: Entity, evidence: Span | None = None) -> str:
        """To the sentence that says something of the entity, or else to its first mention."""
        if evidence:
            return self.link_to(evidence)
        return f"#{self._anchor_id(entity.mentions[0].start if entity.mentions else 0)}"

    def link_to(self, span: Span) -> str:
        return f"#{self._anchor_id(span.start)}"

    def quote(self, span: Span) -> Markup:
        end = min(span.end, span.start + _QUOTE_LENGTH)
        return self._highlighter.html(span.start, end) + ("…" if end < span.end else "")

    def passages(self) -> Iterator[tuple[str, Markup]]:
        """The text, cut at each place that a link leads to."""
        starts = {0, *(mention.start for e in self._entities for mention in e.mentions[:1])}
        starts.update(span.start for label in self.techniques for span in label.evidence[:1])
        starts.update(span.start for claim in self.event.relations for span in claim.evidence[:1])
        cuts = sorted({self._highlighter.anchor(start) for start in starts})
        for start, end in pairwise([*cuts, len(self._text)]):
            yield self._anchor_id(start), self._highlighter.html(start, end)

    def _anchor_id(self, position: int) -> str:
        return f"{self.id}-{self._highlighter.anchor(position)}"
