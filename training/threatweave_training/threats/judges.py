"""The small networks that decide on names and on relations, from a table of facts."""

import numpy as np
import torch
from torch import Tensor, nn

from threatweave.domain.readings import Floats
from threatweave_training.recipe import Schedule
from threatweave_training.threats.readers import settled_loss
from threatweave_training.threats.recipe import JudgeRecipe

_BATCH_ROWS = 256
_LEAST_STEPS = 200
_EXAMPLES = 8000
# A very long report has counts that no article had.
_MOST_DEVIATIONS = 5


class Judge(nn.Module):
    """The mean of a few networks, since one varies with its seed."""

    means: Tensor
    scales: Tensor

    def __init__(self, facts: Floats, outputs: int, recipe: JudgeRecipe) -> None:
        super().__init__()
        self.examples = facts[:: 1 + len(facts) // _EXAMPLES]
        """They set the scales of the export."""
        self.register_buffer("means", torch.from_numpy(facts.mean(axis=0)))
        self.register_buffer("scales", torch.from_numpy(1 / facts.std(axis=0).clip(0.2)))
        self.members = nn.ModuleList(
            nn.Sequential(
                nn.Linear(facts.shape[1], recipe.width),
                nn.SiLU(),
                nn.Dropout(recipe.dropout),
                nn.Linear(recipe.width, recipe.width // 2),
                nn.SiLU(),
                nn.Linear(recipe.width // 2, outputs),
            )
            for _ in range(recipe.members)
        )

    def logits(self, facts: Tensor) -> Tensor:
        even = ((facts - self.means) * self.scales).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return torch.stack([member(even) for member in self.members])

    def forward(self, facts: Tensor) -> Tensor:
        return self.logits(facts).mean(dim=0).sigmoid()

    @torch.no_grad()
    def chances(self, facts: Floats) -> Floats:
        chances: Floats = self(torch.from_numpy(facts)).numpy()
        return chances


def fit_judge(facts: Floats, answers: Floats, recipe: JudgeRecipe, schedule: Schedule) -> Judge:
    """An answer is NaN where the labels leave it open."""
    torch.manual_seed(schedule.seed)
    is_settled = ~np.isnan(answers).all(axis=1)
    judge = Judge(facts[is_settled], answers.shape[1], recipe)
    inputs, wanted = torch.from_numpy(facts[is_settled]), torch.from_numpy(answers[is_settled])
    optimizer = torch.optim.AdamW(judge.parameters(), weight_decay=recipe.decay, fused=True)
    steps = max(_LEAST_STEPS, recipe.passes * len(inputs) // _BATCH_ROWS)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * schedule.pace(step, steps)
        rows = torch.randint(len(inputs), (_BATCH_ROWS,))
        logits = judge.logits(inputs[rows])
        settled_loss(logits, wanted[rows].expand_as(logits)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    return judge.eval()
