"""What the model is asked about each labelled document, with the right answers."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from threatweave.domain.entities import Verdict
from threatweave.stages.verdicts.features import FeatureRow
from threatweave.stages.verdicts.name_rows import name_rows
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
    is_decisive: bool = True
    """False where the rules or the warning lists have the last word."""


def questions(records: Records, labels: ArticleLabels, rng: random.Random) -> Iterator[Question]:
    key, row_of = IndicatorKey(labels), ValueRows(records)
    asked = [record for record in records.by_key.values() if is_for_the_model(record)]
    malicious = [record for record in asked if key.row(record.key[1]).malicious]
    others = [record for record in asked if key.row(record.key[1]).malicious is False]
    for group in (malicious, others):
        for record, weight in _sample(group, _MOST_VALUES, rng):
            kind, value = record.key
            label = key.row(value)
            answers = {"malicious": bool(label.malicious)}
            if label.malicious:
                answers |= {role: role in label.roles for role in possible_roles(kind)}
            row = row_of(record)
            yield Question(
                row,
                answers,
                weight,
                weight / min(len(group), MOST_PER_DOCUMENT) ** 0.5,
                (value, 0),
                _is_decisive(record, records),
            )
    for copy in range(1 + _NOISY_COPIES if malicious and labels.names else 0):
        lay_on_labels(records.doc, labels, rng if copy else None)
        suspects = Suspects(records.doc)
        for record, weight in _sample(malicious, _MOST_NAMED_VALUES, rng):
            value = record.key[1]
            for suspect, row in name_rows(record, suspects).items():
                answers = {"indicates": key.belongs(value, suspect.value)}
                share = weight / (1 + _NOISY_COPIES)
                yield Question(
                    row,
                    answers,
                    share,
                    share / min(len(malicious), MOST_PER_DOCUMENT) ** 0.5,
                    (value, copy),
                )


def _sample(
    records: list[ValueRecord], most: int, rng: random.Random
) -> Iterator[tuple[ValueRecord, float]]:
    """Each with its weight in a score."""
    kept = rng.sample(records, min(len(records), most))
    return ((record, min(len(records), MOST_PER_DOCUMENT) / len(kept)) for record in kept)


def _is_decisive(record: ValueRecord, records: Records) -> bool:
    guarded = records.guard.check(*record.key, Verdict("malicious", ""), record.charge)
    return guarded.name == "malicious" and not record.is_settled
