"""A recipe's taggers and classifier, trained as one."""

from typing import NamedTuple

from torch import Tensor, nn

from threatweave_training.models.classifier import CLASSIFIERS, LABEL_LOSSES
from threatweave_training.models.tagger import Tagger
from threatweave_training.recipe import Recipe
from threatweave_training.threats.readers import Scout


class TagTargets(NamedTuple):
    log_weights: Tensor
    weights: Tensor


class BatchTargets(NamedTuple):
    """A row whose weight is zero says nothing of that task."""

    lengths: Tensor
    tags: list[TagTargets]
    positive_labels: Tensor
    negative_labels: Tensor
    label_weights: Tensor


class Heads(nn.Module):
    def __init__(self, width: int, recipe: Recipe, label_count: int) -> None:
        super().__init__()
        self.taggers = [Tagger(width, tagger) for tagger in recipe.taggers]
        self.tagging = nn.ModuleList(self.taggers)
        self.scout = Scout(width, recipe.articles.scout_width) if recipe.articles else None
        self.classifier: nn.Module | None = None
        if labelling := recipe.classifier:
            self.classifier = CLASSIFIERS[labelling.head](width, labelling, label_count)
            self._label_loss = LABEL_LOSSES[labelling.loss]

    def forward(self, hidden: Tensor, batch: BatchTargets) -> Tensor:
        """The summed loss of each tagger, and last of the classifier."""
        losses = hidden.new_zeros(len(self.taggers) + 1)
        for index, (tagger, targets) in enumerate(zip(self.taggers, batch.tags, strict=True)):
            if (rows := targets.weights > 0).any():
                loss = tagger.loss(hidden[rows], targets.log_weights[rows], batch.lengths[rows])
                losses[index] = loss @ targets.weights[rows]
        if self.classifier and (rows := batch.label_weights > 0).any():
            targeted = (batch.positive_labels[rows], batch.negative_labels[rows])
            loss = self._label_loss(self.classifier(hidden[rows]), *targeted)
            losses[-1] = loss @ batch.label_weights[rows]
        return losses
