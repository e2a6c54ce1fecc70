import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.text import pieces
from threatweave.text.sentences import split_sentences
from threatweave.text.windows import (
    MAX_WINDOW,
    PAD_ID,
    SPACE_ID,
    UNKNOWN_ID,
    batches,
    cut_windows,
    sentence_windows,
    tokenize,
)

TOKENIZER = Bundle(SHIPPED_REPOSITORY).tokenizer


def windows_of(text):
    return sentence_windows(TOKENIZER, text, split_sentences(text))


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 900))
def test_each_token_is_owned_by_one_window(length):
    ids = np.arange(length, dtype=np.int32) + 10
    windows = list(cut_windows(ids, np.column_stack([ids, ids + 1])))
    assert [window.ids[1 + index] for window in windows for index in window.own] == ids.tolist()
    assert all(len(window.ids) <= MAX_WINDOW for window in windows)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(3, MAX_WINDOW), max_size=40))
def test_a_rows_padding_depends_on_no_other_row(lengths):
    rows = [np.full(length, 7, np.int32) for length in lengths]
    seen = []
    for indices, matrix in batches(rows, 256):
        for index, padded in zip(indices, matrix, strict=True):
            ((_, alone),) = batches([rows[index]], 256)
            assert padded.tolist() == alone[0].tolist()
        seen += indices
    assert sorted(seen) == list(range(len(rows)))


AWKWARD = "ab Z.\n\t\r海莲丂丄㐀𠀀々。，！▁\u0301\u200b\xad¨ﬁ⼀😀\xa0\u3000\x1cя\ue001"


def as_the_tokenizer_reads(text):
    encoding = TOKENIZER.encode(text)
    tokens = zip(encoding.ids, map(list, encoding.offsets), strict=True)
    return [token for token in tokens if token[0] != SPACE_ID]


def assert_same_tokens(texts):
    for text, (ids, offsets) in zip(texts, tokenize(TOKENIZER, texts), strict=True):
        assert [*zip(ids.tolist(), offsets.tolist(), strict=True)] == as_the_tokenizer_reads(text)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text(AWKWARD, max_size=12), max_size=6))
def test_tokens_by_word_are_the_tokenizers_own(texts):
    assert_same_tokens(texts)


def test_no_piece_of_the_vocabulary_is_cut_by_reading_word_by_word():
    assert_same_tokens([piece for piece in TOKENIZER.get_vocab() if max(piece) >= "\u3000"])


def test_the_memory_of_words_is_bounded(monkeypatch):
    monkeypatch.setattr(pieces, "_MOST_WORDS", 100)
    assert_same_tokens([f"the word{number} {'x' * number}" for number in range(300)] * 4)
    assert_same_tokens([" ".join(f"w{number}" for number in range(2000))])
    assert len(pieces._remembered(TOKENIZER)) <= 100


def test_offsets_count_code_points():
    text = "😀 First.\n海莲花 ＡＰＴ"
    second = windows_of(text)[1]
    assert "".join(text[start:end] for start, end in second.offsets) == "海莲花ＡＰＴ"
    assert text[slice(*second.offsets[0])] == "海"


def test_text_cannot_spell_padding():
    assert PAD_ID not in windows_of("a <pad> </s> b")[0].ids


def test_three_languages_have_no_unknown_token():
    assert UNKNOWN_ID not in windows_of("Ransomware 勒索軟體 вымогатель naïve “x”")[0].ids
