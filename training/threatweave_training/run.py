"""A run folder: what a training run fixes at its start, and its checkpoint."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec.structs import replace
from tokenizers import Tokenizer

from threatweave.domain.errors import SetupError
from threatweave.lexicons import HeldLists
from threatweave.serving.bundle import MANIFEST_FILE, TOKENIZER_FILE, Bundle, file_digest
from threatweave.serving.models import open_models
from threatweave.serving.options import TritonOptions
from threatweave.serving.word_lists import lists_for_new
from threatweave.text.windows import cut_windows, tokenize
from threatweave_training.augment import with_altered_copies
from threatweave_training.datasets.catalogue import CORPORA, load_corpus
from threatweave_training.datasets.examples import Example
from threatweave_training.export.extend import encoder_width, refuse_taken_names
from threatweave_training.labels import LabelPlan, LabelSpace, plan_labels
from threatweave_training.models.encoder import (
    Encoder,
    EncoderShape,
    empty_encoder,
    encoder_for_tokenizer,
    pretrained_encoder,
)
from threatweave_training.models.heads import Heads
from threatweave_training.recipe import Recipe, SourceRecipe, Teacher
from threatweave_training.sampling import as_read, draw
from threatweave_training.targets import TrainingRow
from threatweave_training.teacher import taught
from threatweave_training.threats.course import Course
from threatweave_training.threats.teaching import Step

_CHECKPOINT, _LABELS = "checkpoint.pt", "labels.json"


class Run:
    """Resumes the run in this folder, or starts one."""

    def __init__(self, folder: Path, recipe: Recipe, data_dir: Path) -> None:
        self.folder, self.recipe, self.data_dir = folder, recipe, data_dir
        self._source = Path(recipe.encoder.pretrained)
        self.base = Bundle(self._source) if (self._source / MANIFEST_FILE).is_file() else None
        """The repository that gets our heads. It brings the encoder, which stays as it is."""
        self.word_lists = (
            self.base.manifest.word_lists if self.base else lists_for_new("encoder", "conre")
        )
        if self.base and recipe.stages[0].encoder_learning_rate:
            raise SetupError("a model repository's encoder cannot be trained further")
        self.encoder: Encoder | None = None
        self.stage, self.step = 0, 0
        self.optimizer_state: dict[str, Any] | None = None
        if (folder / _CHECKPOINT).exists():
            self._resume()
        else:
            self._start()
        self.label_space = LabelSpace(self.labels.learned, self.labels.successors)

    def _start(self) -> None:
        torch.manual_seed(self.recipe.schedule.seed)
        names = dict.fromkeys(name for stage in self.recipe.stages for name in stage.sources)
        examples = [row for name in names for row in self._examples(name)]
        self.labels = plan_labels(self.recipe.classifier, examples, self.data_dir)
        if self.base:
            layers = {tagger.name for tagger in self.recipe.taggers}
            refuse_taken_names(self.base, layers, {label.scheme for label in self.labels.learned})
            self.tokenizer = self.base.tokenizer
        elif articles := self.recipe.articles:
            self.tokenizer, encoder = Bundle(Path(articles.draft)).tokenizer, self.recipe.encoder
            self.encoder = encoder_for_tokenizer(encoder.pretrained, self.tokenizer, encoder.layers)
        else:
            texts = [example.text for example in examples]
            self.tokenizer, self.encoder = pretrained_encoder(self.recipe.encoder, texts)
        self.heads = self._new_heads()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.tokenizer.save(str(self.folder / TOKENIZER_FILE), pretty=False)
        (self.folder / _LABELS).write_bytes(msgspec.json.encode(self.labels))
        self.save()

    def _examples(self, name: str, teacher: Teacher | None = None) -> list[Example]:
        """Cut into the sentences that the finished bundle will read."""
        with HeldLists(self.word_lists).in_force():
            examples = load_corpus(name, "train", self.data_dir)
            return list(taught(examples, teacher, self.data_dir)) if teacher else examples

    def _resume(self) -> None:
        saved = torch.load(self.folder / _CHECKPOINT, map_location="cpu")
        self.stage, self.step, self.optimizer_state = saved.get("place", (0, 0, None))
        if saved.get("settings") != self._settings() or saved.get("files", {}) != self._files():
            raise SetupError(
                f"{self.folder} was started with another recipe or other files: "
                "delete it, or choose a new folder with --run"
            )
        self.tokenizer = Tokenizer.from_file(str(self.folder / TOKENIZER_FILE))
        self.labels = msgspec.json.decode((self.folder / _LABELS).read_bytes(), type=LabelPlan)
        if not self.base:
            self.encoder = empty_encoder(msgspec.convert(saved["shape"], EncoderShape))
            self.encoder.load_state_dict(saved["encoder"])
        self.heads = self._new_heads()
        self.heads.load_state_dict(saved["heads"])

    def _new_heads(self) -> Heads:
        width = self.encoder.width if self.encoder else encoder_width(self._source)
        return Heads(width, self.recipe, len(self.labels.learned))

    def _settings(self) -> str:
        """What the weights so far depend on. Later stages, keywords and linker may still change."""
        recipe, begun = self.recipe, self.stage + bool(self.step)
        parts = (recipe.encoder, recipe.taggers, recipe.classifier, recipe.schedule)
        base = self.base and self.base.version
        return msgspec.json.encode([*parts, recipe.articles, recipe.stages[:begun], base]).decode()

    def _files(self) -> dict[str, str]:
        """Of the user's own, whose edits would otherwise go unlearned."""
        names = {name for stage in self.recipe.stages for name in stage.sources} - CORPORA.keys()
        return {name: file_digest(Path(name)) for name in names if Path(name).is_file()}

    def save(self) -> None:
        state = {
            "place": (self.stage, self.step, self.optimizer_state),
            "settings": self._settings(),
            "files": self._files(),
            "heads": self.heads.state_dict(),
        }
        if self.encoder:
            state["shape"] = msgspec.to_builtins(self.encoder.shape)
            state["encoder"] = self.encoder.state_dict()
        partial = self.folder / "checkpoint.partial"
        torch.save(state, partial)
        partial.replace(self.folder / _CHECKPOINT)

    def rows(self, stage: int, at_most: int | None = None) -> list[TrainingRow]:
        """A stage's windows, or those of an even sample of about `at_most` sentences."""
        drawn, rows = self._drawn(stage), []
        stride = max(1, sum(map(len, drawn.values())) // at_most) if at_most else 1
        for name, source in self.recipe.stages[stage].sources.items():
            own = self.windows(drawn[name][::stride], source)
            if source.eda and self.encoder and not at_most:
                own = with_altered_copies(own, self.encoder.table, source.eda)
            rows += own
        return rows

    def lessons(self, stage: int) -> list[Step]:
        """A stage's batches of the labelled articles."""
        articles, recipe = self.recipe.articles, self.recipe.stages[stage].articles
        if not (articles and recipe):
            return []
        draft = open_models(Path(articles.draft), TritonOptions(), None, cache_mb=0)
        schedule = replace(self.recipe.schedule, seed=self.recipe.schedule.seed + stage)
        return Course(self.folder, draft, articles.parts, self.data_dir).steps(recipe, schedule)

    def windows(self, examples: Sequence[Example], source: SourceRecipe) -> list[TrainingRow]:
        tokenized = tokenize(self.tokenizer, [example.text for example in examples])
        return [
            TrainingRow(window, example, source)
            for example, tokens in zip(examples, tokenized, strict=True)
            for window in cut_windows(*tokens)
        ]

    def draw(self, sources: Mapping[str, SourceRecipe], seed: int) -> dict[str, list[Example]]:
        rng = random.Random(seed)
        return {
            name: [
                replace(row, text=as_read(row.text))
                for row in draw(source, self._examples(name, source.teacher), rng)
            ]
            for name, source in sources.items()
        }

    def _drawn(self, stage: int) -> dict[str, list[Example]]:
        """Kept on disk, so that a resumed stage sees the same sentences if a corpus changes."""
        path = self.folder / f"stage-{stage + 1}.json"
        if (stage, 0) < (self.stage, self.step):
            return msgspec.json.decode(path.read_bytes(), type=dict[str, list[Example]])
        drawn = self.draw(self.recipe.stages[stage].sources, self.recipe.schedule.seed + stage)
        path.write_bytes(msgspec.json.encode(drawn))
        return drawn
