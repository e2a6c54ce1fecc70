"""A lane for each partition, so that a slow document holds up no partition but its own."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, islice, takewhile
from typing import Any

from faust import EventT

from threatweave.worker.job import Outcome


@dataclass(eq=False)
class Batch:
    """Messages in a row from one partition."""

    events: list[EventT[Any]]
    outcomes: list[Outcome] | None = None
    """None until it is enriched."""


@dataclass(eq=False)
class Lane:
    waiting: deque[EventT[Any]] = field(default_factory=deque)
    started: deque[Batch] = field(default_factory=deque)
    """In order, until they are acked."""

    def drop_lost(self, is_ours: Callable[[EventT[Any]], bool]) -> None:
        """Rebalances during an outage must not pile up copies of the backlog."""
        while self.waiting and not is_ours(self.waiting[0]):
            self.waiting.popleft()

    def start_batch(self, most_messages: int, most_bytes: float) -> Batch:
        """The first waiting message, and those after it that fit."""
        values = (event.message.value or b"" for event in islice(self.waiting, most_messages))
        fitting = sum(size <= most_bytes for size in accumulate(map(len, values)))
        self.started.append(Batch([self.waiting.popleft() for _ in range(max(1, fitting))]))
        return self.started[-1]

    @property
    def publishable(self) -> list[Batch]:
        """The enriched batches that wait for no earlier one."""
        return list(takewhile(lambda batch: batch.outcomes is not None, self.started))
