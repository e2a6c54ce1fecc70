"""The head `conduct`: a network on the frozen encoder's pooled states, plus SVMs on the words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import onnx
import torch
from torch import Tensor, nn

from threatweave.domain.readings import Floats, Ints
from threatweave.serving.bundle import Bundle
from threatweave.serving.protocol import ENCODER
from threatweave.serving.sessions import Session, in_short_runs
from threatweave.stages.conduct import OUTPUT
from threatweave.text.windows import BATCH_TOKENS, MAX_WINDOW, batches, enclose, tokenize
from threatweave_training.export.graphs import trace
from threatweave_training.export.keywords import with_keywords
from threatweave_training.labels import Mask
from threatweave_training.models.classifier import binary_loss
from threatweave_training.models.keywords import fit_margins

_WIDTH = 192
_DROPOUT = 0.2
_BATCH_ROWS = 128
_RATE, _DECAY = 2e-3, 0.05
_PASSES = 10
_WORDS_WEIGHT = 6


class Answers(NamedTuple):
    """A row for each window, and in the masks a column for each output."""

    positive: Mask
    negative: Mask
    weights: Floats


def _pooled(hidden: Tensor) -> Tensor:
    return torch.cat([hidden.mean(dim=1), hidden.amax(dim=1)], dim=1)


def first_windows(bundle: Bundle, texts: Sequence[str]) -> list[Ints]:
    return [enclose(ids[: MAX_WINDOW - 2]) for ids, _ in tokenize(bundle.tokenizer, texts)]


def encoded_batches(
    bundle: Bundle, windows: Sequence[Ints], tokens: int
) -> Iterator[tuple[list[int], Tensor]]:
    """The windows' numbers and their states, from the encoder as it is served."""
    encoder = Session(bundle.models[ENCODER])
    for rows, ids in batches(windows, tokens):
        yield rows, torch.from_numpy(in_short_runs(encoder, {"input_ids": ids})["hidden"])


class _Network(nn.Module):
    def __init__(self, states: Tensor, shares: Tensor) -> None:
        super().__init__()
        self.centre, self.spread = states.mean(dim=0), states.std(dim=0)
        last = nn.Linear(_WIDTH, len(shares))
        last.bias.data = shares.logit(eps=1e-4)
        first = nn.Linear(states.shape[1], _WIDTH)
        self.layers = nn.Sequential(nn.Dropout(_DROPOUT), first, nn.ReLU(), last)

    def answer(self, states: Tensor) -> Tensor:
        logits: Tensor = self.layers((states - self.centre) / self.spread)
        return logits

    def forward(self, hidden: Tensor) -> Tensor:
        return self.answer(_pooled(hidden))


def _fit_network(states: Tensor, answers: Answers) -> _Network:
    positive, negative, weights = map(torch.from_numpy, answers)
    network = _Network(states, positive.float().mean(dim=0))
    steps = [
        rows for _ in range(_PASSES) for rows in torch.randperm(len(states)).split(_BATCH_ROWS)
    ]
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(steps))
    for rows in steps:
        losses = binary_loss(network.answer(states[rows]), positive[rows], negative[rows])
        optimiser.zero_grad()
        torch.autograd.backward((losses * weights[rows]).mean())
        optimiser.step()
        schedule.step()
    return network


def fit_conduct(base: Bundle, texts: Sequence[str], answers: Answers) -> onnx.ModelProto:
    windows = first_windows(base, texts)
    pooled: dict[int, Tensor] = {}
    for rows, hidden in encoded_batches(base, windows, BATCH_TOKENS):
        pooled |= dict(zip(rows, _pooled(hidden), strict=True))
    network = _fit_network(torch.stack([pooled[row] for row in sorted(pooled)]), answers).eval()
    model = trace(network, {"hidden": hidden.numpy()}, {OUTPUT: network(hidden)})
    return with_keywords(model, fit_margins(windows, base.tokenizer, *answers), _WORDS_WEIGHT)
