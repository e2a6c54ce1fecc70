"""A small head on the frozen encoder: a network on its pooled states, plus SVMs on the words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from threatweave.domain.readings import Floats, Ints
from threatweave.serving.bundle import Bundle
from threatweave.serving.protocol import ENCODER
from threatweave.serving.sessions import Session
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


class Encoded(NamedTuple):
    windows: list[Ints]
    states: Floats
    """Pooled, a row for each window."""


class Answers(NamedTuple):
    """A row for each window, and in the masks a column for each output."""

    positive: Mask
    negative: Mask
    weights: Floats


def _pooled(hidden: Tensor) -> Tensor:
    return torch.cat([hidden.mean(dim=1), hidden.amax(dim=1)], dim=1)


def encode(bundle: Bundle, texts: Sequence[str]) -> Encoded:
    """The first window of each text, through the encoder as it is served."""
    windows = [enclose(ids[: MAX_WINDOW - 2]) for ids, _ in tokenize(bundle.tokenizer, texts)]
    encoder = Session(bundle.models[ENCODER])
    states: dict[int, Floats] = {}
    for indices, ids in batches(windows, BATCH_TOKENS):
        hidden = torch.from_numpy(encoder({"input_ids": ids})["hidden"])
        states |= dict(zip(indices, _pooled(hidden).numpy(), strict=True))
    return Encoded(windows, np.stack([states[index] for index in range(len(windows))]))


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


def _fit_network(states: Tensor, answers: Answers, passes: int) -> _Network:
    positive, negative, weights = map(torch.from_numpy, answers)
    network = _Network(states, positive.float().mean(dim=0))
    steps = [rows for _ in range(passes) for rows in torch.randperm(len(states)).split(_BATCH_ROWS)]
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(steps))
    for rows in steps:
        losses = binary_loss(network.answer(states[rows]), positive[rows], negative[rows])
        optimiser.zero_grad()
        torch.autograd.backward((losses * weights[rows]).mean())
        optimiser.step()
        schedule.step()
    return network


def fit_head(
    encoded: Encoded,
    answers: Answers,
    tokenizer: Tokenizer,
    *,
    output: str,
    passes: int,
    words_weight: float,
) -> onnx.ModelProto:
    """Learns from the windows that answer for some output."""
    told = np.flatnonzero((answers.positive | answers.negative).any(axis=1))
    answers = Answers(answers.positive[told], answers.negative[told], answers.weights[told])
    network = _fit_network(torch.from_numpy(encoded.states[told]), answers, passes).eval()
    hidden = np.zeros((1, 4, encoded.states.shape[1] // 2), np.float32)
    model = trace(network, {"hidden": hidden}, {output: network(torch.from_numpy(hidden))})
    keywords = fit_margins([encoded.windows[row] for row in told], tokenizer, *answers)
    return with_keywords(model, keywords, words_weight)
