"""Narrows a transformer's feed-forward blocks, which are two thirds of its work."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from threatweave.text.windows import PAD_ID
from threatweave_training.models.transformer import Layer, Transformer

_RIDGE = 1e-3


def _most_telling(gram: Tensor, weights: Tensor, count: int) -> list[int]:
    """Each next unit is the one that explains most of the output that the others leave."""
    gram, agreement, kept = gram.clone(), gram @ weights, []
    unused = torch.ones(len(gram), dtype=torch.bool)
    for _ in range(count):
        gains = agreement.square().sum(dim=1) / gram.diagonal()
        best = int(gains.masked_fill(~unused, -1).argmax())
        overlap = gram[best] / gram[best, best]
        agreement.addr_(overlap, agreement[best].clone(), alpha=-1)
        gram.addr_(overlap, gram[best].clone(), alpha=-1)
        unused[best] = False
        kept.append(best)
    return kept


def _cut(layer: Layer, units: Tensor, width: int) -> None:
    means = units.mean(dim=0)
    gram = ((units - means).T @ (units - means)).double()
    gram += _RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
    weights = layer.narrow.weight.T.double()
    kept = _most_telling(gram, weights * layer.output_norm.weight, width)
    # The kept units take over the work of the others, by least squares.
    refitted = torch.linalg.solve(gram[kept][:, kept], gram[kept] @ weights).float()
    layer.narrow.bias.add_(means @ weights.float() - means[kept] @ refitted)
    layer.narrow.weight = nn.Parameter(refitted.T.contiguous())
    layer.widen.weight = nn.Parameter(layer.widen.weight[kept])
    layer.widen.bias = nn.Parameter(layer.widen.bias[kept])


def _units(encoder: Transformer, input_ids: Tensor) -> Iterator[tuple[Layer, Tensor]]:
    found: list[Tensor] = []
    with ExitStack() as hooks:
        for layer in set(encoder.layers):
            hook = layer.narrow.register_forward_pre_hook(lambda _, given: found.append(given[0]))
            hooks.enter_context(hook)
        encoder.eval()(input_ids)
    return zip(encoder.layers, found, strict=True)


@torch.no_grad()
def cut_feed_forward(encoder: Transformer, samples: Sequence[Tensor], width: int) -> None:
    """`samples` are batches of token ids, with many more tokens than a block has units."""
    if width >= encoder.shape.feed_forward:
        return
    seen: dict[Layer, list[Tensor]] = {layer: [] for layer in encoder.layers}
    for input_ids in samples:
        for layer, units in _units(encoder, input_ids):
            seen[layer].append(units[input_ids != PAD_ID])
    for layer, found in seen.items():
        _cut(layer, torch.cat(found), width)
    encoder.shape = replace(encoder.shape, feed_forward=width)
