"""The layers of BERT and ALBERT, over a frozen embedding table."""

import torch
from msgspec import Struct
from torch import Tensor, nn

from threatweave.text.windows import MAX_WINDOW, PAD_ID

_INPUT_DROPOUT = 0.1


class TransformerShape(Struct, frozen=True, kw_only=True, tag="transformer"):
    pieces: int
    table_width: int
    width: int
    heads: int
    feed_forward: int
    layers: int
    shared: bool
    """ALBERT widens its embeddings, and runs one layer again and again."""
    epsilon: float


def _dropped(states: Tensor, share: float) -> Tensor:
    """Dropout from 16 random bits a value. On a CPU, torch's own takes a tenth of a step."""
    if not share:
        return states
    words = states.new_empty(states.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: states.numel()].view_as(states)
    return states * (draws >= round((share - 0.5) * 2**16)) / (1 - share)


class Layer(nn.Module):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.project = nn.Linear(shape.width, 3 * shape.width)
        self.mix = nn.Linear(shape.width, shape.width)
        self.attention_norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.widen = nn.Linear(shape.width, shape.feed_forward)
        self.narrow = nn.Linear(shape.feed_forward, shape.width)
        self.output_norm = nn.LayerNorm(shape.width, shape.epsilon)

    def forward(self, states: Tensor, is_token: Tensor, dropout: float) -> Tensor:
        parts = self.project(states).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        # On a CPU, torch's fused attention takes twice as long to learn from short windows.
        queries, keys, values = parts.contiguous()
        scores = queries * queries.shape[-1] ** -0.5 @ keys.mT
        attended = scores.masked_fill(~is_token[:, None, None], -torch.inf).softmax(3) @ values
        mixed = self.mix(attended.transpose(1, 2).flatten(2))
        states = self.attention_norm(states + _dropped(mixed, dropout))
        narrow = self.narrow(nn.functional.gelu(self.widen(states)))
        output: Tensor = self.output_norm(states + _dropped(narrow, dropout))
        return output


class Transformer(nn.Module):
    table: Tensor

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.shape, self.width = shape, shape.width
        self.register_buffer("table", torch.zeros(shape.pieces, shape.table_width))
        self.positions = nn.Parameter(torch.zeros(MAX_WINDOW, shape.table_width))
        self.input_norm = nn.LayerNorm(shape.table_width, shape.epsilon)
        self.dropout = nn.Dropout(_INPUT_DROPOUT)
        self.noise = 0.0
        """In training, the share of the tokens, and of each block's output, that is dropped."""
        self.lift = nn.Linear(shape.table_width, shape.width) if shape.shared else None
        self.distinct = nn.ModuleList(Layer(shape) for _ in range(shape.shared or shape.layers))

    @property
    def layers(self) -> list[Layer]:
        layers = [layer for layer in self.distinct if isinstance(layer, Layer)]
        return layers * self.shape.layers if self.shape.shared else layers

    def forward(self, input_ids: Tensor) -> Tensor:
        """Hidden states, zero in the padding, so that no head needs a mask."""
        is_token = input_ids != PAD_ID
        states, noise = self.table[input_ids], self.noise if self.training else 0.0
        if noise:
            states = states * (torch.rand_like(states[..., :1]) >= noise)
        states = states + self.positions[: input_ids.shape[1]]
        states = self.dropout(self.input_norm(states))
        if self.lift:
            states = self.lift(states)
        for layer in self.layers:
            states = layer(states, is_token, noise)
        hidden: Tensor = states * is_token[..., None]
        return hidden
