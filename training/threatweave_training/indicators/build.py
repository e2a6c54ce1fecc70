"""Trains the model in folds, sets its thresholds, and adds it to a model repository."""

import random
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from rich.console import Console

from threatweave import Enricher
from threatweave.domain.doc import Doc
from threatweave.domain.readings import Floats
from threatweave.domain.unions import Unions
from threatweave.knowledge.warning_lists import WarningLists
from threatweave.lexicons import HeldLists
from threatweave.serving.bundle import Bundle, Calibration
from threatweave.serving.word_lists import lists_for_new
from threatweave.stages.verdicts.features import as_tensors
from threatweave.stages.verdicts.model import MODEL, OUTPUTS, Decision
from threatweave.stages.verdicts.records import Records
from threatweave.stages.verdicts.roles import ROLES
from threatweave_training.datasets.articles import Article, ArticleLabels, labelled_articles
from threatweave_training.export.repository import (
    copy_weights,
    publish,
    refuse_overwriting,
    seal,
    write_model,
)
from threatweave_training.indicators.material import digest_of, labelled_reports
from threatweave_training.indicators.network import IndicatorWeights, fit_weights
from threatweave_training.indicators.questions import Question, name_questions, value_questions
from threatweave_training.indicators.written import written_articles
from threatweave_training.scores import fit_calibration

FOLDS = 5
_MADE_UP = ("written", "digest")
# The written passages dwell on exceptions, and the long reports are older than the articles.
_EMPHASES = {"written": 0.2, "digest": 0.6, "annoctr": 0.6, "tram": 0.6, "eset": 0.6}
_WRITTEN_ROLES = 2.5
"""Their roles are no exceptions, and count this many times as much as their verdicts."""
_LEAST_PRECISION: dict[Decision, float] = {"roles": 0.84, "first name": 0.84}
_LEAST_CHANCE: dict[Decision, float] = {"upheld": 0.5, "accused": 0.6, "further names": 0.85}
_FEW = 8
"""An article with so few indicators is also told as the second story of a digest."""


class Asked(NamedTuple):
    question: Question
    article: Article
    fold: int


def folds_of(articles: Sequence[Article]) -> list[int]:
    """Articles that share an indicator tell one story, and so share a fold."""
    stories, names = Unions(), [each.labels.path or each.labels.id for each in articles]
    for name, article in zip(names, articles, strict=True):
        stories.join_all([name, *(row.value for row in article.labels.indicators if row.malicious)])
    return [zlib.crc32(min(stories.set_of(name)).encode()) % FOLDS for name in names]


def learn_indicators(models: Path, out: Path, data_dir: Path, seed: int, console: Console) -> None:
    """`out` changes only if all went well."""
    refuse_overwriting(models, out)
    base = Bundle(models)
    articles = [
        *labelled_articles("train", data_dir),
        *labelled_reports(data_dir),
        *written_articles(seed),
    ]
    word_lists = base.manifest.word_lists | lists_for_new(MODEL)
    with HeldLists(word_lists).in_force():
        asked = list(_asked(articles, seed))
    console.log(f"{len(asked)} questions from {len(articles)} documents")
    members, logits = fit_folds(asked, seed)
    others = {k: v for k, v in base.manifest.calibrations.items() if not k.startswith(f"{MODEL}/")}
    calibrations = others | calibrate(asked, logits)
    with tempfile.TemporaryDirectory() as name:
        draft = Path(name) / "models"
        copy_weights(base, draft)
        write_model(draft, MODEL, IndicatorWeights.mean(members).graph())
        seal(draft, replace(base.manifest, calibrations=calibrations, word_lists=word_lists))
        publish(draft, out)


