"""A model repository, and the manifest that ties its tokenizer, labels and thresholds to it."""

import hashlib
import math
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from tokenizers import Tokenizer

from threatweave.domain.errors import SetupError
from threatweave.lexicons import HeldLists
from threatweave.serving.migrations import BUNDLE_FORMAT, migrated
from threatweave.serving.protocol import ENCODER
from threatweave.serving.word_lists import WordLists, lists_for_new
from threatweave.text.sentences import SentenceRules
from threatweave.text.windows import BATCH_TOKENS, MAX_WINDOW

MANIFEST_FILE = "bundle.json"
TOKENIZER_FILE = "tokenizer.json"
_NEARLY_ZERO = 1e-6


class Calibration(Struct, frozen=True):
    """Turns a raw score into the chance of being right, and says which chance is enough."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def __call__(self, score: float) -> float:
        return (1 + math.tanh((self.slope * score + self.intercept) / 2)) / 2

    @property
    def lowest_score(self) -> float:
        """The raw score whose chance is the threshold."""
        chance = min(max(self.threshold, _NEARLY_ZERO), 1 - _NEARLY_ZERO)
        return (math.log(chance / (1 - chance)) - self.intercept) / max(self.slope, _NEARLY_ZERO)


class Corroboration(Struct, frozen=True):
    """What a technique's best sentence loses in a long text, where it may have scored by luck."""

    lead: float = 0.0
    """This share of its lead over the next best sentence."""
    length: float = 0.0
    """This much, times the logarithm of the text's length."""


class TagLayer(Struct, kw_only=True):
    """One output of `ner`. Spans of different layers may overlap."""

    name: str
    types: list[str]
    transitions: list[list[float]]


class LabelInfo(Struct, frozen=True, kw_only=True, omit_defaults=True):
    scheme: str
    id: str
    name: str
    name_zh: str | None = None
    tactics: tuple[str, ...] = ()

    @property
    def root(self) -> str:
        """The parent of a dotted id, else the id itself."""
        return self.id.partition(".")[0]


class Manifest(Struct, kw_only=True):
    format: int = BUNDLE_FORMAT
    ensembles: dict[str, list[str]] = {}
    """Each runs the encoder once, and hands its hidden states to these heads."""
    window: int = MAX_WINDOW
    """The most tokens that the encoder reads at once."""
    batch_tokens: int = BATCH_TOKENS
    """The most tokens in one request."""
    pair_columns: int = 0
    """How many columns of a pair of identifiers ConRE takes."""
    name_columns: int = 113
    """How many columns of a candidate the judge of names takes. Where a bundle does not say, its
    judge is from before the columns on a name's line."""
    word_lists: WordLists = msgspec.field(default_factory=lambda: lists_for_new("encoder", "conre"))
    tag_layers: list[TagLayer]
    labels: list[LabelInfo]
    """The classifier's outputs, in order."""
    named_labels: list[LabelInfo]
    """Techniques too rare to learn, which a text can still name by id."""
    calibrations: dict[str, Calibration]
    """For each tag layer, each label scheme, and `identity`; and for cases, as `head/case`."""
    corroboration: Corroboration = Corroboration()
    files: dict[str, str]
    """The SHA-256 of the tokenizer and of each file of weights."""

    def calibration(self, head: str, case: str) -> Calibration:
        """The case's own, where the dev data had such cases."""
        general = self.calibrations.get(head, Calibration())
        return self.calibrations.get(f"{head}/{case}", general)


def version_of(encoded_manifest: bytes) -> str:
    """From the manifest as it was written, so that a migration changes no version."""
    compact = msgspec.json.encode(msgspec.json.decode(encoded_manifest))
    return hashlib.sha256(compact).hexdigest()[:12]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Bundle:
    """A repository whose manifest and tokenizer belong together."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            encoded = (folder / MANIFEST_FILE).read_bytes()
            fields = msgspec.json.decode(encoded, type=dict[str, Any])
            if (found := fields["format"]) > BUNDLE_FORMAT:
                raise SetupError(f"{folder} has bundle format {found}: upgrade Threatweave")
            self.manifest = msgspec.convert(migrated(fields), Manifest)
        except (OSError, KeyError, TypeError, msgspec.DecodeError) as error:
            raise SetupError(f"{folder} is not a model repository: {error}") from error
        self.version = version_of(encoded)
        self.sentences = SentenceRules(self.manifest.word_lists["sentences"])
        self.word_lists = HeldLists(self.manifest.word_lists)
        self.models = {
            name.partition("/")[0]: folder / name
            for name in self.manifest.files
            if name.endswith(".onnx")
        }
        self.verify(TOKENIZER_FILE)
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))

    @property
    def called_models(self) -> list[str]:
        """The ensembles, and the models that stand alone."""
        ensembles = self.manifest.ensembles
        return [*ensembles, *sorted(self.models.keys() - {ENCODER, *chain(*ensembles.values())})]

    def verify(self, *names: str) -> None:
        for name in names:
            path = self.folder / name
            if not path.is_file() or file_digest(path) != self.manifest.files.get(name):
                raise SetupError(
                    f"{path} is missing, or is not the file that {MANIFEST_FILE} names"
                )
