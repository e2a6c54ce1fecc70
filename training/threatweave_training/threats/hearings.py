"""Fits both judges to what the exported readers say of articles that they have not learned from."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.readings import Floats
from threatweave.knowledge import KnownNames
from threatweave.serving.bundle import Calibration
from threatweave.stages.names.dossier import Dossier
from threatweave.stages.names.stage import accepted_names, with_other_names
from threatweave.stages.relations.pairs import Pairs
from threatweave.stages.relations.stage import TARGETS_BY_RELATION, pairs_of, settle_relations
from threatweave_training.recipe import Schedule
from threatweave_training.scores import Counts
from threatweave_training.threats.judges import Judge, fit_judge
from threatweave_training.threats.recipe import JudgeRecipe
from threatweave_training.threats.scoring import AnswerKey

_THRESHOLDS = np.arange(0.3, 0.76, 0.025).round(3).tolist()


class Case(NamedTuple):
    """A document after the readers, with its labels."""

    doc: Doc
    key: AnswerKey

    def without_second_look(self) -> "Case":
        doc = copy.copy(self.doc)
        doc.body = copy.copy(doc.body)
        doc.body.reviewed = None
        return Case(doc, self.key)


def _as_answer(holds: bool | None) -> float:
    return np.nan if holds is None else holds


def _name_answers(key: AnswerKey, value: str, recipe: JudgeRecipe) -> list[float]:
    is_name, types = key.is_name(value), key.types_of(value)
    fits = [each in types if types else np.nan for each in THREAT_NAME_TYPES]
    return [recipe.optional_counts_as if is_name is None else is_name, *fits]


def _threshold(counts_at: Callable[[float], Counts], least_precision: float) -> Calibration:
    """The best F1 that keeps the precision, or else the best precision."""
    tried = {threshold: counts_at(threshold) for threshold in _THRESHOLDS}
    best = max(tried, key=lambda t: (min(tried[t].precision, least_precision), tried[t].f1))
    return Calibration(threshold=best)


class NameHearing:
    def __init__(self, cases: Sequence[Case], known: KnownNames) -> None:
        self._cases = [(Dossier(doc, known), key) for doc, key in cases]
        self._tables = [
            dossier.table() if len(dossier.names) else None for dossier, _ in self._cases
        ]

    def fit(self, recipe: JudgeRecipe, schedule: Schedule) -> Judge:
        answers = []
        for dossier, key in self._cases:
            names = dossier.names
            spelled = dict(zip(names.groups.owners.tolist(), names.written, strict=True))
            answers += [_name_answers(key, spelled[n], recipe) for n in range(len(names))]
        facts = np.concatenate([table for table in self._tables if table is not None])
        return fit_judge(facts, np.array(answers, np.float32), recipe, schedule)

    def decide(self, judge: Judge, threshold: float) -> Counts:
        """Fills each document's names."""
        counts = Counts()
        for (dossier, key), table in zip(self._cases, self._tables, strict=True):
            judged = []
            if table is not None:
                judged = accepted_names(dossier, judge.chances(table), threshold)
            dossier.doc.names = with_other_names(dossier.doc, judged)
            counts += key.name_counts({(name.type, name.value) for name in judged})
        return counts

    def calibration(self, judge: Judge, recipe: JudgeRecipe) -> Calibration:
        return _threshold(lambda each: self.decide(judge, each), recipe.least_precision)


class RelationHearing:
    """The documents must have their names."""

    def __init__(self, cases: Sequence[Case], known: KnownNames) -> None:
        self._cases, keys = cases, {id(doc): key for doc, key in cases}
        self._paired: list[tuple[Pairs, Floats, AnswerKey]] = [
            (pairs, pairs.table(known), keys[id(pairs.things.doc)])
            for pairs in pairs_of([doc for doc, _ in cases])
        ]

    def fit(self, recipe: JudgeRecipe, schedule: Schedule) -> Judge:
        answers = [
            [
                _as_answer(key.holds(source, kind, target)) if target_type in types else 0
                for kind, types in TARGETS_BY_RELATION.items()
            ]
            for pairs, _, key in self._paired
            for (_, source), (target_type, target) in (
                (pairs.things.keys[a], pairs.things.keys[b])
                for a, b in zip(pairs.sources, pairs.targets, strict=True)
            )
        ]
        facts = np.concatenate([table for _, table, _ in self._paired])
        return fit_judge(facts, np.array(answers, np.float32), recipe, schedule)

    def decide(self, judge: Judge, threshold: float) -> Counts:
        for pairs, table, _ in self._paired:
            settle_relations(pairs, judge.chances(table), threshold)
        return sum((key.relation_counts(doc.relations) for doc, key in self._cases), Counts())

    def calibration(self, judge: Judge, recipe: JudgeRecipe) -> Calibration:
        return _threshold(lambda each: self.decide(judge, each), recipe.least_precision)
