"""What the model is asked about each labelled document, with the right answers."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from threatweave.domain.entities import Verdict
from threatweave.stages.verdicts.features import FeatureRow
from threatweave.stages.verdicts.model import Decision
from threatweave.stages.verdicts.name_rows import NameRows
from threatweave.stages.verdicts.records import Records, ValueRecord
from threatweave.stages.verdicts.roles import possible_roles
from threatweave.stages.verdicts.stage import is_for_the_model
from threatweave.stages.verdicts.ties import Suspects
from threatweave.stages.verdicts.value_rows import ValueRows
from threatweave_training.datasets.articles import ArticleLabels
from threatweave_training.indicators.material import lay_on_labels
from threatweave_training.indicators.scoring import MOST_PER_DOCUMENT, IndicatorKey

_MOST_VALUES = 60
_MOST_NAMED_VALUES = 12
_NOISY_COPIES = 2


class Question(NamedTuple):
    row: FeatureRow
    answers: dict[str, bool]
    """By the model's output. The labels leave the others open."""
    weight: float
    """In a score."""
    emphasis: float
    """In training, where the values of one list teach little more than a few of them would."""
    subject: tuple[str, int]
    """The same for the rows of one value's names."""
    decision: Decision | None = None
    """What its answer on malice decides. None where the rules or the lists have the last word."""


def value_questions(
    records: Records, labels: ArticleLabels, rng: random.Random
) -> Iterator[Question]:
    """Whether each value is malicious, and in which roles."""
    key = IndicatorKey(labels)
    groups = [_labelled(records, key, is_malicious) for is_malicious in (True, False)]
    if not any(groups):
        return
    lay_on_labels(records.doc, labels, rng)
    row_of = ValueRows(records, Suspects(records.doc))
    for group in groups:
        for record, weight in _sample(group, _MOST_VALUES, rng):
            kind, value = record.key
            label = key.row(value)
            answers = {"malicious": bool(label.malicious)}
            if label.malicious:
                answers |= {role: role in label.roles for role in possible_roles(kind)}
            emphasis = weight / min(len(group), MOST_PER_DOCUMENT) ** 0.5
            decision = _decision(record, records)
            yield Question(row_of(record), answers, weight, emphasis, (value, 0), decision)


def name_questions(
    records: Records, labels: ArticleLabels, rng: random.Random
) -> Iterator[Question]:
    """Which names each malicious value belongs to, with the right names and with faulty ones."""
    key = IndicatorKey(labels)
    malicious = _labelled(records, key, True)
    for copy in range(1 + _NOISY_COPIES if malicious and labels.names else 0):
        lay_on_labels(records.doc, labels, rng if copy else None)
        rows_of = NameRows(records.doc.text, Suspects(records.doc), malicious)
        for record, weight in _sample(malicious, _MOST_NAMED_VALUES, rng):
            value, share = record.key[1], weight / (1 + _NOISY_COPIES)
            emphasis = share / min(len(malicious), MOST_PER_DOCUMENT) ** 0.5
            for suspect, row in rows_of(record).items():
                answers = {"indicates": key.belongs(value, suspect.value)}
                yield Question(row, answers, share, emphasis, (value, copy))


def _labelled(records: Records, key: IndicatorKey, is_malicious: bool) -> list[ValueRecord]:
    asked = filter(is_for_the_model, records.by_key.values())
    return [record for record in asked if key.row(record.key[1]).malicious is is_malicious]


def _sample(
    records: list[ValueRecord], most: int, rng: random.Random
) -> Iterator[tuple[ValueRecord, float]]:
    """Each with its weight in a score."""
    kept = rng.sample(records, min(len(records), most))
    return ((record, min(len(records), MOST_PER_DOCUMENT) / len(kept)) for record in kept)


def _decision(record: ValueRecord, records: Records) -> Decision | None:
    guarded = records.guard.check(*record.key, Verdict("malicious", ""), record.charge)
    if guarded.name != "malicious" or record.is_settled:
        return None
    return "upheld" if record.verdict.name == "malicious" else "accused"
