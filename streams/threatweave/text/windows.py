"""Sentences as windows of token ids, and windows as batches of one shape."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from tokenizers import Tokenizer

from threatweave.domain.documents import Span
from threatweave.domain.readings import Ints, Window
from threatweave.text.pieces import pieces, pieces_by_word

START_ID, PAD_ID, END_ID, UNKNOWN_ID, SPACE_ID = range(5)
SPECIAL_PIECES = ("<s>", "<pad>", "</s>", "<unk>", "▁")
MAX_WINDOW = 128
BATCH_TOKENS = 1024
_MARGIN = 16
_SENTENCES_PER_CALL = 1024
_START, _END = np.array([[START_ID], [END_ID]], dtype=np.int32)


def tokenize(tokenizer: Tokenizer, texts: Sequence[str]) -> Iterator[tuple[Ints, Ints]]:
    """Each text's token ids and their offsets. Tokens that are only a space are left out."""
    for first in range(0, len(texts), _SENTENCES_PER_CALL):
        chosen = texts[first : first + _SENTENCES_PER_CALL]
        rows = _without_spaces(pieces_by_word(tokenizer, " ".join(chosen)))
        starts = np.cumsum([0, *(len(text) + 1 for text in chosen)], dtype=np.int32)
        firsts = np.searchsorted(rows[:, 1], starts)
        owners = np.repeat(np.arange(len(chosen)), np.diff(firsts))
        ids, offsets = rows[:, 0].copy(), rows[:, 1:] - starts[owners, None]
        # The tokenizer makes one token of unknown characters in a row.
        fused = set(owners[1:][(ids[1:] == UNKNOWN_ID) & (ids[:-1] == UNKNOWN_ID)].tolist())
        for index, (start, end) in enumerate(pairwise(firsts.tolist())):
            if index in fused:
                whole = _without_spaces(pieces(tokenizer, chosen[index]))
                yield whole[:, 0], whole[:, 1:]
            else:
                yield ids[start:end], offsets[start:end]


def _without_spaces(rows: Ints) -> Ints:
    return rows.compress(rows[:, 0] != SPACE_ID, axis=0)


def enclose(*parts: Ints) -> Ints:
    return np.concatenate([_START, *parts, _END], dtype=np.int32)


def cut_windows(ids: Ints, offsets: Ints, size: int = MAX_WINDOW) -> Iterator[Window]:
    """Windows that together own every token once, however long the sentence."""
    owned = 0
    while owned < len(ids):
        first = max(0, owned - _MARGIN)
        last = min(len(ids), first + size - 2)
        own_end = last if last == len(ids) else last - _MARGIN
        own = range(owned - first, own_end - first)
        yield Window(enclose(ids[first:last]), offsets[first:last], own)
        owned = own_end


def sentence_windows(tokenizer: Tokenizer, text: str, sentences: Sequence[Span]) -> list[Window]:
    return windows_of_texts(tokenizer, [(text, sentences)])[0]


def windows_of_texts(
    tokenizer: Tokenizer, texts: Sequence[tuple[str, Sequence[Span]]], size: int = MAX_WINDOW
) -> list[list[Window]]:
    """Each text comes with its sentences. Short texts are far quicker together than one by one."""
    tokenized = tokenize(tokenizer, [text[s.start : s.end] for text, spans in texts for s in spans])
    return [
        [
            window
            for sentence, (ids, offsets) in zip(sentences, tokenized, strict=False)
            for window in cut_windows(ids, offsets + sentence.start, size)
        ]
        for _, sentences in texts
    ]


def padded_length(length: int) -> int:
    """A window's shape follows from its own length, so its batch-mates cannot change its result."""
    step = 4 if length <= 48 else 8
    return -(-length // step) * step


def batches(
    rows: Sequence[Ints], max_tokens: int, max_rows: int = sys.maxsize
) -> Iterator[tuple[list[int], Ints]]:
    """Padded matrices of the rows, each with the rows' indices."""
    by_length = defaultdict(list)
    for index, row in enumerate(rows):
        by_length[padded_length(len(row))].append(index)
    for length, indices in sorted(by_length.items(), reverse=True):
        size = min(max(1, max_tokens // length), max_rows)
        for first in range(0, len(indices), size):
            chosen = indices[first : first + size]
            matrix = np.full((len(chosen), length), PAD_ID, dtype=np.int32)
            for position, index in enumerate(chosen):
                matrix[position, : len(rows[index])] = rows[index]
            yield chosen, matrix
