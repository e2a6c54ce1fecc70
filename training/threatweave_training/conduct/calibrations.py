"""Fits, on dev splits, what the new heads' scores mean."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import Bundle, Calibration, Corroboration, Manifest
from threatweave.serving.in_process import InProcessRuntime
from threatweave.serving.protocol import Runtime
from threatweave.stages.conduct import SUBJECT, subject_logit
from threatweave.stages.labels import LabelStage, lead, log_length
from threatweave.stages.reading import read
from threatweave_training.calibrate import LOWEST_LOGIT, Labelled, judged_roots, label_calibrations
from threatweave_training.conduct.feed import feed_articles
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import Example, whole_documents
from threatweave_training.labels import LabelSpace
from threatweave_training.sampling import as_read
from threatweave_training.scores import fit_calibration

_REPORT_CORPORA = ("annoctr-reports", "tram")
_SHORT_CORPORA = ("written-techniques", "written-topics", "tags-zh")
_SENTENCES_OF_A_PARAGRAPH = 3
# For true chances the best cut is half of the best F1. That is about 0.7 on whole reports. The dev
# reports are too few to pick a cut: their F1 is flat from 0.3 to 0.4.
_REPORT_THRESHOLD = 0.35


def _dev(corpora: Sequence[str], data_dir: Path) -> list[Example]:
    return [row for name in corpora for row in load_corpus(name, "dev", data_dir)]


def _short_texts(data_dir: Path) -> list[Example]:
    """Written sentences, which mostly tell of one technique, and real paragraphs."""
    return _dev(["written-techniques"], data_dir) + whole_documents(
        replace(row, document=f"{row.document}/{number // _SENTENCES_OF_A_PARAGRAPH}")
        for number, row in enumerate(_dev(["feed-techniques"], data_dir))
    )


def calibrated(bundle: Bundle, successors: Mapping[str, str], data_dir: Path) -> Manifest:
    manifest, space = bundle.manifest, LabelSpace(bundle.manifest.labels, successors)
    with closing(InProcessRuntime(bundle, usable_cores())) as runtime:

        def with_readings(examples: Sequence[Example]) -> Labelled:
            readings = read(runtime, bundle, [as_read(row.text) for row in examples], [])
            return list(zip(examples, readings, strict=True))

        reports = whole_documents(_dev(_REPORT_CORPORA, data_dir))
        corroboration, of_reports = fit_corroboration(manifest, space, with_readings(reports))
        found = label_calibrations(manifest, space, with_readings(_short_texts(data_dir)), "attack")
        found |= {"attack/short": found["attack"], "attack/long": of_reports}
        found |= _subjects(runtime, bundle, data_dir)
    return replace(
        manifest, corroboration=corroboration, calibrations=manifest.calibrations | found
    )


def fit_corroboration(
    manifest: Manifest, space: LabelSpace, reports: Labelled
) -> tuple[Corroboration, Calibration]:
    """A logistic regression on each technique of each report."""
    stage, facts, right = LabelStage(replace(manifest, corroboration=Corroboration())), [], []
    for example, reading in reports:
        logits = stage.sentence_logits(reading)
        best, length = logits.max(axis=0), np.full(len(space.labels), log_length(reading))
        judged = judged_roots(space, example, "attack") & (best > LOWEST_LOGIT)
        facts.append(np.column_stack([best, lead(logits), length])[judged])
        right.append(space.targets(example)[0][judged])
    fitted = LogisticRegression().fit(np.concatenate(facts), np.concatenate(right))
    slope, *others = fitted.coef_[0]
    shares = [round(float(max(0, -each / slope)), 4) for each in others]
    slope, intercept = (round(float(each), 4) for each in (slope, fitted.intercept_[0]))
    return Corroboration(*shares), Calibration(slope, intercept, _REPORT_THRESHOLD)


def _subjects(runtime: Runtime, bundle: Bundle, data_dir: Path) -> dict[str, Calibration]:
    articles = list(feed_articles(data_dir, bundle.sentences, held_out=True))
    short = _dev(_SHORT_CORPORA, data_dir)
    texts = {
        "short": [(as_read(each.title), bool(each.is_security)) for each in articles]
        + [(as_read(row.text), True) for row in short if row.labels],
        "long": [(each.text, bool(each.is_security)) for each in articles],
    }
    found = {}
    for length, rows in texts.items():
        readings = read(runtime, bundle, [text for text, _ in rows], [])
        logits = [subject_logit(each) or 0.0 for each in readings]
        found[f"{SUBJECT}/{length}"] = fit_calibration(logits, [answer for _, answer in rows])
    return found
