"""Finds long stretches of program code, which would cost the models much and tell them nothing.

Commands and short samples are left alone, since reports name their tools there.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.documents import Span
from threatweave.text.sentences import SentenceRules

# The text is judged in blocks. Code is long where most blocks of a run look like it.
_BLOCK = 256
_RUN_BLOCKS = 16
_RUN_CODE_BLOCKS = 13
_TWO_BLOCKS_EACH_SIDE = ([0, 0, 0, 1, 1], [1, 1, 0, 0, 0])
# Not brackets or semicolons, which lists and tables are full of.
_SYNTAX = np.array([chr(byte) in "{}=" for byte in range(128)])
_LEAST_SYNTAX_SHARE = 0.015
_LONGEST_MEAN_WORD = 100
_MOST_NON_ASCII_SHARE = 0.1
_PROSE_LINE = re.compile(
    # It has no syntax, or ends as a sentence does.
    r"^(?=[^{}=;\n]{1,2000}+$|[^\r\n]{1,2000}+(?<=[.:。：])\r?$)"
    # It has three words in a row, or four letters of a script that needs no spaces.
    r".*?(?:(?:\b[^\W\d_]++,? ){3}|[^\x00-\x7f\W]{4}).*",
    re.MULTILINE,
)


def long_code(text: str, sentences: SentenceRules) -> list[Span]:
    """The stretches of code, in order. A line of prose between two listings is left out."""
    if len(text) < _RUN_BLOCKS * _BLOCK:
        return []
    is_code = _code_blocks(text, sentences)
    run = np.ones(_RUN_BLOCKS, np.int32)
    is_dense = np.convolve(is_code, run, "valid") >= _RUN_CODE_BLOCKS
    # A block or two of strings do not end the code.
    before, after = (np.convolve(is_code, side, "same") > 0 for side in _TWO_BLOCKS_EACH_SIDE)
    is_long = (is_code | (before & after)) & (np.convolve(is_dense, run) > 0)
    edges = np.flatnonzero(np.diff(is_long, prepend=False, append=False)).reshape(-1, 2)
    stretches = (_between_braces(text, start, end) for start, end in (edges * _BLOCK).tolist())
    return [span for stretch in stretches for span in _around_prose(text, *stretch)]


def _code_blocks(text: str, sentences: SentenceRules) -> NDArray[np.bool_]:
    """A block is code if no sentence ends in it, and it has much syntax or hardly a space."""
    # One byte a character, with a question mark for all that is not ASCII.
    encoded = text.encode("ascii", "replace") + b" " * (-len(text) % _BLOCK)
    blocks = np.frombuffer(encoded, np.uint8).reshape(-1, _BLOCK)
    is_visible = blocks > ord(" ")
    visible = is_visible.sum(axis=1)
    words = 1 + (is_visible[:, 1:] > is_visible[:, :-1]).sum(axis=1)
    is_ascii = (blocks == ord("?")).sum(axis=1) <= _MOST_NON_ASCII_SHARE * visible
    has_syntax = _SYNTAX[blocks].sum(axis=1) > _LEAST_SYNTAX_SHARE * visible
    is_code: NDArray[np.bool_] = has_syntax | (is_ascii & (visible > _LONGEST_MEAN_WORD * words))
    is_code[[stop.start() // _BLOCK for stop in sentences.full_stop.finditer(text)]] = False
    return is_code


def _between_braces(text: str, start: int, end: int) -> tuple[int, int]:
    """The blocks at each end may hold the prose around the code, so only part of them counts."""
    margin = min(2 * _BLOCK, end - start)
    opening, closing = text.find("{", start, start + margin), text.rfind("}", end - margin, end)
    return opening if opening >= 0 else start + margin, closing + 1 or end - margin


def _around_prose(text: str, start: int, end: int) -> Iterator[Span]:
    for line in _PROSE_LINE.finditer(text, start, end):
        if start < line.start():
            yield Span(start, line.start())
        start = line.end()
    if start < end:
        yield Span(start, end)
