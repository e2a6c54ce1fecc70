"""A text's tokens, put together from those of its words.

A bundle's tokenizer reads each word, and each Chinese character, apart from its neighbours. Most
words have been met before, and looking them up is several times faster than tokenising them.
"""

import re
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

_WORD = re.compile(r"([^ \t\r\n\u4e00-\u9fff]+|[\u4e00-\u9fff])")
_MOST_WORDS = 50_000
_LONGEST_KEPT_WORD = 24
_WORDS_PER_CALL = 256
_ROW_BYTES = 12


def pieces(tokenizer: Tokenizer, text: str) -> NDArray[np.int32]:
    """A row for each token: its id, start and end."""
    encoding = tokenizer.encode(text)
    offsets = np.array(encoding.offsets, dtype=np.int32).reshape(-1, 2)
    return np.column_stack([np.array(encoding.ids, dtype=np.int32), offsets])


def pieces_by_word(tokenizer: Tokenizer, text: str) -> NDArray[np.int32]:
    """As `pieces`, except that unknown Chinese characters in a row stay a token each."""
    parts = _WORD.split(text)
    words = parts[1::2]
    encoded = list(map(_look_up(tokenizer, set(words)).__getitem__, words))
    rows = np.frombuffer(bytearray().join(encoded), np.int32).reshape(-1, 3)
    starts = np.cumsum(_lengths(parts), dtype=np.int32)[:-1:2]
    rows[:, 1:] += np.repeat(starts, _lengths(encoded) // _ROW_BYTES)[:, None]
    return rows


def _lengths(items: list[str] | list[bytes]) -> NDArray[np.int32]:
    return np.fromiter(map(len, items), np.int32, len(items))


@lru_cache(maxsize=2)
def _remembered(_: Tokenizer) -> dict[str, bytes]:
    return {}


def _look_up(tokenizer: Tokenizer, words: set[str]) -> dict[str, bytes]:
    """Each word's rows. It works on a copy, since another thread may empty the memory."""
    memory = _remembered(tokenizer)
    found = {word: rows for word in words if (rows := memory.get(word)) is not None}
    missing = list(words.difference(found))
    for first in range(0, len(missing), _WORDS_PER_CALL):
        found |= _encode(tokenizer, missing[first : first + _WORDS_PER_CALL])
    if len(memory) + len(missing) > _MOST_WORDS:
        # This text's words, among them all the common ones, start the memory anew.
        memory.clear()
        missing = list(found)[:_MOST_WORDS]
    memory |= {word: found[word] for word in missing if len(word) <= _LONGEST_KEPT_WORD}
    return found


def _encode(tokenizer: Tokenizer, words: list[str]) -> dict[str, bytes]:
    rows = pieces(tokenizer, " ".join(words))
    starts = np.cumsum([0, *(len(word) + 1 for word in words)], dtype=np.int32)
    firsts = np.searchsorted(rows[:, 1], starts)
    rows[:, 1:] -= np.repeat(starts[:-1], np.diff(firsts))[:, None]
    data, bounds = rows.tobytes(), pairwise((firsts * _ROW_BYTES).tolist())
    return {word: data[first:last] for word, (first, last) in zip(words, bounds, strict=True)}
