"""Rewrites a text, and keeps the way back to the original offsets."""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable

Edit = tuple[int, int, str]
"""Start, end and replacement."""


class Rewrite:
    """A text after edits, which come in order. One that overlaps its predecessor is left out."""

    def __init__(self, original: str, edits: Iterable[Edit]) -> None:
        self._starts = [0]
        self._edits = [(0, 0, 0)]
        pieces: list[str] = []
        copied = length = 0
        for start, end, replacement in edits:
            if start < copied:
                continue
            pieces += original[copied:start], replacement
            length += start - copied
            self._starts.append(length)
            length += len(replacement)
            self._edits.append((length, start, end))
            copied = end
        self._starts.append(sys.maxsize)
        self.changed = bool(pieces)
        self.text = "".join([*pieces, original[copied:]]) if pieces else original

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """The shortest span of the original that became this non-empty span."""
        starts = self._starts
        index = bisect_right(starts, start) - 1
        new_end, old_start, old_end = self._edits[index]
        first = old_start if start < new_end else old_end + start - new_end
        if starts[index + 1] < end:
            new_end, _, old_end = self._edits[bisect_left(starts, end, index) - 1]
        return first, old_end if end <= new_end else old_end + end - new_end
