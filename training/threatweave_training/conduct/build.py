"""Trains both heads on the frozen encoder, adds them to a model repository, and calibrates it."""

import random
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from msgspec.structs import replace
from rich.console import Console

from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import TOKENIZER_FILE, Bundle
from threatweave.stages.conduct import CONDUCT
from threatweave_training.conduct.calibrations import calibrated
from threatweave_training.conduct.feed import feed_articles
from threatweave_training.conduct.heads import Answers, fit_conduct
from threatweave_training.conduct.material import Lesson, lessons
from threatweave_training.conduct.sentences import Weighted, technique_sentences, texts_and_answers
from threatweave_training.conduct.spotter import fit_spotter
from threatweave_training.datasets.attack import load_attack
from threatweave_training.datasets.catalogue import corpus_folder
from threatweave_training.export.extend import blend_logits, extend
from threatweave_training.export.repository import (
    model_path,
    publish,
    refuse_overwriting,
    seal,
    write_model,
)
from threatweave_training.labels import LabelSpace

# Of the say on a technique that the classifier knew before. The two err in different places.
_NEW_SHARE = 0.75


def learn_techniques(models: Path, out: Path, data_dir: Path, seed: int, console: Console) -> None:
    """`out` changes only if all went well."""
    refuse_overwriting(models, out)
    base, rng = Bundle(models), random.Random(seed)
    if CONDUCT in base.models or not base.manifest.named_labels:
        raise SetupError(f"{models} has had this step, or has no techniques: start from others")
    successors = load_attack(corpus_folder(data_dir, "attack")).successors
    articles = list(feed_articles(data_dir, base.sentences, held_out=False))
    with base.word_lists.in_force():
        of_conduct = lessons(articles, data_dir, rng)
        of_techniques = list(technique_sentences(articles, data_dir, rng))
    rng.shuffle(of_techniques)
    console.log(f"Learning from {len(of_conduct) + len(of_techniques)} sentences")
    with tempfile.TemporaryDirectory() as name:
        draft = Path(name) / "models"
        torch.manual_seed(seed)
        add_heads(base, draft, of_conduct, of_techniques, successors)
        console.log("Calibrating")
        seal(draft, calibrated(Bundle(draft), successors, data_dir))
        publish(draft, out)


def add_heads(
    base: Bundle,
    draft: Path,
    of_conduct: Sequence[Lesson],
    of_techniques: Sequence[Weighted],
    successors: Mapping[str, str],
) -> None:
    """Writes the base with `conduct`, and with the spotter inside its classifier."""
    old, rare = base.manifest.labels, base.manifest.named_labels
    spotted = [label for label in (*old, *rare) if label.scheme == "attack"]
    taught = texts_and_answers(of_techniques, LabelSpace(spotted, successors))
    write_model(draft, "classifier", fit_spotter(base, spotted, *taught))
    write_model(draft, CONDUCT, fit_conduct(base, *_conduct_answers(of_conduct)))
    shutil.copyfile(base.folder / TOKENIZER_FILE, draft / TOKENIZER_FILE)
    manifest = extend(base, draft, replace(base.manifest, tag_layers=[], labels=rare))

    # A label that only one of the two knows is blended with itself.
    new_columns = {label: len(old) + column for column, label in enumerate(spotted)}
    old_columns = {label: column for column, label in enumerate(old)}
    orders = (new_columns | old_columns, old_columns | new_columns)
    first, second = ([columns[label] for label in manifest.labels] for columns in orders)
    both = onnx.load(model_path(draft, "classifier"))
    blended = blend_logits(both, first, second, _NEW_SHARE, prefix=f"{base.version}/")
    write_model(draft, "classifier", blended)
    seal(draft, replace(manifest, named_labels=[]))


def _conduct_answers(taught: Sequence[Lesson]) -> tuple[list[str], Answers]:
    table = np.array([(lesson.is_conduct, lesson.is_security) for lesson in taught], float)
    weights = np.array([lesson.weight for lesson in taught], np.float32)
    return [lesson.text for lesson in taught], Answers(table == 1, table == 0, weights)
