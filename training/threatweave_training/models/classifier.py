"""The heads that label a sentence, and their losses."""

import torch
from torch import Tensor, nn

from threatweave_training.recipe import ClassifierRecipe

_DROPOUT = 0.15
_FIRST_LOGIT = -6.0


class TextCnn(nn.Module):
    def __init__(self, encoder_width: int, recipe: ClassifierRecipe, label_count: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_DROPOUT)
        self.narrow = nn.Linear(encoder_width, recipe.width)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(recipe.width, recipe.filters, kernel) for kernel in recipe.kernels
        )
        # Not a ReLU: nearly every label is false, which drives the filters below zero for good.
        self.norm = nn.LayerNorm(recipe.filters * len(recipe.kernels))
        self.classify = nn.Linear(recipe.filters * len(recipe.kernels), label_count)
        nn.init.constant_(self.classify.bias, _FIRST_LOGIT)

    def forward(self, hidden: Tensor) -> Tensor:
        states = self.narrow(hidden).transpose(1, 2)
        pooled = torch.cat([layer(states).amax(dim=2) for layer in self.convolutions], dim=1)
        logits: Tensor = self.classify(self.dropout(self.norm(pooled)))
        return logits


class Dense(nn.Module):
    """One layer for all labels, on the start token."""

    def __init__(self, encoder_width: int, _: ClassifierRecipe, label_count: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_DROPOUT)
        self.classify = nn.Linear(encoder_width, label_count)
        nn.init.constant_(self.classify.bias, _FIRST_LOGIT)

    def forward(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.classify(self.dropout(hidden[:, 0]))
        return logits


class Binary(nn.Module):
    """For each label a classifier of its own, on the start token, with `width` hidden units."""

    def __init__(self, encoder_width: int, recipe: ClassifierRecipe, label_count: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_DROPOUT)
        self.units = nn.Linear(encoder_width, label_count * recipe.width)
        self.votes = nn.Parameter(torch.randn(label_count, recipe.width) / recipe.width**0.5)
        self.bias = nn.Parameter(torch.full((label_count,), _FIRST_LOGIT))

    def forward(self, hidden: Tensor) -> Tensor:
        units = nn.functional.gelu(self.units(self.dropout(hidden[:, 0])))
        return (units.reshape(-1, *self.votes.shape) * self.votes).sum(dim=2) + self.bias


def ranking_loss(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Pushes true labels above zero and false ones below, at softmax's pace for rare labels."""

    def excess(scores: Tensor, mask: Tensor) -> Tensor:
        return nn.functional.pad(scores.masked_fill(~mask, -torch.inf), (0, 1)).logsumexp(dim=1)

    return excess(-logits, positive) + excess(logits, negative)


def binary_loss(logits: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    softplus = nn.functional.softplus
    return (softplus(-logits) * positive + softplus(logits) * negative).sum(dim=1)


CLASSIFIERS = {"textcnn": TextCnn, "dense": Dense, "binary": Binary}
LABEL_LOSSES = {"ranking": ranking_loss, "binary": binary_loss}
