"""A linear-chain CRF that learns from partial labels."""

import torch
from torch import Tensor, nn

from threatweave.text.tags import FORBIDDEN, bio_constraints


class Crf(nn.Module):
    constraints: Tensor

    def __init__(self, type_count: int) -> None:
        super().__init__()
        self.register_buffer("constraints", torch.from_numpy(bio_constraints(type_count)))
        self.learned = nn.Parameter(torch.zeros_like(self.constraints))

    @property
    def transitions(self) -> Tensor:
        return self.learned + self.constraints

    def forward(self, emissions: Tensor, log_weights: Tensor, lengths: Tensor) -> Tensor:
        """For each row, minus the log of the chance of the taggings that its labels allow.

        `log_weights` is zero for an allowed tag, FORBIDDEN for a wrong one, or a cost between.
        """
        both = torch.cat([emissions, emissions + log_weights])
        every, permitted = self._log_partition(both, lengths.repeat(2)).chunk(2)
        return every - permitted

    def chances(self, emissions: Tensor, lengths: Tensor) -> Tensor:
        """Each tag's chance at each token, which is the slope of the log partition."""
        total = self._log_partition(emissions, lengths).sum()
        return torch.autograd.grad(total, emissions, create_graph=True)[0]

    def _log_partition(self, emissions: Tensor, lengths: Tensor) -> Tensor:
        # As in decoding, a path comes from O and stays in O after its last token.
        emissions = nn.functional.pad(emissions, (0, 0, 0, 1))
        steps, tags = (torch.arange(size, device=lengths.device) for size in emissions.shape[1:])
        closed = (steps >= lengths[:, None])[..., None] & (tags > 0)
        emissions = emissions.masked_fill(closed, FORBIDDEN)
        peaks = emissions.amax(dim=2, keepdim=True).detach()
        moves = self.transitions.double().exp()
        weights = (tags == 0).double().expand(len(emissions), -1)
        totals = []
        for likelihoods in (emissions - peaks).double().exp().unbind(dim=1):
            weights = (weights @ moves) * likelihoods
            totals.append(weights.sum(dim=1, keepdim=True))
            weights = weights / totals[-1]
        return torch.cat(totals, dim=1).log().sum(dim=1).float() + peaks.sum(dim=(1, 2))
