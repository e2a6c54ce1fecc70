"""Draws a stage's sentences from a corpus, with names swapped so that context must decide."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from threatweave.extract.options import RuleOptions
from threatweave.extract.rules import RuleExtractor
from threatweave.text.placeholders import hide_values, without_markup
from threatweave_training.datasets.examples import Example, LabelledSpan
from threatweave_training.recipe import SourceRecipe

Names = Mapping[tuple[str, ...], Sequence[str]]

_COINED = frozenset({"threat_actor", "malware", "tool"})
# A swap of one of these would mostly break the sentence.
_KEPT = frozenset({"date", "sector", "attack_method", "network_term", "sensitive.progress"})
_RULES = RuleExtractor(RuleOptions())


def as_read(text: str) -> str:
    """As serving gives it to the encoder."""
    return without_markup(hide_values(text, _RULES.find(text)))


def swap_names(example: Example, names: Names, chance: float, rng: random.Random) -> Example:
    text, position, spans = "", 0, []
    for start, end, types in example.spans:
        mention, coined = example.text[start:end], types[0] in _COINED
        if types[0] not in _KEPT and rng.random() < (chance if coined else chance / 2):
            mention = rng.choice(names[types])
            if coined and rng.random() < 0.5:
                # Half of one name and half of another, as new names are coined.
                other = rng.choice(names[rng.choice([n for n in names if n[0] in _COINED])])
                mention = (mention[: len(mention) // 2 + 1] + other[len(other) // 2 :]).strip()
        text += example.text[position:start]
        spans.append(LabelledSpan(len(text), len(text) + len(mention), types))
        text += mention
        position = end
    return replace(example, text=text + example.text[position:], spans=tuple(spans))


def draw(
    source: SourceRecipe, examples: Sequence[Example], rng: random.Random
) -> Iterator[Example]:
    marked = defaultdict(set)
    for example in examples:
        for start, end, types in example.spans:
            marked[types].add(example.text[start:end])
    names = {types: sorted(mentions) for types, mentions in marked.items()}
    for finished in range(math.ceil(source.passes)):
        share = min(1.0, source.passes - finished)
        for example in examples:
            chance = share if example.spans or example.labels else share * source.empty_share
            if rng.random() < chance:
                yield swap_names(example, names, source.swap_names, rng)
