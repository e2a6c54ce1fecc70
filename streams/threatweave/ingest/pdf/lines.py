"""From words to lines, each cut into pieces where a column or a cell ends."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from threatweave.ingest.pdf.geometry import Borders, Box, Line, LinePiece, Word

LIST_MARKER = re.compile(r"[•◦▪■□●○·‣►▶➢✓*o–—-]|\(?(?:\d{1,3}|[a-z]|[ivx]{1,4})[.)]|\[\d{1,3}\]")
CHINESE = re.compile("[\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef]")

_NOTE_MARK = re.compile(r"[\[(]?(\d{1,3}(?:[,–-]\d{1,3})*,?|[a-z]|[ivx]{1,4}|[*†‡§]{1,3})[\])]?")
_LONGEST_RAISED = 4
_NEARBY_LINES = 3
_left, _baseline = attrgetter("left"), attrgetter("baseline")


class _Edges(NamedTuple):
    """The places where columns start."""

    nearby: set[int]
    usual: set[int]
    """Anywhere on the page, in several lines."""


def attach_links(words: list[Word], links: Iterable[tuple[Box, str]]) -> None:
    """A link on a picture has no words, so it is given an empty one."""
    by_baseline = sorted(words, key=_baseline)
    for box, address in links:
        low = bisect_left(by_baseline, box.top, key=_baseline)
        high = bisect_right(by_baseline, box.bottom + 1, key=_baseline)
        covered = [
            word
            for word in by_baseline[low:high]
            if min(word.right, box.right) - max(word.left, box.left) > 0.3 * word.size
            and word.baseline - 0.5 * word.size > box.top
        ]
        free = [word for word in covered if word.link in (None, address)]
        for word in free:
            word.link = address
        if covered and not free:  # Chinese has no spaces, so one word may hold several links.
            last = covered[-1]
            place = (last.right, last.right, last.baseline, last.size, last.order)
            words.append(Word("", *place, link=address))
        elif not covered:
            words.append(Word("", box.left, box.left, box.bottom, 1, len(words), link=address))


def read_lines(words: list[Word], borders: Borders) -> list[Line]:
    rows = _on_baselines(words)
    if _level_small_print(rows):
        rows = _on_baselines(words)
    starts = [_column_starts(row) for row in rows]
    counts = Counter(place for places in starts for place in places)
    usual = {place for place, count in counts.items() if count > 2}
    draws_spaces = 2 * sum(word.follows_space for word in words) > len(words) - len(rows)
    lines = []
    for index, row in enumerate(rows):
        above = starts[max(index - _NEARBY_LINES, 0) : index]
        edges = _Edges(set().union(*above, *starts[index + 1 : index + 1 + _NEARBY_LINES]), usual)
        is_whole = _is_stretched(row, rows[max(index - 2, 0) : index + 3])
        parts = [row] if is_whole else _cut(row, edges, borders, draws_spaces)
        lines.append(list(map(_piece, parts)))
    pieces = sorted((piece for line in lines for piece in line), key=attrgetter("order"))
    for order, piece in enumerate(pieces):
        piece.order = order
    return lines


def _on_baselines(words: list[Word]) -> list[list[Word]]:
    rows: list[list[Word]] = []
    for word in sorted(words, key=_baseline):
        first = rows[-1][0] if rows else None
        if first and word.baseline - first.baseline < 0.18 * min(word.size, first.size):
            rows[-1].append(word)
        else:
            rows.append([word])
    return [_without_shadows(sorted(row, key=_left)) for row in rows]


def _without_shadows(row: list[Word]) -> list[Word]:
    """Bold and shadowed text may be drawn twice."""
    return row[:1] + [
        word
        for last, word in pairwise(row)
        if word.text != last.text or word.left - last.left > 0.15 * word.size or not word.text
    ]


def _level_small_print(rows: list[list[Word]]) -> bool:
    """Moves raised and lowered words onto their line, and sets a footnote's mark apart."""
    has_moved = False
    for index, row in enumerate(rows):
        nearby = rows[max(index - _NEARBY_LINES, 0) : index + 1 + _NEARBY_LINES]
        nearby = [r for r in nearby if abs(r[0].baseline - row[0].baseline) < 1.2 * row[0].size]
        if len(nearby) == 1 and len({word.size for word in row}) == 1:
            continue
        for word in row:
            is_short = 0 < len(word.text) <= _LONGEST_RAISED or _NOTE_MARK.fullmatch(word.text)
            if is_short and (host := _host(word, nearby)):
                is_raised = word.baseline < host.baseline
                if is_raised and (mark := _NOTE_MARK.fullmatch(word.text)):
                    word.text, word.is_note_mark = f" [{mark[1].rstrip(',')}]", True
                elif is_raised and word.text.isupper():  # TM
                    word.text = " " + word.text
                word.baseline, word.size, has_moved = host.baseline, host.size, True
    return has_moved


