"""Sentences as tensors: which tags each token may take, and which labels hold."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from ahocorasick_rs import AhoCorasick

from threatweave.domain.readings import Floats, Ints, Window
from threatweave.text.tags import FORBIDDEN, begin_tag
from threatweave.text.words import inside_a_word
from threatweave_training.datasets.examples import Example
from threatweave_training.labels import LabelSpace, Mask
from threatweave_training.models.heads import BatchTargets, TagTargets
from threatweave_training.recipe import OpenTypes, Recipe, SourceRecipe


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class TrainingRow(NamedTuple):
    window: Window
    example: Example
    source: SourceRecipe


def allowed_tags(row: TrainingRow, types: Sequence[str], steps: int) -> Mask:
    def begin_tags(names: Iterable[str]) -> Ints:
        return np.array([begin_tag(types.index(n)) for n in names if n in types], dtype=np.int32)

    allowed = np.zeros((steps, begin_tag(len(types))), dtype=bool)
    left_open = begin_tags(set(types) - row.example.complete_types)
    allowed[:, [0, *left_open, *(left_open + 1)]] = True
    starts, ends = row.window.offsets.T
    for span in row.example.spans:
        tags = begin_tags(span.types)
        tokens = np.flatnonzero((starts < span.end) & (ends > span.start))
        if len(tags) and len(tokens):
            allowed[tokens] = False
            allowed[tokens[0], tags] = True
            allowed[np.ix_(tokens[1:], tags + 1)] = True
    return allowed


class OpenTypeCosts:
    def __init__(self, recipe: OpenTypes, rows: Iterable[TrainingRow]) -> None:
        self._recipe = recipe
        marked: dict[str, set[str]] = defaultdict(set)
        for row in rows:
            for start, end, types in row.example.spans:
                # A hidden value is mostly spaces, which would match all over.
                if len(name := row.example.text[start:end].strip()) > 1:
                    marked[name.lower()].update(types)
        self._names, self._types = AhoCorasick(list(marked)), list(marked.values())

    def __call__(self, row: TrainingRow, types: Sequence[str], steps: int) -> Floats:
        costs = np.zeros((steps, 1 + len(types)), dtype=np.float32)
        for index, name in enumerate(types, 1):
            if name not in row.example.complete_types:
                costs[:, index] = self._recipe.cost * (0.2 if name in self._recipe.cheap else 1)
        text = row.example.text.lower()
        free = [
            (start, end, self._types[number])
            for number, start, end in self._names.find_matches_as_indexes(text, overlapping=True)
            if not (inside_a_word(text, start) or inside_a_word(text, end))
        ]
        starts, ends = row.window.offsets.T
        for start, end, names in (*free, *row.example.spans):
            tokens = np.flatnonzero((starts < end) & (ends > start))
            costs[tokens[:, None], [1 + types.index(name) for name in names if name in types]] = 0
        return costs.repeat(2, axis=1)[:, 1:]


def make_batch(
    rows: Sequence[TrainingRow],
    steps: int,
    recipe: Recipe,
    space: LabelSpace,
    costs: OpenTypeCosts | None,
) -> BatchTargets:
    """`steps` counts the tokens after the start token, with the padding."""

    def tensor(values: object, dtype: torch.dtype) -> torch.Tensor:
        return torch.as_tensor(np.array(values), dtype=dtype, device=training_device())

    tags = []
    for tagger in recipe.taggers:
        weights = [
            0 if row.example.complete_types.isdisjoint(tagger.types) else row.source.tag_weight
            for row in rows
        ]
        log_weights = np.zeros((len(rows), steps, begin_tag(len(tagger.types))), np.float32)
        for index in np.flatnonzero(weights):
            shape = (rows[index], tagger.types, steps)
            cost = costs(*shape) if costs else 0
            log_weights[index] = np.where(allowed_tags(*shape), -cost, FORBIDDEN)
        tags.append(TagTargets(tensor(log_weights, torch.float32), tensor(weights, torch.float32)))
    positive, negative = zip(*(space.targets(row.example) for row in rows), strict=True)
    label_weights = [0 if row.example.labels is None else row.source.label_weight for row in rows]
    loss_weight = recipe.classifier.loss_weight if recipe.classifier else 0
    return BatchTargets(
        lengths=tensor([len(row.window.offsets) for row in rows], torch.int64),
        tags=tags,
        positive_labels=tensor(positive, torch.bool),
        negative_labels=tensor(negative, torch.bool),
        label_weights=tensor(label_weights, torch.float32) * loss_weight,
    )
