"""A pretrained vocabulary, whole or pruned, with the ids and placeholders that serving expects."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from threatweave.domain.errors import SetupError
from threatweave.text.placeholders import PLACEHOLDER_WORDS
from threatweave.text.windows import SPECIAL_PIECES, UNKNOWN_ID

# Longer Chinese pieces, and pieces that mix letters with punctuation, cross entity boundaries.
_WORD_PIECE = re.compile(r"▁?(?:[A-Za-z0-9]+|[А-яЁё]+|[!-/:-@\[-`{-~]+|[“”‘’«»–—•])")
_COMMON_CHARACTER = re.compile(r"[!-ſͰ-ӿ\u2000-➿\u3000-鿿]")
_LOWER_CASE_WORD = re.compile(r"(?<!\S)[a-z]{4,}\b")
_OFTEN_ENOUGH_TO_LEARN = 60
_ADDED_WORD_SCORE = -10.0
# With a space, so that a document that spells out "<pad>" cannot produce padding.
_UNSPEAKABLE = [f"{piece} " for piece in SPECIAL_PIECES[: UNKNOWN_ID + 1]]


def _word_rows(pretrained: Tokenizer, table: torch.Tensor, words: Iterable[str]) -> torch.Tensor:
    parts = [table[pretrained.encode(word, add_special_tokens=False).ids] for word in words]
    return torch.stack([rows.sum(dim=0) / len(rows) ** 0.5 for rows in parts])


def rows_for(tokenizer: Tokenizer, pretrained: Any, table: torch.Tensor) -> torch.Tensor:
    """A row of another model's table for each of our pieces, or a blend where it has none."""
    known = pretrained.get_vocab()
    pieces = [str(tokenizer.id_to_token(n)) for n in range(tokenizer.get_vocab_size())]
    special = ("cls_token", "pad_token", "sep_token", "unk_token")
    pieces[: len(special)] = [getattr(pretrained, name) for name in special]
    rows = table[[known.get(piece, pretrained.unk_token_id) for piece in pieces]]
    new = {
        index: PLACEHOLDER_WORDS.get(piece, piece.removeprefix(SPECIAL_PIECES[-1]))
        for index, piece in enumerate(pieces)
        if (piece not in known or piece in PLACEHOLDER_WORDS) and piece != SPECIAL_PIECES[-1]
    }
    rows[list(new)] = _word_rows(pretrained.backend_tokenizer, table, new.values())
    return rows


def adopt(pretrained: Any, table: torch.Tensor) -> tuple[Tokenizer, torch.Tensor]:
    """Every piece of a WordPiece or SentencePiece tokenizer from transformers, renumbered."""
    original: Tokenizer = pretrained.backend_tokenizer
    settings = json.loads(original.to_str())
    model = settings["model"]
    if model["type"] not in ("Unigram", "WordPiece"):
        raise SetupError("the encoder needs a WordPiece or SentencePiece (Unigram) vocabulary")
    space = SPECIAL_PIECES[-1]
    special = [pretrained.cls_token, pretrained.pad_token, pretrained.sep_token]
    special += [pretrained.unk_token, space]
    known = original.get_vocab(with_added_tokens=False)
    others = sorted(known.keys() - special, key=known.__getitem__)
    pieces = [*_UNSPEAKABLE, space, *others]
    if model["type"] == "Unigram":
        scores = dict(model["vocab"])
        model |= {"vocab": [(p, scores.get(p, 0.0)) for p in pieces], "unk_id": UNKNOWN_ID}
    else:
        model |= {"vocab": {p: n for n, p in enumerate(pieces)}, "unk_token": pieces[UNKNOWN_ID]}
    cleared = dict.fromkeys(("post_processor", "padding", "truncation"))
    tokenizer = Tokenizer.from_str(json.dumps(settings | cleared | {"added_tokens": []}))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), tokenizer.pre_tokenizer]
    )
    new = {mark: word for mark, word in PLACEHOLDER_WORDS.items() if mark not in known}
    tokenizer.add_tokens([AddedToken(mark, normalized=False) for mark in new])
    rows = table[[known.get(piece, pretrained.unk_token_id) for piece in (*special, *others)]]
    return tokenizer, torch.cat([rows, _word_rows(original, table, new.values())])


def prune(
    pretrained: Tokenizer, embeddings: torch.Tensor, texts: Sequence[str], size: int
) -> tuple[Tokenizer, torch.Tensor]:
    """English, Russian and single Chinese characters: first the pieces that the texts use."""
    model = json.loads(pretrained.to_str())["model"]
    if model["type"] != "Unigram" or pretrained.token_to_id("A") is None:
        raise SetupError("`vocabulary_size` needs a cased SentencePiece (Unigram) vocabulary")
    scores: dict[str, float] = dict(model["vocab"])
    pretrained.no_padding()
    pretrained.no_truncation()
    used = Counter(piece for row in pretrained.encode_batch(list(texts)) for piece in row.tokens)
    candidates = [
        piece
        for piece in scores
        if piece not in SPECIAL_PIECES
        and (_WORD_PIECE.fullmatch(piece) or _COMMON_CHARACTER.fullmatch(piece))
    ]
    candidates.sort(key=lambda piece: (len(piece) > 1, piece not in used, -scores[piece]))
    # The field's own words, such as "malicious", get one piece each: fewer tokens to pay for.
    words = Counter(word for text in texts for word in _LOWER_CASE_WORD.findall(text))
    added = PLACEHOLDER_WORDS | {
        f"▁{word}": word
        for word, count in words.items()
        if count >= _OFTEN_ENOUGH_TO_LEARN and f"▁{word}" not in scores
    }
    kept = [*SPECIAL_PIECES, *candidates[: size - len(SPECIAL_PIECES) - len(added)]]

    rows = embeddings[[pretrained.token_to_id(piece) for piece in kept]]
    pieces = [(piece, scores.get(piece, _ADDED_WORD_SCORE)) for piece in [*kept, *added]]
    pieces[: UNKNOWN_ID + 1] = [(piece, 0.0) for piece in _UNSPEAKABLE]

    tokenizer = Tokenizer(models.Unigram(pieces, UNKNOWN_ID, False))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Replace(Regex(r"\p{Cf}"), "")]
    )
    # A Latin word inside Chinese text starts a word as it does after a space.
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.WhitespaceSplit(),
            pre_tokenizers.Split(Regex(r"[\p{Han}。、]+"), "isolated"),
            pre_tokenizers.Metaspace(),
        ]
    )
    return tokenizer, torch.cat([rows, _word_rows(pretrained, embeddings, added.values())])
