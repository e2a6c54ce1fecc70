"""A value that the rules found, and a look-up of such values by their place."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct

from threatweave.domain.errors import BadInputError

MAX_FINDINGS = 250_000

_START = attrgetter("start")
# A URL holds its host, and perhaps a handle, a hash or a CVE id.
_MOST_PARTS = 5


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
    """Hits in order. It finds those that are no part of another: a URL, but not its host."""

    def __init__(self, hits: list[Hit]) -> None:
        self.hits = hits

    def _outer(self, index: int) -> Hit:
        """The hit at an index, or the one that it is a part of."""
        hit = self.hits[index]
        near = self.hits[max(0, index - _MOST_PARTS) : index]
        return next((other for other in near if other.end > hit.start), hit)

    def at(self, position: int) -> Hit | None:
        index = bisect_right(self.hits, position, key=_START)
        for hit in self.hits[max(0, index - _MOST_PARTS) : index]:
            if position < hit.end:
                return hit
        return None

    def starting_in(self, start: int, end: int) -> list[Hit]:
        first, last = (bisect_left(self.hits, place, key=_START) for place in (start, end))
        return [self.hits[i] for i in range(first, last) if self._outer(i) is self.hits[i]]
