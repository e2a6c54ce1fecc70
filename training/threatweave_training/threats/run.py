"""Trains the two readers. The run's folder keeps each finished part, so that it can resume."""

import shutil
from pathlib import Path

import torch
from rich.console import Console
from tokenizers import Tokenizer
from torch import Tensor

from threatweave.domain.errors import SetupError
from threatweave.domain.readings import Ints
from threatweave.serving.bundle import TOKENIZER_FILE
from threatweave.serving.models import open_models
from threatweave.serving.options import TritonOptions
from threatweave.serving.protocol import ENCODER
from threatweave.serving.sessions import Session
from threatweave_training.export.extend import encoder_width
from threatweave_training.fit import has_bfloat16
from threatweave_training.models.encoder import encoder_for_tokenizer
from threatweave_training.targets import training_device
from threatweave_training.threats.course import Course
from threatweave_training.threats.readers import Scout, SecondLook
from threatweave_training.threats.recipe import ReaderRecipe, ThreatsRecipe
from threatweave_training.threats.teaching import Step, teach

_ANSWERER_LEARNING_RATE = 1e-3


class ThreatsRun:
    def __init__(
        self, folder: Path, recipe: ThreatsRecipe, base: Path, data_dir: Path, console: Console
    ) -> None:
        self.folder, self.recipe, self.data_dir, self.console = folder, recipe, data_dir, console
        self.base = open_models(base, TritonOptions(), None, cache_mb=0)
        self._course = Course(folder, self.base, recipe.readers_learn_from, data_dir)
        self.of_base = folder / self.base.bundle.version
        """For what holds with these models alone, unlike the second look."""
        self.of_base.mkdir(parents=True, exist_ok=True)
        self._hold_to_one_tokenizer()

    def _hold_to_one_tokenizer(self) -> None:
        """The second look may be trained on one bundle, and added to another."""
        kept, given = self.folder / TOKENIZER_FILE, self.base.bundle.folder / TOKENIZER_FILE
        if not kept.exists():
            shutil.copyfile(given, kept)
        if Tokenizer.from_file(str(kept)).get_vocab() != self.base.bundle.tokenizer.get_vocab():
            raise SetupError(
                f"{self.folder} was started with another tokenizer: "
                "delete it, or choose a new folder with --run"
            )

    def steps(self, recipe: ReaderRecipe) -> list[Step]:
        with self.console.status("Reading the articles"):
            return self._course.steps(recipe, self.recipe.schedule)

    def scout(self, steps: list[Step]) -> Scout:
        recipe, schedule, device = self.recipe.scout, self.recipe.schedule, training_device()
        torch.manual_seed(schedule.seed)
        scout = Scout(encoder_width(self.base.bundle.folder), recipe.width).to(device)
        encoder = Session(self.base.bundle.models[ENCODER])

        def read(ids: Ints) -> tuple[Tensor, Tensor]:
            hidden = torch.from_numpy(encoder({"input_ids": ids})["hidden"]).to(device)
            answer: tuple[Tensor, Tensor] = scout(hidden)
            return answer

        rates: dict[torch.nn.Module, float] = {scout: recipe.learning_rate}
        teach(rates, read, steps, schedule, self.of_base / "scout.pt", self.console)
        return scout.cpu()

    def second_look(self, steps: list[Step]) -> SecondLook:
        recipe, schedule, device = self.recipe.second_look, self.recipe.schedule, training_device()
        torch.manual_seed(schedule.seed)
        tokenizer = self.base.bundle.tokenizer
        encoder = encoder_for_tokenizer(recipe.pretrained, tokenizer, recipe.layers).to(device)
        reader = SecondLook(encoder).to(device)
        if recipe.frozen_layers:
            encoder.requires_grad_(False)
            for layer in encoder.layers[recipe.frozen_layers :]:
                layer.requires_grad_(True)

        def read(ids: Ints) -> tuple[Tensor, Tensor]:
            with torch.autocast(device.type, torch.bfloat16, has_bfloat16(device)):
                hidden = encoder(torch.from_numpy(ids).to(device, torch.int64))
            answer: tuple[Tensor, Tensor] = reader.answer(hidden.float())
            return answer

        rates = {encoder: recipe.learning_rate, reader.answer: _ANSWERER_LEARNING_RATE}
        teach(rates, read, steps, schedule, self.folder / "second_look.pt", self.console)
        return reader.cpu().eval()
