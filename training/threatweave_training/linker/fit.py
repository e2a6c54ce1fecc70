"""Trains ConRE's two heads, and sets the threshold on pages that it has not seen."""

import random
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from threatweave.serving.bundle import Calibration
from threatweave.stages.owners.pairs import between
from threatweave.stages.owners.stage import identities
from threatweave_training.fit import has_bfloat16
from threatweave_training.linker.encoded import EncodedPage
from threatweave_training.linker.evaluate import pair_counts
from threatweave_training.linker.recipe import LinkerRecipe
from threatweave_training.models.conre import AveragedPairs, ContextHead, JoinedContexts, PairHead
from threatweave_training.scores import Counts, fit_calibration

PAGES_PER_STEP = 12
_COMPOSED_EPOCHS_SHARE = 0.3
# A false merge accuses the wrong person.
_LEAST_PRECISION = 0.94


class OwnerNetwork(nn.Module):
    def __init__(self, context: nn.Module, pair: nn.Module) -> None:
        super().__init__()
        self.context, self.pair = context, pair

    def pair_inputs(self, pages: Sequence[EncodedPage]) -> dict[str, Tensor]:
        hidden = torch.cat([page.hidden for page in pages])
        halved = self.training and has_bfloat16(hidden.device)
        with torch.autocast("cpu", torch.bfloat16, halved):
            focus = torch.cat([page.focus for page in pages])
            vectors = self.context(hidden if halved else hidden.float(), focus)
        firsts = accumulate((len(page.mentions) for page in pages), initial=0)
        pairs = np.concatenate([p.pairs + first for p, first in zip(pages, firsts, strict=False)])
        passed = torch.from_numpy(between(pairs)).long()
        return {
            "first": vectors[pairs[:, 0]],
            "second": vectors[pairs[:, 1]],
            "between": nn.functional.embedding_bag(passed, vectors, mode="max"),
            "structure": torch.cat([page.structure for page in pages]),
        }

    def forward(self, pages: Sequence[EncodedPage]) -> Tensor:
        logits: Tensor = self.pair(**self.pair_inputs(pages))
        return logits[:, 0]


def _best_per_pair(logits: Tensor, pages: Sequence[EncodedPage]) -> tuple[Tensor, Tensor]:
    """Each pair of identifiers scores as its best pair of mentions. Also gives the answers."""
    firsts = accumulate((len(page.same_owner) for page in pages), initial=0)
    index = torch.cat([p.identifier_pair + first for p, first in zip(pages, firsts, strict=False)])
    same_owner = torch.cat([page.same_owner for page in pages])
    best = logits.new_zeros(len(same_owner))
    return best.scatter_reduce(0, index, logits, "amax", include_self=False), same_owner


def _pair_weights(pages: Sequence[EncodedPage]) -> Tensor:
    """A page weighs as the root of its pairs, so that long lists do not drown the others."""
    sizes = torch.tensor([len(page.same_owner) for page in pages])
    weights = sizes.clamp(min=3).rsqrt().repeat_interleave(sizes)
    return weights / weights.mean()


def _fit_member(
    pages: Sequence[EncodedPage],
    composed: Sequence[EncodedPage],
    recipe: LinkerRecipe,
    seed: int,
    console: Console,
) -> OwnerNetwork:
    """Composed pages join only the first epochs, so that the model ends on natural ones."""
    torch.manual_seed(seed)
    rng = random.Random(seed)
    linker = OwnerNetwork(
        ContextHead(pages[0].hidden.shape[2], recipe.width),
        PairHead(recipe.width, pages[0].structure.shape[1]),
    ).train()
    optimizer = torch.optim.AdamW(linker.parameters(), weight_decay=0.1, fused=True)
    order = []
    for epoch in range(recipe.epochs):
        seen = [*pages, *composed] if epoch < _COMPOSED_EPOCHS_SHARE * recipe.epochs else pages
        order += rng.sample(seen, len(seen))
    for first in track(range(0, len(order), PAGES_PER_STEP), "Training ConRE", console=console):
        done = (first + 1) / (len(order) + 1)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * min(20 * done, 1 - done)
        chosen = order[first : first + PAGES_PER_STEP]
        best, same_owner = _best_per_pair(linker(chosen), chosen)
        weights = _pair_weights(chosen)
        nn.functional.binary_cross_entropy_with_logits(best, same_owner.float(), weights).backward()
        optimizer.step()
        optimizer.zero_grad()
    return linker.eval()


def fit_linker(
    pages: Sequence[EncodedPage],
    composed: Sequence[EncodedPage],
    recipe: LinkerRecipe,
    seed: int,
    console: Console,
) -> OwnerNetwork:
    seeds = range(seed, seed + recipe.members)
    members = [_fit_member(pages, composed, recipe, each, console) for each in seeds]
    return OwnerNetwork(
        JoinedContexts(member.context for member in members),
        AveragedPairs((member.pair for member in members), recipe.width),
    ).eval()


@torch.no_grad()
def calibrate_linker(
    linker: OwnerNetwork, pages: Sequence[EncodedPage]
) -> tuple[Calibration, Counts]:
    """The threshold with the best F1 among those that are precise enough."""
    logits = [linker([page]) for page in pages]
    best, same_owner = _best_per_pair(torch.cat(logits), pages)
    fitted = fit_calibration(best.tolist(), same_owner.tolist())
    choices = []
    for threshold in range(40, 96, 2):
        calibration = Calibration(fitted.slope, fitted.intercept, threshold / 100)
        counts = Counts()
        for page, scores in zip(pages, logits, strict=True):
            groups = identities(page.mentions, page.pairs, scores.numpy(), calibration)
            counts += pair_counts(groups, page.owners)
        choices.append((calibration, counts))
    return max(
        choices, key=lambda choice: (min(choice[1].precision, _LEAST_PRECISION), choice[1].f1)
    )
