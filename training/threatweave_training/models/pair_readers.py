"""Models that read both contexts of a pair at once: the paper's ConRE, and Att-BiLSTM."""

import torch
from torch import Tensor, nn

from threatweave.text.windows import PAD_ID
from threatweave_training.models.transformer import Transformer

_DROPOUT = 0.1
_RECURRENT_WIDTH = 64


class PairReader(nn.Module):
    """Takes token ids and the positions of both identifiers. Gives logits: two owners, or one."""

    def losses(self, input_ids: Tensor, foci: Tensor, same_owner: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self(input_ids, foci), same_owner, reduction="none")


class ConRE(PairReader):
    def __init__(self, encoder: Transformer) -> None:
        super().__init__()
        self.encoder, width = encoder, encoder.width
        self.identifier = nn.Sequential(nn.Dropout(_DROPOUT), nn.Tanh(), nn.Linear(width, width))
        self.start = nn.Sequential(nn.Dropout(_DROPOUT), nn.Tanh(), nn.Linear(width, width))
        self.join = nn.Linear(3 * width, width)
        self.decide = nn.Linear(width, 2)

    def embed(self, input_ids: Tensor, foci: Tensor) -> Tensor:
        hidden = self.encoder(input_ids)
        steps = torch.arange(hidden.shape[1], device=hidden.device)
        # An identifier is three tokens: $, its placeholder and #.
        means = ((steps - foci[..., None]).abs() <= 1).to(hidden.dtype) @ hidden / 3
        parts = [self.start(hidden[:, 0]), self.identifier(means).flatten(1)]
        joined: Tensor = self.join(torch.cat(parts, dim=1))
        return joined

    def forward(self, input_ids: Tensor, foci: Tensor) -> Tensor:
        logits: Tensor = self.decide(self.embed(input_ids, foci))
        return logits


class TripletConRE(ConRE):
    """Also draws each pair towards the encoded description of its class, and from the other."""

    def __init__(self, encoder: Transformer, anchors: Tensor, weight: float, margin: float) -> None:
        super().__init__(encoder)
        self.anchors = nn.Buffer(anchors)
        self.weight, self.margin = weight, margin

    def losses(self, input_ids: Tensor, foci: Tensor, same_owner: Tensor) -> Tensor:
        pairs = self.embed(input_ids, foci)
        likeness = pairs @ self.start(self.encoder(self.anchors)[:, 0]).T / pairs.shape[1] ** 0.5
        lead = (likeness[:, 1] - likeness[:, 0]) * (2 * same_owner - 1)
        plain = nn.functional.cross_entropy(self.decide(pairs), same_owner, reduction="none")
        return plain + self.weight * torch.relu(self.margin - lead)


class AttBiLSTM(PairReader):
    """Zhou et al., 2016, over frozen pretrained embeddings."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(nn.functional.layer_norm(table, table.shape[1:]))
        self.dropout = nn.Dropout(3 * _DROPOUT)
        self.recurrent = nn.LSTM(
            table.shape[1], _RECURRENT_WIDTH, batch_first=True, bidirectional=True
        )
        self.attention = nn.Linear(_RECURRENT_WIDTH, 1, bias=False)
        self.decide = nn.Linear(_RECURRENT_WIDTH, 2)

    def forward(self, input_ids: Tensor, _foci: Tensor) -> Tensor:
        both_ways = self.recurrent(self.dropout(self.words(input_ids)))[0]
        states = both_ways.unflatten(2, (2, -1)).sum(dim=2)
        scores = self.attention(states.tanh()).masked_fill((input_ids == PAD_ID)[..., None], -1e4)
        logits: Tensor = self.decide(self.dropout((scores.softmax(1) * states).sum(1).tanh()))
        return logits
