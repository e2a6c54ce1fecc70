"""ConRE, with each context encoded once: a vector for each mention, and a score for each pair."""

import torch
from torch import Tensor, nn

from threatweave.features.contexts import TOKENS_AFTER, TOKENS_BEFORE

_DROPOUT = 0.2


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
        self.structure = nn.Linear(structure_width, hidden)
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
