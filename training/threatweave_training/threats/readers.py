"""The two readers of threats, and their loss."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from threatweave.text.columns import (
    FIRST_TRAIT,
    LINK_COLUMNS,
    LINK_WIDTH,
    LINKS,
    MARK_COLUMNS,
    NAME_TAGS,
    TARGET_TAGS,
)
from threatweave_training.models.transformer import Transformer
from threatweave_training.threats.lessons import UNSETTLED, Answers

_DROPOUT = 0.15
_TARGET_WEIGHT, _TRAIT_WEIGHT, _LINK_WEIGHT = 0.6, 0.3, 0.4
# A list of twenty aliases has 380 pairs, and must not outweigh all else.
_PAIRS_AT_FULL_WEIGHT = 12


class Answerer(nn.Module):
    """States as marks and links, for the tokens after the start token."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.marks, self.links = nn.Linear(width, MARK_COLUMNS), nn.Linear(width, LINK_COLUMNS)
        with torch.no_grad():
            self.marks.weight.mul_(0.1)
            self.marks.bias[[NAME_TAGS.start, TARGET_TAGS.start]] = 4.0

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.marks(states[:, 1:]), self.links(states[:, 1:])


class Scout(nn.Module):
    """A head on the small encoder, which reads everything and proposes."""

    def __init__(self, encoder_width: int, width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_DROPOUT)
        self.narrow = nn.Linear(encoder_width, width)
        self.recurrent = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.norm = nn.LayerNorm(width)
        self.widen, self.mix = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        self.answer = Answerer(width)

    def forward(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        states = self.narrow(self.dropout(hidden))
        states = self.norm(states + self.dropout(2 * self.recurrent(states)[0]))
        states = states + self.mix(self.dropout(self.widen(states).relu()))
        answer: tuple[Tensor, Tensor] = self.answer(states)
        return answer


class SecondLook(nn.Module):
    def __init__(self, encoder: Transformer) -> None:
        super().__init__()
        self.encoder, self.answer = encoder, Answerer(encoder.width)

    def forward(self, input_ids: Tensor) -> tuple[Tensor, Tensor]:
        answer: tuple[Tensor, Tensor] = self.answer(self.encoder(input_ids))
        return answer


def settled_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    losses = binary_cross_entropy_with_logits(logits, wanted.nan_to_num(), reduction="none")
    return losses * ~wanted.isnan()


def reading_loss(marks: Tensor, links: Tensor, answers: Sequence[Answers]) -> Tensor:
    """Summed over the batch, apart for names, targets, traits and links."""
    device = marks.device
    tags = torch.from_numpy(np.stack([each.tags for each in answers])).to(device, torch.int64)
    names, targets = (
        cross_entropy(marks[..., part].mT, tags[..., n], ignore_index=UNSETTLED, reduction="sum")
        for n, part in enumerate((NAME_TAGS, TARGET_TAGS))
    )
    traits = torch.from_numpy(np.stack([each.traits for each in answers])).to(device)
    trait_loss = settled_loss(marks[..., FIRST_TRAIT:], traits).sum()
    link_loss = marks.new_zeros(())
    if pairs := [(row, *pair) for row, each in enumerate(answers) for pair in each.pairs]:
        rows, firsts, seconds = torch.tensor(pairs, device=device).T
        vectors = links.unflatten(2, (2, len(LINKS), LINK_WIDTH))
        logits = (vectors[rows, firsts, 0] * vectors[rows, seconds, 1]).sum(dim=2)
        wanted = logits.new_tensor([row for each in answers for row in each.links])
        weights = (_PAIRS_AT_FULL_WEIGHT / rows.bincount()[rows]).clamp(max=1)
        link_loss = (settled_loss(logits, wanted).sum(dim=1) * weights).sum()
    return torch.stack(
        [names, _TARGET_WEIGHT * targets, _TRAIT_WEIGHT * trait_loss, _LINK_WEIGHT * link_loss]
    )
