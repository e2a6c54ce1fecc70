"""The settings of `threatweave-train threats`."""

import math

from threatweave_training.recipe import Count, LessonRecipe, RecipePart, Schedule, Share


class ReaderRecipe(LessonRecipe, frozen=True, kw_only=True):
    learning_rate: float


class ScoutRecipe(ReaderRecipe, frozen=True, kw_only=True):
    width: Count


class SecondLookRecipe(ReaderRecipe, frozen=True, kw_only=True):
    pretrained: str
    """It must know the pieces of the bundle's tokenizer."""
    layers: Count
    frozen_layers: int = 0


class JudgeRecipe(RecipePart, frozen=True):
    width: Count
    members: Count
    passes: Count
    least_precision: Share
    """On the dev articles. The threshold has the best F1 that keeps it."""
    optional_counts_as: float = math.nan
    """The chance taught for a name on which careful people could differ. NaN teaches none."""
    learning_rate: float = 3e-3
    dropout: Share = 0.3
    decay: float = 0.1


class ThreatsRecipe(RecipePart, frozen=True):
    readers_learn_from: tuple[str, ...]
    """Files of labels. The judges learn from the others, which show how the readers really err."""
    scout: ScoutRecipe
    second_look: SecondLookRecipe
    names: JudgeRecipe
    relations: JudgeRecipe
    schedule: Schedule = Schedule()
