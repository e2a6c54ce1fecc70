"""The interface of every sink."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

Item = TypeVar("Item", contravariant=True)


class Sink(ABC, Generic[Item]):
    """A destination for results, used by one thread at a time.

    An item is safe only once a `flush` has returned after its `add`. So the caller acks or commits
    after the flush, and after a crash adds the same items again: a sink must take repeats.
    """

    @abstractmethod
    def add(self, item: Item) -> None:
        """Takes an item, which may wait in memory until the next flush."""

    @abstractmethod
    def flush(self) -> None:
        """Returns when the destination has confirmed every item added so far, or raises."""

    def close(self) -> None:
        """Ends the output and lets go of connections. It does not flush."""
