"""What all destinations share: the changes that they take, and how they send them in batches."""

import logging
import threading
from abc import abstractmethod
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, Literal, NamedTuple, TypeVar

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.domain.indicators import IndicatorView
from threatweave.export.listing import RefsOf
from threatweave.export.stix_core import StixObject
from threatweave.sinks.base import Sink

log = logging.getLogger(__name__)

Entry = TypeVar("Entry")
T = TypeVar("T")
Fate = Literal["listed", "removed", "bundles", "held_back", "refused", "unreadable"]


class Revision(NamedTuple):
    """The state of one indicator, as far as the destination's ceiling lets it know."""

    key: str
    view: IndicatorView | None
    """None for a tombstone: the indicator was withdrawn, and its value is no longer known."""

    @property
    def was_never_live(self) -> bool:
        """An old report's values arrive expired, and need no request to take them off."""
        view = self.view
        if view is None or view.revivals:
            return False
        return view.status == "expired" and view.created == view.modified


class StixRecord(NamedTuple):
    """The objects of one record of the STIX topic."""

    objects: list[StixObject]


@dataclass
class Delivery:
    """What a destination is given, beside its own settings."""

    name: str
    refs_of: RefsOf
    stopping: threading.Event = field(default_factory=threading.Event)
    tally: Counter[Fate] = field(default_factory=Counter)
    revoked: Container[str] = frozenset()
    """The ids that the STIX topic has revoked, for a destination that takes it."""

    def required(self, setting: str, value: T | None) -> T:
        if value is None:
            variable = f"THREATWEAVE_DELIVER__{self.name}__{setting}".upper()
            raise SetupError(f"Set deliver.{self.name}.{setting}, or {variable}")
        return value

    def pause(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise UnavailableError(f"Stopped while waiting for {self.name}")

    def refused(self, count: int, why: str) -> None:
        """For what can never succeed. `why` may not quote the destination, which quotes values."""
        if count:
            self.tally["refused"] += count
            log.error("%s refused %d for good: %s", self.name, count, why)


class TooLargeError(Exception):
    """The destination does not take a request of this size."""


class Mirror(Sink[Revision | StixRecord], Generic[Entry]):
    """A destination that holds a copy of the indicators.

    Changes become entries, and of those with one id only the last is sent, so their order does not
    matter. When `flush` raises, what is not confirmed still waits, and the next flush goes on.
    """

    batch_size: int
    takes_bundles = False

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery
        self._waiting: dict[str, Entry] = {}

    @abstractmethod
    def entries(self, revision: Revision) -> Iterable[tuple[str, Entry]]:
        """What to write or delete at the destination, each with its id there."""

    def bundle_entries(self, bundle: StixRecord) -> Iterable[tuple[str, Entry]]:
        return ()

    @abstractmethod
    def send(self, batch: dict[str, Entry]) -> Iterable[str]:
        """Gives the ids that are settled: confirmed, or refused for good."""

    def add(self, item: Revision | StixRecord) -> None:
        found = self.bundle_entries(item) if isinstance(item, StixRecord) else self.entries(item)
        self._waiting.update(found)

    def flush(self) -> None:
        size = self.batch_size
        while batch := dict(islice(self._waiting.items(), size)):
            try:
                for settled in self.send(batch):
                    del self._waiting[settled]
            except TooLargeError:
                size = (len(batch) + 1) // 2
                if len(batch) == 1:
                    self.delivery.refused(1, "too large")
                    del self._waiting[next(iter(batch))]
                continue
            if left := len(batch.keys() & self._waiting.keys()):
                raise UnavailableError(f"{self.delivery.name} could not take {left} yet")
