"""From pages to the `context` and `conre` models of a repository."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from rich.console import Console
from rich.progress import track

from threatweave.domain.errors import SetupError
from threatweave.extract.rules import RuleExtractor
from threatweave.serving.bundle import Bundle, Calibration
from threatweave.serving.protocol import ENCODER
from threatweave.serving.sessions import Session
from threatweave.serving.word_lists import WordLists
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave_training.export.parts import export_part
from threatweave_training.export.repository import model_path
from threatweave_training.linker.composed import composed_pages
from threatweave_training.linker.contacts import CONTACTS_FILE, contact_pages
from threatweave_training.linker.encoded import EncodedPage, encode_page
from threatweave_training.linker.fit import calibrate_linker, fit_linker
from threatweave_training.linker.layouts import layout_pages
from threatweave_training.linker.pages import (
    OWN_PAGES,
    FilledPage,
    fill,
    read_pages,
    split_by_source,
)
from threatweave_training.linker.recipe import LinkerRecipe
from threatweave_training.run import Run

_SAMPLE_PAGES = 120


class Splits(NamedTuple):
    train: list[EncodedPage]
    dev: list[EncodedPage]
    composed: Sequence[EncodedPage] = ()

    def joined(self, other: "Splits") -> "Splits":
        composed = [*self.composed, *other.composed]
        return Splits(self.train + other.train, self.dev + other.dev, composed)


class PageEncoder:
    def __init__(self, bundle: Bundle, word_lists: WordLists, console: Console) -> None:
        encoder = Session(model_path(bundle.folder, ENCODER))
        self._tools = RuleExtractor(), bundle.tokenizer, encoder, OwnerPatterns(word_lists)
        self._console = console

    def __call__(self, pages: Sequence[FilledPage]) -> list[EncodedPage]:
        """Leaves out the pages that have no pair."""
        shown = track(pages, "Encoding pages", console=self._console)
        return [encoded for page in shown if (encoded := encode_page(page, *self._tools))]


def recipe_pages(recipe: LinkerRecipe, seed: int, encode: PageEncoder) -> Splits:
    """Train and dev pages come from different files, and every filling has new owners."""
    folders = [Path(recipe.pages)] if recipe.pages else [OWN_PAGES, OWN_PAGES / "hard"]
    train, dev = split_by_source([page for folder in folders for page in read_pages(folder)])
    rng = random.Random(seed)
    parts = train * recipe.renderings, dev, list(composed_pages(recipe.composed, rng))
    written = Splits(*(encode([fill(page, rng) for page in part]) for part in parts))
    return written.joined(Splits(encode(list(layout_pages(recipe.layouts, rng))), []))


def real_pages(data_dir: Path, encode: PageEncoder, console: Console) -> Splits:
    """They only help to set the threshold: learning from them gained nothing on other sites."""
    if not (data_dir / CONTACTS_FILE).is_file():
        console.log(f"Leaving out the real pages: {data_dir / CONTACTS_FILE} is missing")
        return Splits([], [])
    return Splits([], encode(contact_pages("dev", data_dir)))


def train_linker(
    pages: Splits, recipe: LinkerRecipe, seed: int, folder: Path, console: Console
) -> tuple[Calibration, dict[str, float]]:
    """Writes both models into the folder. Returns the calibration, and each export's error."""
    if not (pages.train and pages.dev):
        raise SetupError("too few pages have two identifiers or more")
    linker = fit_linker(pages.train, pages.composed, recipe, seed, console)
    calibration, counts = calibrate_linker(linker, pages.dev)
    console.log(f"same-owner pairs on {len(pages.dev)} dev pages: {counts}")
    sample = pages.train[:: max(1, len(pages.train) // _SAMPLE_PAGES)]
    with torch.no_grad():
        pairs = [{name: t.numpy() for name, t in linker.pair_inputs([p]).items()} for p in sample]
    contexts = [{"hidden": p.hidden.float().numpy(), "focus": p.focus.numpy()} for p in sample]
    return calibration, {
        "context": export_part((folder, "context"), linker.context, contexts, ["vector"]),
        "conre": export_part((folder, "conre"), linker.pair, pairs, ["same_owner"]),
    }


def build_linker(
    run: Run, recipe: LinkerRecipe, folder: Path, console: Console
) -> tuple[Calibration, dict[str, float]]:
    """The folder is a sealed repository, whose encoder and word lists read the pages."""
    seed, draft = run.recipe.schedule.seed, Bundle(folder)
    encode = PageEncoder(draft, draft.manifest.word_lists, console)
    real = real_pages(run.data_dir, encode, console)
    pages = real.joined(recipe_pages(recipe, seed, encode))
    return train_linker(pages, recipe, seed, folder, console)
