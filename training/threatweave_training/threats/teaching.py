"""The training loop of both readers."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from rich.console import Console
from torch import Tensor, nn

from threatweave.domain.readings import Ints
from threatweave.text.windows import batches
from threatweave_training.recipe import LessonRecipe, Schedule
from threatweave_training.threats.lessons import Lesson, NameSwapper, answers_of
from threatweave_training.threats.readers import reading_loss

Step = tuple[list[Lesson], Ints]
Reader = Callable[[Ints], tuple[Tensor, Tensor]]

_SECONDS_BETWEEN_CHECKPOINTS = 240
_TOKENS_PER_LOSS = 32


def plan_steps(
    lessons: Sequence[Lesson], swap: NameSwapper, recipe: LessonRecipe, schedule: Schedule
) -> list[Step]:
    """Each pass draws its own windows."""
    rng, steps = random.Random(schedule.seed), []
    for _ in range(recipe.passes):
        drawn = [
            swap(lesson, rng) if rng.random() < recipe.swap_names else lesson
            for lesson in lessons
            if rng.random() < lesson.weight
        ]
        rng.shuffle(drawn)
        groups = list(batches([lesson.ids for lesson in drawn], schedule.batch_tokens))
        rng.shuffle(groups)
        steps += [([drawn[index] for index in indices], ids) for indices, ids in groups]
    return steps


def step_losses(read: Reader, step: Step, schedule: Schedule) -> Tensor:
    lessons, ids = step
    answers = [answers_of(lesson, ids.shape[1] - 1) for lesson in lessons]
    return reading_loss(*read(ids), answers) * _TOKENS_PER_LOSS / schedule.batch_tokens


def mean_losses(losses: list[Tensor]) -> str:
    return " ".join(f"{loss:.3f}" for loss in torch.stack(losses).mean(dim=0))


def teach(
    rates: dict[nn.Module, float],
    read: Reader,
    steps: Sequence[Step],
    schedule: Schedule,
    checkpoint: Path,
    console: Console,
) -> None:
    """Trains the modules, each at its rate. It goes on from the checkpoint, if there is one."""
    modules = nn.ModuleList(rates).train()
    parts = [{"params": [p for p in part.parameters() if p.requires_grad]} for part in modules]
    optimizer = torch.optim.AdamW(parts, weight_decay=0.01, betas=(0.9, 0.98), fused=True)
    done = 0
    if checkpoint.exists():
        done, weights, moments = torch.load(checkpoint, map_location="cpu")
        modules.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    recent, saved_at = [], time.monotonic()
    for step in range(done, len(steps)):
        for part, rate in zip(optimizer.param_groups, rates.values(), strict=True):
            part["lr"] = rate * schedule.pace(step, len(steps))
        torch.manual_seed(schedule.seed + step)
        losses = step_losses(read, steps[step], schedule)
        losses.sum().backward()
        nn.utils.clip_grad_norm_(modules.parameters(), 5.0)
        optimizer.step()
        optimizer.zero_grad()
        recent.append(losses.detach())
        if step + 1 == len(steps) or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            draft = checkpoint.with_suffix(".draft")
            torch.save((step + 1, modules.state_dict(), optimizer.state_dict()), draft)
            draft.replace(checkpoint)
            means = mean_losses(recent)
            console.log(f"{checkpoint.stem}, step {step + 1} of {len(steps)}, losses: {means}")
            recent, saved_at = [], time.monotonic()
    modules.eval()
