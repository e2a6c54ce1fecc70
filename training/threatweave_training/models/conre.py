"""ConRE, with each context encoded once: a vector for each mention, and a score for each pair."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from threatweave.stages.owners.contexts import TOKENS_AFTER, TOKENS_BEFORE

_DROPOUT = 0.2
_COLUMN_DROPOUT = 0.15


class ContextHead(nn.Module):
    """The identifier's vector and the start token's, each through a dense layer, as in the paper.

    The encoder is frozen, so a small recurrent layer on each side reads towards the identifier and
    learns what the context says of its owner.
    """

    def __init__(self, encoder_width: int, width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_DROPOUT)
        # With no bias, padding stays zero, as if the window ended there.
        self.narrow = nn.Linear(encoder_width, width, bias=False)
        self.sides = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(2))
        self.identifier = nn.Linear(2 * width, width)
        self.start = nn.Linear(width, width)

    def forward(self, hidden: Tensor, focus: Tensor) -> Tensor:
        states = self.dropout(self.narrow(hidden)).float()
        distances = (torch.arange(hidden.shape[1]) - focus)[:, None]
        ways = torch.arange(-TOKENS_BEFORE, 1), torch.arange(TOKENS_AFTER + 1, -1, -1)
        with torch.autocast("cpu", enabled=False):
            read = [
                side((distances == way[:, None]).float() @ states)[0][:, -1]
                for side, way in zip(self.sides, ways, strict=True)
            ]
            own = self.dropout(torch.cat(read, dim=1))
            return torch.tanh(self.identifier(own) + self.start(states[:, 0]))


class PairHead(nn.Module):
    def __init__(self, width: int, structure_width: int) -> None:
        super().__init__()
        hidden = 4 * width
        self.meaning = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(5 * width, hidden))
        self.structure = nn.Sequential(
            nn.Dropout(_COLUMN_DROPOUT), nn.Linear(structure_width, hidden)
        )
        self.decide = nn.Sequential(
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, 1),
        )

    def forward(self, first: Tensor, second: Tensor, between: Tensor, structure: Tensor) -> Tensor:
        parts = [first, second, between, first * second, (first - second).abs()]
        logits: Tensor = self.decide(self.meaning(torch.cat(parts, 1)) + self.structure(structure))
        return logits


class JoinedContexts(nn.Module):
    """The vectors of separately trained heads, side by side."""

    def __init__(self, heads: Iterable[nn.Module]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(heads)

    def forward(self, hidden: Tensor, focus: Tensor) -> Tensor:
        return torch.cat([head(hidden, focus) for head in self.heads], dim=1)


class AveragedPairs(nn.Module):
    """The mean score of their pair heads, each on its own part of the vectors."""

    def __init__(self, heads: Iterable[nn.Module], width: int) -> None:
        super().__init__()
        self.heads, self.width = nn.ModuleList(heads), width

    def forward(self, first: Tensor, second: Tensor, between: Tensor, structure: Tensor) -> Tensor:
        logits = []
        for number, head in enumerate(self.heads):
            own = slice(number * self.width, (number + 1) * self.width)
            logits.append(head(first[:, own], second[:, own], between[:, own], structure))
        return torch.cat(logits, dim=1).mean(dim=1, keepdim=True)
