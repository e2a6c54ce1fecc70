"""Trains both heads on the frozen encoder, adds them to a model repository, and calibrates it."""

import random
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from rich.console import Console

from threatweave.domain.errors import SetupError
from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import TOKENIZER_FILE, Bundle, Calibration, LabelInfo, Manifest
from threatweave.serving.in_process import InProcessRuntime
from threatweave.stages.conduct import CONDUCT, OUTPUT, SUBJECT, subject_logit
from threatweave.stages.reading import read
from threatweave_training.calibrate import label_calibrations
from threatweave_training.conduct.feed import feed_articles
from threatweave_training.conduct.heads import Answers, encode, fit_head
from threatweave_training.conduct.material import Lesson, lessons
from threatweave_training.datasets.attack import load_attack
from threatweave_training.datasets.catalogue import corpus_folder, load_corpus
from threatweave_training.export.extend import extend
from threatweave_training.export.repository import publish, refuse_overwriting, seal, write_model
from threatweave_training.labels import LabelSpace
from threatweave_training.sampling import as_read
from threatweave_training.scores import fit_calibration

_DEV_CORPORA = ("annoctr-reports", "written-techniques")
_SHORT_DEV_CORPORA = ("written-techniques", "written-topics", "tags-zh")


def learn_techniques(models: Path, out: Path, data_dir: Path, seed: int, console: Console) -> None:
    """`out` changes only if all went well."""
    refuse_overwriting(models, out)
    base = Bundle(models)
    if CONDUCT in base.models or not base.manifest.named_labels:
        raise SetupError(f"{models} has had this step, or has no techniques: start from others")
    successors = load_attack(corpus_folder(data_dir, "attack")).successors
    taught = lessons(base, data_dir, random.Random(seed))
    console.log(f"Encoding {len(taught)} sentences")
    with tempfile.TemporaryDirectory() as name:
        draft = Path(name) / "models"
        torch.manual_seed(seed)
        manifest = add_heads(base, draft, taught, successors)
        console.log("Calibrating")
        manifest.calibrations |= _calibrations(Bundle(draft), successors, data_dir)
        seal(draft, manifest)
        publish(draft, out)


def add_heads(
    base: Bundle, draft: Path, taught: Sequence[Lesson], successors: Mapping[str, str]
) -> Manifest:
    """Writes the base with `conduct`, and with an output for each label that it could only name."""
    encoded, rare = encode(base, [lesson.text for lesson in taught]), base.manifest.named_labels
    heads = (
        (CONDUCT, OUTPUT, _conduct_answers(taught), 10, 6),
        ("classifier", "label_logits", _rare_answers(taught, rare, successors), 20, 10),
    )
    for name, output, answers, passes, words_weight in heads:
        head = fit_head(
            encoded,
            answers,
            base.tokenizer,
            output=output,
            passes=passes,
            words_weight=words_weight,
        )
        write_model(draft, name, head)
    shutil.copyfile(base.folder / TOKENIZER_FILE, draft / TOKENIZER_FILE)
    added = replace(base.manifest, tag_layers=[], labels=rare)
    manifest = replace(extend(base, draft, added), named_labels=[])
    seal(draft, manifest)
    return manifest


def _conduct_answers(taught: Sequence[Lesson]) -> Answers:
    table = np.array([(lesson.is_conduct, lesson.is_security) for lesson in taught], float)
    return Answers(table == 1, table == 0, np.array([each.weight for each in taught], np.float32))


def _rare_answers(
    taught: Sequence[Lesson], rare: Sequence[LabelInfo], successors: Mapping[str, str]
) -> Answers:
    ids, parents = np.array([(label.id, label.root) for label in rare]).T
    positive, negative = np.zeros((2, len(taught), len(rare)), bool)
    for row, lesson in enumerate(taught):
        if lesson.techniques is not None:
            current = [successors.get(each, each) for each in lesson.techniques]
            positive[row] = np.isin(ids, current)
            # A bare technique leaves open which of its children holds.
            negative[row] = ~positive[row] & ~np.isin(parents, current)
    return Answers(positive, negative, np.array([each.weight for each in taught], np.float32))


def _calibrations(
    bundle: Bundle, successors: Mapping[str, str], data_dir: Path
) -> dict[str, Calibration]:
    """Of techniques, whose scores have moved, and of the subject, on later articles."""
    examples = [row for name in _DEV_CORPORA for row in load_corpus(name, "dev", data_dir)]
    articles = list(feed_articles(data_dir, bundle.sentences, held_out=True))
    short = [row for name in _SHORT_DEV_CORPORA for row in load_corpus(name, "dev", data_dir)]
    texts = {
        "short": [(as_read(each.title), bool(each.is_security)) for each in articles]
        + [(as_read(row.text), True) for row in short if row.labels],
        "long": [(each.text, bool(each.is_security)) for each in articles],
    }
    with closing(InProcessRuntime(bundle, usable_cores())) as runtime:
        readings = read(runtime, bundle, [as_read(row.text) for row in examples], [])
        labelled = list(zip(examples, readings, strict=True))
        space = LabelSpace(bundle.manifest.labels, successors)
        found = label_calibrations(bundle.manifest, space, labelled, "attack")
        for length, rows in texts.items():
            readings = read(runtime, bundle, [text for text, _ in rows], [])
            logits = [subject_logit(each) or 0.0 for each in readings]
            found[f"{SUBJECT}/{length}"] = fit_calibration(logits, [answer for _, answer in rows])
    return found
