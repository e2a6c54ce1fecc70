"""The training loop of the encoder, the taggers and the classifier."""

import random
import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from threatweave.domain.readings import Ints
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.sessions import Session
from threatweave.text.windows import BATCH_TOKENS, batches
from threatweave_training.export.reader import int8_encoder, sample_windows
from threatweave_training.models.pruning import cut_feed_forward
from threatweave_training.models.transformer import Transformer
from threatweave_training.run import Run
from threatweave_training.targets import OpenTypeCosts, TrainingRow, make_batch, training_device
from threatweave_training.threats.teaching import mean_losses, step_losses

_SECONDS_BETWEEN_CHECKPOINTS = 120
_TYPICAL_SENTENCE = 32
_SENTENCES_TO_PRUNE_BY = 1200


def fit(run: Run, console: Console, stages: int | None = None) -> None:
    """Trains from the run's checkpoint to the end of its first `stages`, or of all."""
    while run.stage < len(run.recipe.stages[:stages]):
        _fit_stage(run, console)
        run.stage, run.step, run.optimizer_state = run.stage + 1, 0, None
        run.save()


def has_bfloat16(device: torch.device) -> bool:
    """In hardware, where it trains about twice as fast."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _remembered(
    encoder: Session, rows: list[TrainingRow], console: Console
) -> Callable[[Ints], Tensor]:
    distinct = list({row.window.ids.tobytes(): row.window.ids for row in rows}.values())
    groups = [input_ids for _, input_ids in batches(distinct, BATCH_TOKENS)]
    answers = OrderedPool(torch.get_num_threads()).map(encoder, ({"input_ids": g} for g in groups))
    states = {
        ids.tobytes(): hidden
        for group, answer in zip(track(groups, "Encoding", console=console), answers, strict=True)
        for ids, hidden in zip(group, answer["hidden"].astype(np.float16), strict=True)
    }
    return lambda input_ids: torch.from_numpy(
        np.stack([states[ids.tobytes()] for ids in input_ids])
    ).to(training_device(), torch.float32)


def _fit_stage(run: Run, console: Console) -> None:
    schedule, stage, device = run.recipe.schedule, run.recipe.stages[run.stage], training_device()
    if stage.feed_forward and isinstance(run.encoder, Transformer):
        samples = sample_windows(run, run.stage, _SENTENCES_TO_PRUNE_BY)
        cut_feed_forward(run.encoder, list(map(torch.from_numpy, samples)), stage.feed_forward)
    rng, rows = random.Random(schedule.seed + run.stage), run.rows(run.stage)
    rng.shuffle(rows)
    of_rows = list(batches([row.window.ids for row in rows], schedule.batch_tokens))
    of_articles = run.lessons(run.stage)
    order = list(range(len(of_rows) + len(of_articles)))
    rng.shuffle(order)
    costs = OpenTypeCosts(stage.open_types, rows) if stage.open_types else None

    rates: dict[nn.Module, float] = {run.heads: stage.head_learning_rate}
    if (encoder := run.encoder) and stage.encoder_learning_rate:
        rates[encoder] = stage.encoder_learning_rate
        halved = isinstance(encoder, Transformer) and has_bfloat16(device)
        if isinstance(encoder, Transformer):
            encoder.noise = stage.noise

        def encode(input_ids: Ints, /) -> Tensor:
            with torch.autocast(device.type, torch.bfloat16, halved):
                hidden: Tensor = encoder(torch.from_numpy(input_ids).to(device, torch.int64))
            return hidden.float()
    else:
        encode = _remembered(int8_encoder(run), rows, console)
    trained = nn.ModuleList(rates).to(device).train()
    parts = [{"params": part.parameters()} for part in trained]
    optimizer = torch.optim.AdamW(parts, weight_decay=0.01, betas=(0.9, 0.98), fused=True)
    if run.optimizer_state:
        optimizer.load_state_dict(run.optimizer_state)

    def losses_of(number: int) -> tuple[str, Tensor]:
        if (scout := run.heads.scout) and number >= len(of_rows):
            step = of_articles[number - len(of_rows)]
            return "articles", step_losses(lambda ids: scout(encode(ids)), step, schedule)
        indices, input_ids = of_rows[number]
        chosen = [rows[index] for index in indices]
        batch = make_batch(chosen, input_ids.shape[1] - 1, run.recipe, run.label_space, costs)
        losses = run.heads(encode(input_ids), batch)
        return "heads", losses * _TYPICAL_SENTENCE / schedule.batch_tokens

    title = f"Stage {run.stage + 1} of {len(run.recipe.stages)}"
    recent: dict[str, list[Tensor]] = defaultdict(list)
    saved_at = time.monotonic()
    for step in track(range(run.step, len(order)), title, console=console):
        for part, rate in zip(optimizer.param_groups, rates.values(), strict=True):
            part["lr"] = rate * schedule.pace(step, len(order))
        torch.manual_seed(schedule.seed + step)
        kind, losses = losses_of(order[step])
        if losses.requires_grad:
            losses.sum().backward()
            nn.utils.clip_grad_norm_(trained.parameters(), 5.0)
            optimizer.step()
            optimizer.zero_grad()
        recent[kind].append(losses.detach())
        if step + 1 == len(order) or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            run.step, run.optimizer_state = step + 1, optimizer.state_dict()
            run.save()
            means = "; ".join(f"{kind} {mean_losses(recent[kind])}" for kind in sorted(recent))
            console.log(f"{title}, step {step + 1} of {len(order)}, losses: {means}")
            recent, saved_at = defaultdict(list), time.monotonic()
    trained.cpu().eval()
