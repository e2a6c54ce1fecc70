"""Retrains the ConRE of a model repository, on our pages or with a user's own."""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console

from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import Bundle
from threatweave.serving.word_lists import lists_for_new
from threatweave_training.export.repository import copy_weights, publish, refuse_overwriting, seal
from threatweave_training.linker.build import (
    PageEncoder,
    Splits,
    real_pages,
    recipe_pages,
    train_linker,
)
from threatweave_training.linker.labelled import read_labelled
from threatweave_training.linker.pages import FilledPage, fill, read_page_file
from threatweave_training.recipe import load_recipe

_DEV_EVERY = 5
# A few pages are repeated up to this many, or they would be lost among ours.
_LEAST_PAGES = 300
_MOST_REPEATS = 10


def _read(path: Path, rng: random.Random) -> list[FilledPage]:
    if path.suffix == ".txt":
        return [fill(page, rng) for page in read_page_file(path)]
    return [page.filled for page in read_labelled(path)]


def _own_pages(files: Sequence[Path], seed: int, encode: PageEncoder, console: Console) -> Splits:
    rng = random.Random(seed)
    given = [page for path in files for page in _read(path, rng)]
    pages = encode(given)
    found = sum(len({(m.type, m.value) for m in page.mentions}) for page in pages)
    labelled = sum(len(page.owners) for page in given)
    console.log(
        f"{len(pages)} of {len(given)} pages have a pair, "
        f"and hold {found} of the {labelled} labelled identifiers"
    )
    if len(pages) < _DEV_EVERY:
        raise SetupError(
            f"{_DEV_EVERY} pages or more need two labelled identifiers, with their values as "
            "`threatweave enrich` prints them"
        )
    dev = pages[::_DEV_EVERY]
    del pages[::_DEV_EVERY]
    return Splits(pages * min(-(-_LEAST_PAGES // len(pages)), _MOST_REPEATS), dev)


def learn_linker(
    files: Sequence[Path],
    models: Path,
    out: Path,
    data_dir: Path,
    *,
    seed: int,
    alone: bool,
    console: Console,
) -> None:
    """`out` changes only if all went well."""
    refuse_overwriting(models, out)
    base, recipe = Bundle(models), load_recipe("shipped").linker
    assert recipe
    word_lists = base.manifest.word_lists | lists_for_new("conre")
    encode = PageEncoder(base, word_lists, console)
    pages = _own_pages(files, seed, encode, console) if files else Splits([], [])
    if not alone:
        pages = pages.joined(real_pages(data_dir, encode, console))
        pages = pages.joined(recipe_pages(recipe, seed, encode))
    with tempfile.TemporaryDirectory() as name:
        draft = Path(name) / "models"
        copy_weights(base, draft)
        calibration, _ = train_linker(pages, recipe, seed, draft, console)
        calibrations = base.manifest.calibrations | {"identity": calibration}
        seal(draft, replace(base.manifest, calibrations=calibrations, word_lists=word_lists))
        publish(draft, out)
