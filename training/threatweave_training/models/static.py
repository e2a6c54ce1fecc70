"""An encoder without context: a vector for each piece, and optionally its spelling."""

import torch
from msgspec import Struct
from torch import Tensor, nn

from threatweave.text.windows import PAD_ID

LONGEST_SPELLING = 12
CHARACTERS = 256
_CHARACTER_WIDTH = 24
_FEATURES = 48


class StaticShape(Struct, frozen=True, kw_only=True, tag="static"):
    pieces: int
    table_width: int
    characters: tuple[str, ...]


class StaticEncoder(nn.Module):
    spellings: Tensor

    def __init__(self, shape: StaticShape) -> None:
        super().__init__()
        self.shape, self.width = shape, shape.table_width + _FEATURES * len(shape.characters)
        self.words = nn.Embedding(shape.pieces, shape.table_width)
        self.register_buffer("spellings", torch.zeros(shape.pieces, LONGEST_SPELLING).long())
        self.characters = nn.Embedding(CHARACTERS, _CHARACTER_WIDTH, padding_idx=0)
        self.convolution = nn.Conv1d(_CHARACTER_WIDTH, _FEATURES, 3, padding=1)
        self.recurrent = nn.LSTM(
            _CHARACTER_WIDTH, _FEATURES // 2, batch_first=True, bidirectional=True
        )

    @property
    def table(self) -> Tensor:
        """A piece's spelling is fixed, so serving needs nothing but this table."""
        return self._vectors(torch.arange(self.shape.pieces)).detach()

    def _vectors(self, pieces: Tensor) -> Tensor:
        parts, spelled = [self.words(pieces)], self.characters(self.spellings[pieces])
        if "cnn" in self.shape.characters:
            parts.append(self.convolution(spelled.transpose(1, 2)).amax(dim=2).tanh())
        if "bilstm" in self.shape.characters:
            parts += self.recurrent(spelled)[1][0].unbind()
        return torch.cat(parts, dim=1) * (pieces != PAD_ID)[:, None]

    def forward(self, input_ids: Tensor) -> Tensor:
        pieces, places = torch.unique(input_ids, return_inverse=True)
        return self._vectors(pieces)[places]
