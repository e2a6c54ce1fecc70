"""From a reader's answers to chances for each token of a document, and from those to spans."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from threatweave.domain.readings import Floats, Ints, Marks, Window
from threatweave.text.columns import (
    BEGIN,
    FIRST_TRAIT,
    INSIDE,
    LINK_COLUMNS,
    MARK_COLUMNS,
    NAME_TAGS,
    OUTSIDE,
    TARGET_TAGS,
)
from threatweave.text.placeholders import FLAW_PLACEHOLDER

Indices = NDArray[np.intp]

_LOUDEST = 30
_WORTH_LINKS = 0.02
_WORTH_A_SPAN = 0.1
_LONGEST_SPAN = 24
_NO_LINKS = np.zeros((0, LINK_COLUMNS), np.float32)


def window_marks(
    tokenizer: Tokenizer, rows: Sequence[Ints], answer: Mapping[str, Floats]
) -> list[Marks]:
    """For the body of each row of token ids."""
    chances = np.exp(answer["marks"].clip(-_LOUDEST, _LOUDEST))
    for tags in (NAME_TAGS, TARGET_TAGS):
        chances[..., tags] /= chances[..., tags].sum(axis=2, keepdims=True)
    chances[..., FIRST_TRAIT:] /= 1 + chances[..., FIRST_TRAIT:]
    begins = chances[..., NAME_TAGS.start + BEGIN] + chances[..., TARGET_TAGS.start + BEGIN]
    may_begin, flaw = begins > _WORTH_LINKS, tokenizer.token_to_id(FLAW_PLACEHOLDER)
    marks = []
    for row, ids in enumerate(rows):
        length = len(ids) - 2
        has_links = may_begin[row, :length] | (ids[1:-1] == flaw)
        marks.append(
            Marks(chances[row, :length], has_links, answer["links"][row, :length][has_links])
        )
    return marks


def joined(windows: Sequence[Window], marks: Sequence[Marks | None]) -> Marks:
    """One row for each token that a window owns. None stands for a window that was not read."""
    parts = []
    for window, each in zip(windows, marks, strict=True):
        own = slice(window.own.start, window.own.stop)
        if each is None:
            size = len(window.own)
            each = Marks(
                np.zeros((size, MARK_COLUMNS), np.float32), np.zeros(size, bool), _NO_LINKS
            )
        elif len(window.own) < len(each.chances):
            first = int(each.has_links[: own.start].sum())
            links = each.links[first : first + int(each.has_links[own].sum())]
            each = Marks(each.chances[own], each.has_links[own], links)
        parts.append(each)
    return Marks(*map(np.concatenate, zip(*parts, strict=True)))


def link_vectors(marks: Marks, tokens: Indices) -> tuple[Floats, NDArray[np.bool_]]:
    """A row for each of the tokens, and whether it has vectors at all."""
    has_links = marks.has_links[tokens]
    vectors = np.zeros((len(tokens), LINK_COLUMNS), np.float32)
    vectors[has_links] = marks.links[np.cumsum(marks.has_links)[tokens[has_links]] - 1]
    return vectors, has_links


class Tokens:
    """The tokens that a document's windows own, in order."""

    def __init__(self, windows: Sequence[Window]) -> None:
        offsets = [window.offsets[window.own.start : window.own.stop] for window in windows]
        self.starts, self.ends = np.concatenate(offsets).T
        self.windows = np.repeat(np.arange(len(windows)), list(map(len, offsets)))
        """The number of each token's window."""
        self._opens_window = np.append(True, self.windows[1:] > self.windows[:-1])

    def __len__(self) -> int:
        return len(self.starts)

    def covering(self, starts: Indices, ends: Indices) -> tuple[Indices, Indices]:
        """The first token of each stretch of text, and the one after its last."""
        firsts = np.searchsorted(self.ends, starts, "right").clip(max=len(self) - 1)
        return firsts, np.maximum(np.searchsorted(self.starts, ends), firsts + 1)

    def spans(self, marks: Marks, tags: slice) -> Iterator[tuple[int, int]]:
        """The start and end of all that a tagging gives some chance, and of its likelier core."""
        begin, inside = (marks.chances[:, tags.start + tag] for tag in (BEGIN, INSIDE))
        for least in (_WORTH_A_SPAN, 0.5):
            within = np.flatnonzero(begin + inside > least)
            if not len(within):
                return
            is_first = (begin[within] > inside[within]) | self._opens_window[within]
            is_first[0] = True
            is_first[1:] |= within[1:] > within[:-1] + 1
            firsts, lasts = within[is_first], within[np.append(is_first[1:], True)]
            short = lasts - firsts < _LONGEST_SPAN
            yield from zip(
                self.starts[firsts[short]].tolist(), self.ends[lasts[short]].tolist(), strict=True
            )


def span_chances(
    marks: Marks, tags: slice, firsts: Indices, stops: Indices
) -> tuple[Floats, Floats]:
    """For each span of tokens: that it is tagged with just these bounds, and that it is at all."""
    chances = marks.chances[:, tags]
    tagged = chances[:, BEGIN] + chances[:, INSIDE]
    sums = np.concatenate([[0], np.cumsum(tagged, dtype=float)])
    within = (sums[stops] - sums[firsts]) / (stops - firsts)
    # Only the bounds and the weakest tag count, so that a long name is no less likely.
    inside = np.append(chances[:, INSIDE], np.zeros(2, np.float32))
    weakest = np.minimum.reduceat(inside, np.column_stack([firsts + 1, stops]).ravel())[::2]
    weakest[stops == firsts + 1] = 1
    exact = np.minimum(chances[firsts, BEGIN], weakest) * (1 - inside[stops])
    return exact, within.astype(np.float32)


def was_read(marks: Marks, tokens: Indices) -> NDArray[np.bool_]:
    read: NDArray[np.bool_] = marks.chances[tokens, NAME_TAGS.start + OUTSIDE] > 0
    return read
