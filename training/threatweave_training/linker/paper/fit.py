"""Trains one variant on some samples, and gives its answers for others."""

import copy
import random
from collections.abc import Iterator, Sequence

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from threatweave.text.windows import PAD_ID, enclose, tokenize
from threatweave_training.fit import has_bfloat16
from threatweave_training.linker.paper.recipe import PaperRecipe
from threatweave_training.linker.paper.samples import PairRow, Sample, rows
from threatweave_training.models.pair_readers import AttBiLSTM, ConRE, PairReader, TripletConRE
from threatweave_training.models.transformer import Transformer
from threatweave_training.scores import Counts
from threatweave_training.targets import training_device

_ANCHORS = (
    "The two accounts belong to different people, and refer to different identities.",
    "The two accounts belong to the same person, and refer to one identity.",
)
_PAIRS_PER_STEP = 16
_DISTANCES = range(10, 1000, 10)


def answers(
    recipe: PaperRecipe,
    pretrained: tuple[Tokenizer, Transformer],
    train: Sequence[Sample],
    test: Sequence[Sample],
) -> list[bool]:
    if recipe.model == "nearness":
        reach = max(_DISTANCES, key=lambda limit: counts(train, _near(train, limit)).f1)
        return _near(test, reach)
    torch.manual_seed(recipe.schedule.seed)
    tokenizer, device = pretrained[0], training_device()
    model = _model(recipe, *pretrained).to(device)
    halved = torch.autocast(
        device.type, torch.bfloat16, isinstance(model, ConRE) and has_bfloat16(device)
    )
    _fit(model, recipe, rows(train, recipe.types, tokenizer), train, halved)
    test_rows, found = rows(test, recipe.types, tokenizer), [False] * len(test)
    with torch.no_grad(), halved:
        for chosen in _of_like_length(test_rows, random.Random(0)):
            logits = model(*_inputs([test_rows[index] for index in chosen]))
            for index, answer in zip(chosen, logits.argmax(dim=1).tolist(), strict=True):
                found[index] = bool(answer)
    return found


def counts(samples: Sequence[Sample], found: Sequence[bool]) -> Counts:
    wanted = {index for index, sample in enumerate(samples) if sample.same_owner}
    return Counts.of({index for index, answer in enumerate(found) if answer}, wanted)


def _near(samples: Sequence[Sample], reach: int) -> list[bool]:
    return [sample.distance <= reach for sample in samples]


def _model(recipe: PaperRecipe, tokenizer: Tokenizer, encoder: Transformer) -> PairReader:
    if recipe.model == "att-bilstm":
        return AttBiLSTM(encoder.table)
    if not recipe.triplet:
        return ConRE(copy.deepcopy(encoder))
    anchors = _inputs([PairRow(enclose(ids), (0, 0)) for ids, _ in tokenize(tokenizer, _ANCHORS)])[
        0
    ]
    weight, margin = recipe.triplet.weight, recipe.triplet.margin
    return TripletConRE(copy.deepcopy(encoder), anchors, weight, margin)


def _of_like_length(all_rows: Sequence[PairRow], rng: random.Random) -> Iterator[list[int]]:
    order = sorted(range(len(all_rows)), key=lambda n: len(all_rows[n].ids) + 12 * rng.random())
    firsts = range(0, len(order), _PAIRS_PER_STEP)
    for first in rng.sample(firsts, len(firsts)):
        yield order[first : first + _PAIRS_PER_STEP]


def _inputs(chosen: Sequence[PairRow]) -> tuple[Tensor, Tensor]:
    ids = [torch.from_numpy(row.ids).long() for row in chosen]
    padded = nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=PAD_ID)
    # Few distinct shapes: bfloat16 products are compiled for each.
    padded = nn.functional.pad(padded, (0, -padded.shape[1] % 8), value=PAD_ID)
    device = training_device()
    return padded.to(device), torch.tensor([row.foci for row in chosen], device=device)


def _fit(
    model: PairReader,
    recipe: PaperRecipe,
    train_rows: Sequence[PairRow],
    train: Sequence[Sample],
    halved: torch.autocast,
) -> None:
    rng = random.Random(recipe.schedule.seed)
    steps = [chosen for _ in range(recipe.epochs) for chosen in _of_like_length(train_rows, rng)]
    same_owner = torch.tensor([int(s.same_owner) for s in train], device=training_device())
    # Both classes weigh alike, or a model with few samples learns only to say no.
    weights = len(train) / 2 / same_owner.bincount()[same_owner]
    optimizer = torch.optim.AdamW(model.train().parameters(), fused=True)
    for step, chosen in enumerate(steps):
        pace = recipe.schedule.pace(step, len(steps))
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * pace
        with halved:
            losses = model.losses(*_inputs([train_rows[n] for n in chosen]), same_owner[chosen])
        (losses * weights[chosen]).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