def _asked(articles: Sequence[Article], seed: int) -> Iterator[Asked]:
    enricher, lists, rng = Enricher(rules_only=True), WarningLists(), random.Random(seed)
    leads: dict[str, tuple[Doc, ArticleLabels]] = {}
    for article, fold in zip(articles, folds_of(articles), strict=True):
        labels, doc = article.labels, enricher.prepare(article.message)
        records = Records(doc, lists)
        found = list(value_questions(records, labels, rng))
        if article.part != "written":
            found += name_questions(records, labels, rng)
        if article.part.startswith("feed"):
            if (
                labels.language in leads
                and 0 < sum(bool(row.malicious) for row in labels.indicators) <= _FEW
            ):
                digest = digest_of(leads[labels.language], (doc, labels), rng)
                records = Records(enricher.prepare(digest.message), lists)
                yield from (
                    Asked(each, digest, fold)
                    for each in name_questions(records, digest.labels, rng)
                )
            elif any(name.name in (doc.reference.title or "") for name in labels.names):
                leads[labels.language] = doc, labels
        yield from (Asked(each, article, fold) for each in found)


def fit_folds(asked: Sequence[Asked], seed: int) -> tuple[list[IndicatorWeights], Floats]:
    """A model without each fold, and each question's answer by the model that never saw it."""
    tensors = as_tensors([each.question.row for each in asked])
    table = np.array(
        [[each.question.answers.get(name, np.nan) for name in OUTPUTS] for each in asked],
        np.float32,
    )
    emphases = [[each.question.emphasis * _EMPHASES.get(each.article.part, 1)] for each in asked]
    weights = ~np.isnan(table) * np.array(emphases, np.float32)
    is_written = np.array([each.article.part == "written" for each in asked])
    weights[np.ix_(is_written, np.isin(OUTPUTS, ROLES))] *= _WRITTEN_ROLES
    answers, folds = np.nan_to_num(table), np.array([each.fold for each in asked])
    members, logits = [], np.zeros_like(answers)
    for fold in range(FOLDS):
        held = folds == fold
        taught, unseen = (
            {name: each[rows] for name, each in tensors.items()} for rows in (~held, held)
        )
        members.append(fit_weights(taught, answers[~held], weights[~held], seed + fold))
        logits[held] = members[-1].logits(unseen)
    return members, logits


class _Trial(NamedTuple):
    logit: float
    is_right: bool
    weight: float


def calibrate(asked: Sequence[Asked], logits: Floats) -> dict[str, Calibration]:
    """On real documents only."""
    trials: dict[Decision, list[_Trial]] = defaultdict(list)
    names = defaultdict(list)
    for (question, article, _), row in zip(asked, logits.tolist(), strict=True):
        for output, answer in question.answers.items() if article.part not in _MADE_UP else ():
            trial = _Trial(row[OUTPUTS.index(output)], answer, question.weight)
            if output == "indicates":
                names[article.labels.id, question.subject].append(trial)
            elif output in ROLES:
                trials["roles"].append(trial)
            elif question.decision:
                trials[question.decision].append(trial)
    trials["first name"] = [max(each) for each in names.values()]
    trials["further names"] = [trial for each in names.values() for trial in sorted(each)[:-1]]
    found = {name: _calibrated(trials[name], least) for name, least in _LEAST_PRECISION.items()}
    for name, chance in _LEAST_CHANCE.items():
        found[name] = replace(_calibrated(trials[name], 0), threshold=chance)
    return {f"{MODEL}/{name}": calibration for name, calibration in found.items()}


def _calibrated(trials: Sequence[_Trial], least_precision: float) -> Calibration:
    """With the threshold of the best F1, or a higher one if that is not precise enough."""
    ranked = sorted(trials, reverse=True)
    logits, right, weights = (np.array(column) for column in zip(*ranked, strict=True))
    calibration = fit_calibration(logits.tolist(), right.tolist())
    precise = np.flatnonzero((right * weights).cumsum() >= least_precision * weights.cumsum())
    lowest = calibration(logits[precise[-1] if len(precise) else 0])
    return replace(calibration, threshold=round(max(calibration.threshold, lowest), 4))
