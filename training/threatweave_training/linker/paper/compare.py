"""The paper's table: each variant's F1 at each share of the set."""

import random
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from tokenizers import Tokenizer

from threatweave.domain.errors import SetupError
from threatweave.extract.rules import RuleExtractor
from threatweave_training.linker.pages import OWN_PAGES, WrittenPage, read_pages, split_by_source
from threatweave_training.linker.paper.fit import answers, counts
from threatweave_training.linker.paper.recipe import PaperRecipe
from threatweave_training.linker.paper.samples import Sample, page_samples
from threatweave_training.models.encoder import pretrained_encoder
from threatweave_training.models.transformer import Transformer
from threatweave_training.recipe import read_recipe
from threatweave_training.scores import Counts, f1_cell


class PairSet(NamedTuple):
    size: int
    train: list[Sample]
    """Shuffled, so that each share holds the smaller ones."""
    test_pages: list[list[Sample]]


def pair_set(recipe: PaperRecipe, written: list[WrittenPage], tokenizer: Tokenizer) -> PairSet:
    """Test pages come from files of their own, and no two pages have an owner in common."""
    rng, rules = random.Random(recipe.schedule.seed), RuleExtractor()
    train_pages, held_out = (
        [page_samples(page, rng, rules, tokenizer) for page in rng.sample(part, len(part))]
        for part in split_by_source(written)
    )
    train = list(chain(*train_pages))
    rng.shuffle(train)
    return PairSet(len(train) + sum(map(len, held_out)), train, held_out[: recipe.test_pages])


def _scored(
    recipe: PaperRecipe, pretrained: tuple[Tokenizer, Transformer], pairs: PairSet, share: float
) -> list[Counts]:
    train = pairs.train[: max(1, round(share * pairs.size))]
    found = iter(answers(recipe, pretrained, train, list(chain(*pairs.test_pages))))
    return [counts(page, list(islice(found, len(page)))) for page in pairs.test_pages]


def compare(name: str, console: Console) -> Iterator[str]:
    """The lines of a Markdown table. All variants share the recipe's encoder, pages and split."""
    base = read_recipe(PaperRecipe, name)
    variants = {variant: read_recipe(PaperRecipe, name, variant) for variant in base.variants}
    if not variants:
        raise SetupError(f"{name} needs `variants`")
    written = list(read_pages(Path(base.pages) if base.pages else OWN_PAGES))
    tokenizer, encoder = pretrained_encoder(base.encoder, [page.body for page in written])
    assert isinstance(encoder, Transformer)
    pairs = pair_set(base, written, tokenizer)
    test = list(chain(*pairs.test_pages))
    console.log(
        f"The set has {pairs.size} pairs. {len(test)} on {len(pairs.test_pages)} pages are the "
        f"test, and {sum(sample.same_owner for sample in test)} of those share an owner."
    )
    shares = sorted({share for each in variants.values() for share in each.shares}, reverse=True)
    titles = [f"{100 * share:g}%" for share in shares]
    yield f"| Variant | {' | '.join(titles)} | At {titles[-1]}, against the first |"
    yield "|---" * (len(shares) + 2) + "|"
    first = None
    for variant, recipe in variants.items():
        with console.status(f"Training {variant}"):
            scores = {s: _scored(recipe, (tokenizer, encoder), pairs, s) for s in recipe.shares}
        cells = [f1_cell(scores[share]) if share in scores else "" for share in shares]
        least = scores.get(shares[-1])
        cells.append(f1_cell(least, first) if first and least else "")
        yield f"| {variant} | {' | '.join(cells)} |"
        first = first or least
