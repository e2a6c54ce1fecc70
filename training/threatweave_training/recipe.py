"""A recipe: the encoder, the heads, the data and the schedule of one training run."""

import tomllib
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from threatweave.domain.errors import SetupError
from threatweave_training.linker.recipe import LinkerRecipe

_PACKAGE = Path(__file__).parent
_PACKED = _PACKAGE / "recipes"
RECIPES = _PACKED if _PACKED.is_dir() else _PACKAGE.parent / "recipes"


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class EncoderRecipe(Section, frozen=True):
    pretrained: str
    """A name on the Hugging Face hub, or a folder: a BERT model with a SentencePiece vocabulary."""
    layers: int
    vocabulary_size: int


class TaggerRecipe(Section, frozen=True):
    name: str
    types: tuple[str, ...]
    recurrent: Literal["bilstm", "lstm", "bigru", "none"]
    width: int
    dev: tuple[str, ...] = ()
    """The corpora whose dev splits set the calibration and the threshold."""


class ClassifierRecipe(Section, frozen=True):
    width: int
    filters: int
    kernels: tuple[int, ...]
    min_examples: int
    """A sub-technique with fewer examples is learned as its parent alone."""
    loss_weight: float = 1.0
    dev: tuple[str, ...] = ()


class Source(Section, frozen=True):
    corpus: str
    passes: float
    empty_share: float = 1.0
    """The share of sentences with nothing marked that a pass keeps."""
    tag_weight: float = 1.0
    label_weight: float = 1.0
    swap_names: float = 0.0
    """The chance that an actor's, malware's or tool's name is swapped for another."""
    refits: int = 0
    """Further passes over this draw for the classifier alone, with the encoder frozen."""


class Schedule(Section, frozen=True):
    seed: int
    batch_tokens: int
    encoder_learning_rate: float
    head_learning_rate: float
    warmup_share: float = 0.05


class Settling(Section, frozen=True):
    """A short last stage in which a type that a corpus leaves open has a cost.

    Without it, rarely labelled types spread over the text of the corpora that never mark them.
    """

    shares: dict[str, float]
    """For each corpus, how much of the run's draw to see again."""
    cost: float
    """For each token, except in a name that our own sentences mark."""
    cheap_types: tuple[str, ...]
    """Well-labelled types, which cost a fifth of that."""
    encoder_learning_rate: float


class Recipe(Section, frozen=True):
    encoder: EncoderRecipe
    taggers: tuple[TaggerRecipe, ...]
    classifier: ClassifierRecipe
    linker: LinkerRecipe
    sources: tuple[Source, ...]
    schedule: Schedule
    settling: Settling | None = None


def load_recipe(name_or_path: str) -> Recipe:
    named = RECIPES / f"{name_or_path}.toml"
    path = named if named.is_file() else Path(name_or_path)
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Recipe)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise SetupError(f"cannot read the recipe {path}: {error}") from error
