"""A recipe: the encoder, the heads, the data and the stages of one training run."""

import tomllib
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from threatweave.domain.errors import SetupError
from threatweave_training.linker.recipe import LinkerRecipe

_PACKAGE = Path(__file__).parent
_PACKED = _PACKAGE / "recipes"
RECIPES = _PACKED if _PACKED.is_dir() else _PACKAGE.parent / "recipes"

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
_Kind = TypeVar("_Kind")


class RecipePart(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class EncoderRecipe(RecipePart, frozen=True):
    pretrained: str
    """A BERT or ALBERT model, by its hub name or folder; or a model repository to add heads to."""
    layers: Annotated[int, Meta(ge=0)] | None = None
    """How many to keep. With none, the embeddings alone remain, and are trained."""
    vocabulary_size: Count | None = None
    characters: tuple[Literal["cnn", "bilstm"], ...] = ()

    def __post_init__(self) -> None:
        if self.characters and self.layers != 0:
            raise ValueError("`characters` needs `layers = 0`")


class Focal(RecipePart, frozen=True):
    alpha: Share
    gamma: float


class TaggerRecipe(RecipePart, frozen=True):
    name: str
    types: tuple[str, ...]
    recurrent: Literal["bilstm", "lstm", "bigru", "none"]
    width: Count
    crf: bool = True
    focal: Focal | Literal[False] = False
    dev: tuple[str, ...] = ()
    """The corpora whose dev splits set the calibration and the threshold."""


class ClassifierRecipe(RecipePart, frozen=True):
    head: Literal["textcnn", "dense", "binary"] = "textcnn"
    width: Count = 192
    filters: Count = 160
    kernels: tuple[Annotated[int, Meta(ge=1, le=4)], ...] = (1, 2, 3)
    loss: Literal["ranking", "binary"] = "ranking"
    loss_weight: float = 1.0
    min_examples: Count = 25
    """A sub-technique with fewer examples is learned as its parent alone."""
    dev: tuple[str, ...] = ()


class Teacher(RecipePart, frozen=True):
    models: str
    """A model repository."""
    corpus: str
    """What it learned from."""


class SourceRecipe(RecipePart, frozen=True):
    passes: Annotated[float, Meta(gt=0)] = 1.0
    empty_share: Share = 1.0
    """The share of sentences with nothing marked that a pass keeps."""
    tag_weight: float = 1.0
    label_weight: float = 1.0
    swap_names: Share = 0.0
    """The chance that a name is swapped for another of its type."""
    eda: Annotated[int, Meta(ge=0)] = 0
    """How many altered copies to add of each sentence with a rare label."""
    teacher: Teacher | None = None
    """Marks the names, in a corpus that has none."""


class OpenTypes(RecipePart, frozen=True):
    """Without a cost, rarely labelled types spread over the corpora that never mark them."""

    cost: float
    """For each token, except in a name that has that type elsewhere."""
    cheap: tuple[str, ...] = ()
    """Well-labelled types, which cost a fifth of that."""


class Articles(RecipePart, frozen=True):
    """Labelled articles, from which the encoder learns under a scout that is then thrown away."""

    draft: str
    """A model repository. It lends its tokenizer, and its mistakes pick the hard sentences."""
    parts: tuple[str, ...]
    """Files of labels."""
    scout_width: Count = 256


class LessonRecipe(RecipePart, frozen=True, kw_only=True):
    passes: Count
    easy_share: Share
    """Of the windows with nothing to find and nothing to reject, the share that a pass takes."""
    swap_names: Share
    corpora: dict[str, Share] = {}
    """Sentence corpora beside the articles, and the share of each that a pass takes."""


class Stage(RecipePart, frozen=True):
    sources: Annotated[dict[str, SourceRecipe], Meta(min_length=1)]
    """By a corpus's name, or the path of a BIO or JSON Lines file."""
    head_learning_rate: float
    encoder_learning_rate: float = 0.0
    """At zero, the heads learn on the int8 encoder, which reads each sentence only once."""
    feed_forward: Count | None = None
    """Cuts each layer's feed-forward block to this width first."""
    noise: Share = 0.0
    """The share of a transformer's tokens, and of each block's output, that is dropped."""
    open_types: OpenTypes | None = None
    articles: LessonRecipe | None = None


class KeywordRecipe(RecipePart, frozen=True):
    sources: Annotated[dict[str, SourceRecipe], Meta(min_length=1)]
    weight: float = 6.0
    """Of an SVM's margin, against the classifier's logit."""
    common_in: str | None = None
    """A corpus of whole documents. The labels that many of them have get a head start."""


class Schedule(RecipePart, frozen=True):
    seed: int = 1
    batch_tokens: Count = 640
    warmup_share: Annotated[float, Meta(gt=0, lt=1)] = 0.05

    def pace(self, step: int, steps: int) -> float:
        """The share of the full learning rate: it rises, then falls to zero."""
        done = (step + 0.5) / steps
        return min(done / self.warmup_share, (1 - done) / (1 - self.warmup_share))


class Recipe(RecipePart, frozen=True):
    encoder: EncoderRecipe
    stages: Annotated[tuple[Stage, ...], Meta(min_length=1)]
    taggers: tuple[TaggerRecipe, ...] = ()
    classifier: ClassifierRecipe | None = None
    keywords: KeywordRecipe | None = None
    linker: LinkerRecipe | None = None
    articles: Articles | None = None
    schedule: Schedule = Schedule()
    test: str | None = None
    """The corpus on which `compare` scores the variants."""
    variants: dict[str, dict[str, Any]] = {}
    """For each name, the keys that differ."""

    def __post_init__(self) -> None:
        if not (self.taggers or self.classifier):
            raise ValueError("a recipe needs `taggers` or a `classifier`")
        if self.keywords and not self.classifier:
            raise ValueError("`keywords` needs a `classifier`")
        if any(stage.articles for stage in self.stages) and not self.articles:
            raise ValueError("a stage's `articles` needs the section `articles`")
        if self.articles and (self.encoder.vocabulary_size or self.encoder.layers == 0):
            raise ValueError("`articles` needs a transformer, and takes the draft's vocabulary")
        if any(stage.articles and not stage.encoder_learning_rate for stage in self.stages):
            raise ValueError("a stage's `articles` teach only the encoder, which it has frozen")
        for earlier, later in pairwise(self.stages):
            changes_encoder = later.encoder_learning_rate or later.feed_forward
            if changes_encoder and not earlier.encoder_learning_rate:
                raise ValueError("no stage can change the encoder after one that froze it")


def _merged(base: Any, changes: Any) -> Any:
    if isinstance(base, dict) and isinstance(changes, dict):
        return base | {key: _merged(base.get(key), value) for key, value in changes.items()}
    if isinstance(base, list) and changes and isinstance(changes[0], dict):
        nothing: dict[str, Any] = {}
        return [_merged(*pair) for pair in zip_longest(base, changes, fillvalue=nothing)]
    return changes


def load_recipe(name_or_path: str, variant: str | None = None) -> Recipe:
    return read_recipe(Recipe, name_or_path, variant)


def read_recipe(kind: type[_Kind], name_or_path: str, variant: str | None = None) -> _Kind:
    named = RECIPES / f"{name_or_path}.toml"
    path = named if named.is_file() else Path(name_or_path)
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        recipe, variants = msgspec.convert(keys, kind), keys.get("variants", {})
        if variant is None:
            return recipe
        if variant not in variants:
            raise ValueError(f"no variant {variant!r}; it has {', '.join(variants) or 'none'}")
        return msgspec.convert(_merged(keys, variants[variant]), kind)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise SetupError(f"cannot read the recipe {path}: {error}") from error
