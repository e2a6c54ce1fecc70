"""Scores verdicts, roles and `indicates` against an article's labels."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from threatweave.domain.entities import Verdict
from threatweave.stages.verdicts.model import JUDGED_TYPES
from threatweave.stages.verdicts.records import ValueKey
from threatweave_training.datasets.articles import ArticleLabels, LabelledIndicator
from threatweave_training.threats.scoring import AnswerKey

MOST_PER_DOCUMENT = 20
"""A document weighs at most as much as this many values, so one long list decides no score."""


class Tally(NamedTuple):
    """`right` of what was `said`, and `found` of what was `wanted`."""

    right: float = 0
    said: float = 0
    found: float = 0
    wanted: float = 0

    @classmethod
    def total(cls, documents: Iterable[Self]) -> Self:
        weighed = (
            [count * min(1, MOST_PER_DOCUMENT / max(each.said, each.wanted, 1)) for count in each]
            for each in documents
        )
        return cls(*map(sum, zip(*weighed, strict=True)))

    def __str__(self) -> str:
        precision, recall = self.right / (self.said or 1), self.found / (self.wanted or 1)
        f1 = 2 * precision * recall / (precision + recall or 1)
        return f"P {precision:.3f}  R {recall:.3f}  F1 {f1:.3f}  n {self.wanted:.0f}"


def comparable(value: str) -> str:
    """Labels write a URL with or without its scheme."""
    return re.sub(r"^\w+://", "", value.lower()).rstrip("/")


class IndicatorKey:
    """The right answers for one article."""

    def __init__(self, labels: ArticleLabels) -> None:
        self._rows = {comparable(row.value): row for row in labels.indicators}
        self._open_hosts = {
            re.split("[/:?]", value)[0]
            for value, row in self._rows.items()
            if row.malicious is not False
        }
        self._names = AnswerKey(labels)

    def row(self, value: str) -> LabelledIndicator:
        """A value with no row is not malicious, but the host of a malicious URL is open."""
        value = comparable(value)
        unlisted = LabelledIndicator(value, None if value in self._open_hosts else False)
        return self._rows.get(value, unlisted)

    def belongs(self, value: str, name: str) -> bool:
        return self._names.first_alias(name) in map(
            self._names.first_alias, self.row(value).indicates
        )

    def tallies(self, verdicts: Mapping[ValueKey, Verdict]) -> dict[str, Tally]:
        """Roles and names count on the values rightly found. One right name places a value."""
        said = {
            comparable(value): verdict
            for (kind, value), verdict in verdicts.items()
            if kind in JUDGED_TYPES and verdict.name == "malicious"
        }
        hits = {value: verdict for value, verdict in said.items() if self.row(value).malicious}
        false = sum(self.row(value).malicious is False for value in said)
        true = [row for row in self._rows.values() if row.malicious]
        roles = [role in self.row(v).roles for v, verdict in hits.items() for role in verdict.roles]
        names = {
            (value, self._names.first_alias(name.value)): self.belongs(value, name.value)
            for value, verdict in hits.items()
            for name in verdict.indicates
        }
        placed = {value for (value, _), is_right in names.items() if is_right}
        return {
            "verdicts": Tally(len(hits), len(hits) + false, len(hits), len(true)),
            "roles": Tally(sum(roles), len(roles), sum(roles), sum(len(row.roles) for row in true)),
            "indicates": Tally(
                sum(names.values()), len(names), len(placed), sum(bool(r.indicates) for r in true)
            ),
        }
