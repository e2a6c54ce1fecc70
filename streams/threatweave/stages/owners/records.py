"""Where a list's records begin and end: by the gaps between mentions, and by what repeats."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.entities import Finding
from threatweave.domain.readings import Floats, Ints
from threatweave.stages.owners.places import PageMap

_CAPTION_REACH = 160
# With more words than this between them, two mentions are in no list together.
_LONGEST_GAP = 25
_GAPS = ("line", "paragraph", "word")


def _caption(layout: PageMap, mention: Finding) -> str:
    """The last word before it on its line."""
    start = max(layout.around("line", mention.start)[0], mention.start - _CAPTION_REACH)
    words = layout.patterns.word.findall(layout.text, start, mention.start)
    return str(words[-1]).lower() if words else ""


def _cut_at_repeats(rows: Iterable[tuple[Hashable, int, bool]]) -> list[int]:
    """Numbers the records. One ends at a long gap, or where another value is of a kind it has."""
    numbers, number = [], 0
    held: dict[Hashable, int] = {}
    for kind, identifier, is_far in rows:
        if is_far or held.get(kind, identifier) != identifier:
            number, held = number + 1, {}
        held[kind] = identifier
        numbers.append(number)
    return numbers


def _are_repeated(records: Sequence[int], types: Sequence[str]) -> list[bool]:
    """For each mention, whether another record has the same several types as its own."""
    held: dict[int, frozenset[str]] = {}
    for record, kind in zip(records, types, strict=True):
        held[record] = held.get(record, frozenset()) | {kind}
    counts = Counter(held.values())
    return [len(held[record]) > 1 and counts[held[record]] > 1 for record in records]


class Records:
    def __init__(
        self,
        layout: PageMap,
        mentions: Sequence[Finding],
        identifiers: NDArray[np.int64],
        bystanders: Sequence[bool],
    ) -> None:
        edges = [0, *(mention.start for mention in mentions), len(layout.text)]
        gaps = np.diff([layout.breaks_before(kind, edges) for kind in _GAPS]).T
        self._gaps = np.log1p(gaps.clip(0, 60))
        """Before each mention, and after the last."""
        is_far = (gaps[:, -1] > _LONGEST_GAP).tolist()
        types, numbers = [mention.type for mention in mentions], identifiers.tolist()
        captions = [_caption(layout, mention) for mention in mentions]
        captioned = list(zip(types, captions, strict=True))
        forwards = _cut_at_repeats(zip(types, numbers, is_far, strict=False))
        backwards = _cut_at_repeats(zip(types[::-1], numbers[::-1], is_far[::-1], strict=False))
        by_caption = _cut_at_repeats(zip(captioned, numbers, is_far, strict=False))
        cuts = forwards, backwards[::-1], by_caption
        self._groups = np.column_stack(
            [*cuts, np.cumsum(is_far[:-1]), np.unique(captions, return_inverse=True)[1]]
        )
        contacts = {
            (kind, number)
            for kind, number, is_bystander in zip(types, numbers, bystanders, strict=True)
            if not is_bystander
        }
        per_type, per_caption = Counter(kind for kind, _ in contacts), Counter(captioned)
        counts = [
            [per_type[kind] for kind in types],
            [per_caption[each] for each in captioned],
            np.bincount(identifiers)[identifiers].tolist(),
        ]
        self._own = np.column_stack(
            [
                *np.array([bystanders, list(map(bool, captions))]),
                *np.log(np.array(counts).clip(1, 6)),
                *np.array([_are_repeated(cut, types) for cut in cuts[:2]]),
                *(self._gaps[:-1], self._gaps[1:]),
            ]
        )

    def columns(self, pairs: Ints, between: Ints) -> Floats:
        first, second = pairs.T
        widest = self._gaps[between].max(axis=1)
        return np.column_stack(
            [
                *(self._own[first], self._own[second]),
                self._groups[first] == self._groups[second],
                # A record is tighter inside than towards its neighbours.
                *(widest, widest < self._gaps[first], widest < self._gaps[second + 1]),
            ]
        ).astype(np.float32)
