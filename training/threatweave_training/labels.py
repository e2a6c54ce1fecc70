"""Which labels a classifier learns, and what an example says of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import LabelInfo
from threatweave_training.datasets.attack import load_attack
from threatweave_training.datasets.catalogue import corpus_folder
from threatweave_training.datasets.examples import EVERY_SCHEME, Example
from threatweave_training.datasets.topics import topic_labels
from threatweave_training.recipe import ClassifierRecipe

Mask = NDArray[np.bool_]


class LabelPlan(Struct):
    learned: list[LabelInfo] = []
    named: list[LabelInfo] = []
    """Techniques too rare to learn."""
    successors: dict[str, str] = {}


def plan_labels(
    recipe: ClassifierRecipe | None, examples: Sequence[Example], data_dir: Path
) -> LabelPlan:
    plan = LabelPlan()
    if recipe is None:
        return plan
    counts = Counter((row.scheme, label) for row in examples for label in row.labels or ())
    if not counts:
        raise SetupError("the recipe has a classifier, but none of its corpora has labels")
    for scheme in sorted({scheme for scheme, _ in counts}):
        if scheme == "attack":
            attack = load_attack(corpus_folder(data_dir, "attack"))
            plan.successors = attack.successors
            for label in attack.techniques():
                enough = label.root == label.id or counts[scheme, label.id] >= recipe.min_examples
                (plan.learned if enough else plan.named).append(label)
        elif scheme == "topic":
            plan.learned += topic_labels()
        else:
            ids = {label for its_scheme, label in counts if its_scheme == scheme}
            ids |= {label.partition(".")[0] for label in ids}
            plan.learned += [LabelInfo(scheme=scheme, id=name, name=name) for name in sorted(ids)]
    return plan


class LabelSpace:
    """The classifier's outputs. A child implies its parent; revoked ids are followed."""

    def __init__(self, labels: Sequence[LabelInfo], successors: Mapping[str, str]) -> None:
        self.labels = labels
        self._successors = successors
        self._indices = {(label.scheme, label.id): index for index, label in enumerate(labels)}
        self._parents = [self._indices[label.scheme, label.root] for label in labels]
        self._schemes = np.array([label.scheme for label in labels], dtype=str)
        self._targets = cache(self._targets_of)

    def targets(self, example: Example) -> tuple[Mask, Mask]:
        """The labels that hold, and those that do not."""
        labels = example.labels or frozenset()
        return self._targets(example.scheme, labels, example.open_labels, example.complete_labels)

    def _mask(self, scheme: str, ids: frozenset[str]) -> Mask:
        mask = np.zeros(len(self.labels), dtype=bool)
        for written in ids:
            current = self._successors.get(written, written)
            known = {(scheme, current), (scheme, current.split(".")[0])} & self._indices.keys()
            mask[[self._indices[label] for label in known]] = True
        return mask

    def _targets_of(
        self,
        scheme: str,
        written: frozenset[str],
        unsure: frozenset[str],
        complete: frozenset[str] | None,
    ) -> tuple[Mask, Mask]:
        positive = self._mask(scheme, written)
        if scheme == EVERY_SCHEME:
            return positive, ~positive
        negative = ~self._mask(scheme, written | unsure) & (self._schemes == scheme)
        # A bare technique leaves open which of its children holds. A bare topic has none of them.
        if scheme == "attack":
            bare = self._mask(
                scheme, frozenset(each for each in written | unsure if "." not in each)
            )
            negative &= ~bare[self._parents]
        return positive, negative if complete is None else negative & self._mask(scheme, complete)
