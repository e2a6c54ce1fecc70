"""A run's encoder, taggers and classifier as the models of a repository."""

import random
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import onnx
from torch import Tensor, nn

from threatweave.domain.readings import Ints
from threatweave.serving.protocol import ENCODER, SENSITIVE, Tensors
from threatweave.serving.sessions import Session
from threatweave.text.windows import batches
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.export.encoder import encoder_graph
from threatweave_training.export.fp16 import keep_unquantised
from threatweave_training.export.keywords import with_keywords
from threatweave_training.export.parts import export_part
from threatweave_training.export.repository import model_path, write_model
from threatweave_training.models.keywords import fit_keywords
from threatweave_training.models.tagger import Tagger
from threatweave_training.run import Run

_SAMPLE_SENTENCES = 600


class _Taggers(nn.Module):
    def __init__(self, taggers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.taggers = nn.ModuleList(taggers)

    def forward(self, hidden: Tensor) -> tuple[Tensor, ...]:
        return tuple(tagger(hidden) for tagger in self.taggers)


def sample_windows(run: Run, stage: int, sentences: int = _SAMPLE_SENTENCES) -> list[Ints]:
    rows = run.rows(stage, at_most=sentences)
    random.Random(run.recipe.schedule.seed).shuffle(rows)
    return [ids for _, ids in batches([row.window.ids for row in rows], 256)]


def _scale_setters(run: Run) -> list[Tensors]:
    """From the last stage that trained the encoder, so that later ones change no scale."""
    stages = run.recipe.stages
    last = max((n for n, stage in enumerate(stages) if stage.encoder_learning_rate), default=0)
    return [{"input_ids": ids} for ids in sample_windows(run, last)]


def _export_encoder(run: Run, folder: Path, samples: list[Tensors]) -> dict[str, float]:
    if run.encoder:
        graph = encoder_graph(run.encoder)
        place = (folder, ENCODER)
        error = export_part(place, run.encoder, samples, ["hidden"], graph)
        keep_unquantised(run.folder, place, graph)
        return {ENCODER: error}
    source = Path(run.recipe.encoder.pretrained)
    shutil.copytree(source / ENCODER, folder / ENCODER, dirs_exist_ok=True)
    return {}


def int8_encoder(run: Run) -> Session:
    """The encoder as it will be served."""
    _export_encoder(run, run.folder, _scale_setters(run) if run.encoder else [])
    return Session(model_path(run.folder, ENCODER))


def _taggers_by_model(run: Run) -> dict[str, list[Tagger]]:
    """Beside other taggers the sensitive one is a model of its own, so that it need not run."""
    models = defaultdict(list)
    for tagger in run.heads.taggers:
        is_apart = tagger.recipe.name == SENSITIVE and len(run.heads.taggers) > 1
        models[SENSITIVE if is_apart else "ner"].append(tagger)
    return models


def export_reader(run: Run, folder: Path) -> dict[str, float]:
    """Returns the error of each model that it writes."""
    samples = _scale_setters(run)
    errors = _export_encoder(run, folder, samples)
    hidden = list(map(Session(model_path(folder, ENCODER)), samples))
    for model, taggers in _taggers_by_model(run).items():
        emissions = [f"{tagger.recipe.name}_emissions" for tagger in taggers]
        errors[model] = export_part((folder, model), _Taggers(taggers), hidden, emissions)
    if run.heads.classifier:
        place = (folder, "classifier")
        errors["classifier"] = export_part(place, run.heads.classifier, hidden, ["label_logits"])
    if recipe := run.recipe.keywords:
        drawn = run.draw(recipe.sources, run.recipe.schedule.seed)
        rows = [row for name in drawn for row in run.windows(drawn[name], recipe.sources[name])]
        documents = load_corpus(recipe.common_in, "train", run.data_dir) if recipe.common_in else []
        keywords = fit_keywords(rows, run.tokenizer, run.label_space, documents)
        classifier = onnx.load(model_path(folder, "classifier"))
        write_model(folder, "classifier", with_keywords(classifier, keywords, recipe.weight))
    return errors
