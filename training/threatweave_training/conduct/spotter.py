"""A second reader of techniques, which scores each token so that a sentence can give several."""

import random
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from threatweave.serving.bundle import Bundle, LabelInfo
from threatweave_training.conduct.heads import Answers, encoded_batches, first_windows
from threatweave_training.export.graphs import trace
from threatweave_training.export.keywords import with_keywords
from threatweave_training.export.quantize import quantize
from threatweave_training.fit import has_bfloat16
from threatweave_training.models.classifier import binary_loss
from threatweave_training.models.keywords import fit_margins
from threatweave_training.recipe import Schedule

_WIDTH = 320
_STATE_DROPOUT, _UNIT_DROPOUT = 0.2, 0.1
_FIRST_LOGIT = -3.5
_PASSES, _LEAST_STEPS = 7, 200
_BATCH_TOKENS, _BATCH_ROWS = 4096, 128
_RATE, _DECAY = 2e-3, 0.2
_BATCHES_FOR_SCALES = 12
_WORDS_WEIGHT = 5
_MOST_KEYS = 50_000


class _Spotter(nn.Module):
    """A technique's logit is that of its best token, plus a vote of the whole sentence.

    A sub-technique starts from its parent's token and bias, and so needs few examples.
    """

    def __init__(self, labels: Sequence[LabelInfo], states: Tensor) -> None:
        super().__init__()
        roots, families = np.unique([label.root for label in labels], return_inverse=True)
        self.families = torch.from_numpy(families)
        self.centre, self.scale = states.mean(dim=0), 1 / states.std(dim=0)
        self.token, self.sentence = (nn.Linear(states.shape[1], _WIDTH) for _ in range(2))
        self.spots, self.votes = nn.Linear(_WIDTH, len(roots)), nn.Linear(_WIDTH, len(labels))
        for layer in (self.spots, self.votes):
            nn.init.constant_(layer.bias, _FIRST_LOGIT)

    def _dropped(self, states: Tensor, share: float) -> Tensor:
        """The same channels for a whole window, or its other tokens would stand in."""
        if not self.training:
            return states
        return states * nn.functional.dropout(torch.ones_like(states[:, :1]), share)

    def _most(self, states: Tensor) -> Tensor:
        if not self.training:
            return states.amax(dim=1)
        # Its gradient takes a fraction of the time that amax's does.
        planes = states[:, None].permute(0, 3, 2, 1)
        return nn.functional.max_pool2d(planes, (states.shape[1], 1)).flatten(1)

    def forward(self, hidden: Tensor) -> Tensor:
        states = (hidden - self.centre.to(hidden.dtype)) * self.scale.to(hidden.dtype)
        states = self._dropped(states, _STATE_DROPOUT)
        units = (self.token(states) + self.sentence(states.mean(dim=1, keepdim=True))).relu()
        units = self._dropped(units, _UNIT_DROPOUT)
        spotted = self._most(self.spots(units)).float()[:, self.families]
        logits: Tensor = spotted + self.votes(self._most(units)).float()
        return logits


def _fit_network(
    encoded: Sequence[tuple[list[int], Tensor]], labels: Sequence[LabelInfo], answers: Answers
) -> _Spotter:
    positive, negative, weights = map(torch.from_numpy, answers)
    network = _Spotter(labels, torch.cat([hidden[0] for _, hidden in encoded]).float())
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    passes = max(_PASSES, _LEAST_STEPS // len(encoded))
    steps = [number for _ in range(passes) for number in torch.randperm(len(encoded)).tolist()]
    halved = has_bfloat16(torch.device("cpu"))
    for step, number in enumerate(steps):
        rows, hidden = encoded[number]
        optimiser.param_groups[0]["lr"] = _RATE * Schedule().pace(step, len(steps))
        with torch.autocast("cpu", torch.bfloat16, halved):
            logits = network(hidden if halved else hidden.float())
        losses = binary_loss(logits, positive[rows], negative[rows]) * weights[rows]
        optimiser.zero_grad()
        torch.autograd.backward(losses.sum() / _BATCH_ROWS)
        optimiser.step()
    return network.eval()


def fit_spotter(
    base: Bundle, labels: Sequence[LabelInfo], texts: Sequence[str], answers: Answers
) -> onnx.ModelProto:
    """The network in int8, with SVMs on the words beside it. The texts come in a random order."""
    windows = first_windows(base, texts)
    encoded = [
        (rows, hidden.bfloat16()) for rows, hidden in encoded_batches(base, windows, _BATCH_TOKENS)
    ]
    network = _fit_network(encoded, labels, answers)
    some = random.Random(0).sample(encoded, min(len(encoded), _BATCHES_FOR_SCALES))
    samples = [{"hidden": hidden.float().numpy()} for _, hidden in some]
    model = trace(network, samples[0], {"label_logits": network(some[0][1].float())})
    keywords = fit_margins(windows, base.tokenizer, *answers).strongest(_MOST_KEYS)
    return with_keywords(quantize(model, samples), keywords, _WORDS_WEIGHT)
