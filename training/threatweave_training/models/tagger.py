"""The head that marks names."""

import torch
from torch import Tensor, nn

from threatweave.text.tags import begin_tag
from threatweave_training.models.crf import Crf
from threatweave_training.recipe import TaggerRecipe

_RECURRENT = {"bilstm": (nn.LSTM, True), "lstm": (nn.LSTM, False), "bigru": (nn.GRU, True)}
_DROPOUT = 0.15


class Tagger(nn.Module):
    """A recurrent layer under a CRF. It gives emissions for the tokens after the start token."""

    def __init__(self, encoder_width: int, recipe: TaggerRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.dropout = nn.Dropout(_DROPOUT)
        self.narrow = nn.Linear(encoder_width, recipe.width)
        self.recurrent: nn.Module | None = None
        if recipe.recurrent != "none":
            cell, both_ways = _RECURRENT[recipe.recurrent]
            size = recipe.width // (1 + both_ways)
            self.recurrent = cell(recipe.width, size, batch_first=True, bidirectional=both_ways)
        self.emit = nn.Linear(recipe.width, begin_tag(len(recipe.types)))
        # Start at "nothing here", or types that a corpus leaves open would fill its text.
        nn.init.constant_(self.emit.bias[1:], -5.0)
        # Where the recipe has no CRF, this stays untrained, and only keeps the tags well formed.
        self.crf = Crf(len(recipe.types))

    def forward(self, hidden: Tensor) -> Tensor:
        states = self.narrow(self.dropout(hidden))
        if self.recurrent is not None:
            states = states + self.recurrent(states)[0]
        emissions: Tensor = self.emit(states)
        return emissions[:, 1:]

    def loss(self, hidden: Tensor, log_weights: Tensor, lengths: Tensor) -> Tensor:
        """For each row. `log_weights` says which tags each token may take, as for the CRF."""
        emissions, focal = self(hidden), self.recipe.focal
        if self.recipe.crf and not focal:
            loss: Tensor = self.crf(emissions, log_weights, lengths)
            return loss
        chances = self.crf.chances(emissions, lengths) if self.recipe.crf else emissions.softmax(2)
        right = (chances * log_weights.exp()).sum(dim=2).clamp(1e-12, 1)
        losses = -right.log()
        if focal:
            balance = torch.where(log_weights[..., 0] < 0, focal.alpha, 1 - focal.alpha)
            losses = losses * balance * (1 - right) ** focal.gamma
        steps = torch.arange(losses.shape[1], device=lengths.device)
        return (losses * (steps < lengths[:, None])).sum(dim=1)