def _host(small: Word, rows: Iterable[list[Word]]) -> Word | None:
    """The word beside which this one is raised or lowered."""
    for row in rows:
        place = bisect_left(row, small.left, key=_left)
        for word in row[max(place - 1, 0) : place + 2]:
            rise = (word.baseline - small.baseline) / word.size
            gap = max(small.left - word.right, word.left - small.right) / word.size
            if small.size < 0.9 * word.size:
                if 0.1 < abs(rise) < 0.7 and -0.2 < gap < 0.4:
                    return word
            elif 0.2 < rise < 0.6 and abs(gap) < 0.1 and _NOTE_MARK.fullmatch(small.text):
                return word
    return None


def _column_starts(row: list[Word]) -> set[int]:
    """Where this line starts, or starts again after a wide gap."""
    after_gaps = (b for a, b in pairwise(row) if b.left - a.right > 0.7 * b.size)
    return {_place(word) + step for word in (row[0], *after_gaps) for step in (-1, 0, 1)}


def _place(word: Word) -> int:
    return round(word.left * 8)


def _is_stretched(row: list[Word], nearby: Iterable[list[Word]]) -> bool:
    """Before a long value, justification spreads a few words as wide as the lines around them."""
    if not 1 < len(row) < 7 or row[-1].order - row[0].order != len(row) - 1:
        return False
    gaps = [b.left - a.right for a, b in pairwise(row)]
    return max(gaps) - min(gaps) < 1.5 and any(
        len(other) > len(row) + 2
        and abs(other[0].left - row[0].left) + abs(other[-1].right - row[-1].right) < 1.5
        and abs(other[0].baseline - row[0].baseline) < 3.2 * row[0].size
        for other in nearby
    )


def _cut(
    row: list[Word], edges: _Edges, borders: Borders, draws_spaces: bool
) -> Iterator[list[Word]]:
    gaps = [(b.left - a.right) / b.size for a, b in pairwise(row)]
    start = 0
    for index, gap in enumerate(gaps):
        last, word = row[index], row[index + 1]
        is_next = word.order == last.order + 1
        is_spaced = is_next and word.follows_space
        if gap < 0.1 or (gap < 0.4 and is_next and (is_spaced or not draws_spaces)):
            continue
        if gap > 3.5 or borders.part_words(last, word):
            is_cut = True
        elif index == start and LIST_MARKER.fullmatch(last.text):
            is_cut = False
        elif _place(word) in edges.nearby and not _is_justified(gaps, index, below=1.2):
            is_cut = gap > 0.7 or not is_next or (draws_spaces and not is_spaced)
        elif is_next:
            is_cut = gap > (2.2 if is_spaced else 1) and not _is_justified(gaps, index, below=3)
        else:
            is_cut = gap > 0.7 or _place(word) in edges.usual
        if is_cut:
            yield row[start : index + 1]
            start = index + 1
    yield row[start:]


def _is_justified(gaps: Sequence[float], index: int, *, below: float) -> bool:
    """Justification widens all the gaps of a line alike."""
    gap = gaps[index]
    alike = sum(abs(other - gap) < 0.04 * gap for other in gaps[max(index - 2, 0) : index + 3])
    return gap < below and alike >= 3


def _piece(words: list[Word]) -> LinePiece:
    """Each word after a gap takes a space, so the piece's text is the sum of its words."""
    tracking = _tracking(words)
    for last, word in pairwise(words):
        if tracking and not word.follows_space and word.left - last.right < 1.6 * tracking:
            continue
        if word.text and not word.text.startswith(" ") and _is_apart(last, word):
            word.text = " " + word.text
    first = next((word for word in words if word.text), words[0])
    first.text = first.text.lstrip()
    main = max(words, key=lambda word: len(word.text))
    text = "".join(word.text for word in words)
    right = max(word.right for word in words)
    # Code amid prose is smaller, and a bullet may be larger.
    size = max((word.size for word in words if len(word.text) > 2), default=main.size)
    return LinePiece(words, text, words[0].left, right, main.baseline, size, main.order)


def _tracking(words: list[Word]) -> float:
    """The gap between the letters of a heading that is set wide, or 0."""
    if len(words[0].text) > 1 or 2 * sum(
        len(w.text) == 1 and w.text.isalpha() for w in words
    ) < max(len(words), 6):
        return 0
    gap = median(word.left - last.right for last, word in pairwise(words))
    return gap if gap < 0.5 * words[0].size else 0


def _is_apart(last: Word, word: Word) -> bool:
    is_next = word.order == last.order + 1
    if (is_next and word.follows_space) or not last.text:
        return True
    gap = (word.left - last.right) / word.size
    if last.is_note_mark and word.text[0].isalnum():
        return True
    if not word.text.isascii() and CHINESE.match(last.text[-1]) and CHINESE.match(word.text):
        return gap > 0.6
    return (is_next and word.follows_gap) or gap > 0.1 or gap < -1
