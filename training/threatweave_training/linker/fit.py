"""Trains ConRE's two heads, and sets the threshold on pages from files that it has not seen."""

import random
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from threatweave.domain.entities import Identifier
from threatweave.features.contexts import focus_column
from threatweave.features.pairs import between
from threatweave.features.windows import Ints
from threatweave.inference.bundle import Calibration
from threatweave.inference.linking import identities
from threatweave.inference.protocol import Tensors
from threatweave_training.linker.encoded import EncodedPage
from threatweave_training.linker.evaluate import owner_pairs
from threatweave_training.linker.recipe import LinkerRecipe
from threatweave_training.models.conre import ContextHead, PairHead
from threatweave_training.scores import Counts, fit_calibration

PAGES_PER_STEP = 12
# A false merge accuses the wrong person.
_LEAST_PRECISION = 0.9


class Linker(nn.Module):
    def __init__(self, page: EncodedPage, width: int) -> None:
        super().__init__()
        self.context = ContextHead(page.hidden[0].shape[1], width)
        self.pair = PairHead(width, page.structure.shape[1])

    def pair_inputs(self, pages: Sequence[EncodedPage]) -> dict[str, Tensor]:
        vectors = self.context(*map(torch.from_numpy, context_inputs(pages).values()))
        pairs = _joined_pairs(pages)
        return {
            "first": vectors[pairs[:, 0]],
            "second": vectors[pairs[:, 1]],
            "between": vectors[between(pairs)].amax(dim=1),
            "structure": torch.from_numpy(np.concatenate([page.structure for page in pages])),
        }

    def forward(self, pages: Sequence[EncodedPage]) -> Tensor:
        logits: Tensor = self.pair(**self.pair_inputs(pages))
        return logits[:, 0]


def context_inputs(pages: Sequence[EncodedPage]) -> Tensors:
    states = [hidden for page in pages for hidden in page.hidden]
    padded = np.zeros((len(states), max(map(len, states)), states[0].shape[1]), np.float32)
    for row, hidden in zip(padded, states, strict=True):
        row[: len(hidden)] = hidden
    return {"hidden": padded, "focus": focus_column(c for page in pages for c in page.contexts)}


def _joined_pairs(pages: Sequence[EncodedPage]) -> Ints:
    firsts = np.cumsum([0, *(len(page.mentions) for page in pages)])
    return np.concatenate([page.pairs + first for page, first in zip(pages, firsts, strict=False)])


class Answers(NamedTuple):
    identifier_pair: list[int]
    """For each pair of mentions, the number of its pair of identifiers."""
    same_owner: list[bool]


def _answers(pages: Sequence[EncodedPage]) -> Answers:
    numbers: dict[tuple[int, frozenset[Identifier]], int] = {}
    answers = Answers([], [])
    for index, page in enumerate(pages):
        named = [Identifier(mention.type, mention.value) for mention in page.mentions]
        for first, second in page.pairs.tolist():
            key = index, frozenset((named[first], named[second]))
            if key not in numbers:
                numbers[key] = len(numbers)
                answers.same_owner.append(page.owners[named[first]] == page.owners[named[second]])
            answers.identifier_pair.append(numbers[key])
    return answers


def _best_per_pair(logits: Tensor, answers: Answers) -> Tensor:
    best = logits.new_zeros(len(answers.same_owner))
    index = torch.tensor(answers.identifier_pair)
    return best.scatter_reduce(0, index, logits, "amax", include_self=False)


def fit_linker(
    pages: Sequence[EncodedPage], recipe: LinkerRecipe, seed: int, console: Console
) -> Linker:
    torch.manual_seed(seed)
    rng = random.Random(seed)
    linker = Linker(pages[0], recipe.width).train()
    optimizer = torch.optim.AdamW(linker.parameters(), recipe.learning_rate, weight_decay=0.1)
    steps = -(-recipe.epochs * len(pages) // PAGES_PER_STEP)
    for step in track(range(steps), "Training ConRE", console=console):
        done = (step + 0.5) / steps
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(20 * done, 1 - done)
        chosen = rng.choices(pages, k=PAGES_PER_STEP)
        answers = _answers(chosen)
        best = _best_per_pair(linker(chosen), answers)
        target = torch.tensor(answers.same_owner, dtype=torch.float32)
        nn.functional.binary_cross_entropy_with_logits(best, target).backward()
        optimizer.step()
        optimizer.zero_grad()
    return linker.eval()


@torch.no_grad()
def calibrate_linker(linker: Linker, pages: Sequence[EncodedPage]) -> tuple[Calibration, Counts]:
    """The threshold with the best F1 among those that are precise enough."""
    logits = [linker([page]) for page in pages]
    answers = _answers(pages)
    fitted = fit_calibration(
        _best_per_pair(torch.cat(logits), answers).tolist(), answers.same_owner
    )
    choices = []
    for threshold in range(40, 96, 5):
        calibration = Calibration(fitted.slope, fitted.intercept, threshold / 100)
        counts = Counts()
        for page, scores in zip(pages, logits, strict=True):
            groups = identities(page.mentions, page.pairs, scores.numpy(), calibration)
            found = {frozenset(pair) for group in groups for pair in combinations(group.members, 2)}
            counts += Counts.of(found, owner_pairs(page.owners))
        choices.append((calibration, counts))
    return max(
        choices, key=lambda choice: (min(choice[1].precision, _LEAST_PRECISION), choice[1].f1)
    )
