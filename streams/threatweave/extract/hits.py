"""A value that the rules found, and a look-up of such values by their place."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from msgspec import Struct

from threatweave.domain.errors import BadInputError

MAX_FINDINGS = 250_000


class Hit(Struct, gc=False):
    """A value, and its span in the refanged text. The registry of types normalises it later."""

    type: str
    value: str
    start: int
    end: int
    defanged: bool = False
    """Set where refanging cannot tell, as for an hxxp scheme."""


def refuse_too_many(hits: Sequence[Hit]) -> None:
    if len(hits) > MAX_FINDINGS:
        message = f"the document is past the limit of {MAX_FINDINGS:,} findings"
        raise BadInputError(message, "too_large")


class HitIndex:
    """Of hits in order, those that are no part of another: a URL, but not its host."""

    def __init__(self, hits: Sequence[Hit]) -> None:
        self._outer: list[Hit] = []
        end = 0
        for hit in hits:
            if hit.start >= end:
                self._outer.append(hit)
                end = hit.end
        self._starts = [hit.start for hit in self._outer]

    def at(self, position: int) -> Hit | None:
        index = bisect_right(self._starts, position) - 1
        return self._outer[index] if index >= 0 and position < self._outer[index].end else None

    def after(self, position: int) -> Hit | None:
        index = bisect_left(self._starts, position)
        return self._outer[index] if index < len(self._outer) else None

    def around(self, position: int) -> list[Hit]:
        """The last to start up to a position, and the first to start after it."""
        index = bisect_right(self._starts, position)
        return self._outer[max(0, index - 1) : index + 1]

    def starting_in(self, start: int, end: int) -> list[Hit]:
        return self._outer[bisect_left(self._starts, start) : bisect_left(self._starts, end)]
