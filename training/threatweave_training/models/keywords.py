"""Linear SVMs on a window's pieces and pairs of pieces.

A few examples teach them that "schtasks" means a scheduled task, where the encoder needs many.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC
from tokenizers import Tokenizer

from threatweave.domain.readings import Floats, Ints
from threatweave.text.windows import SPECIAL_PIECES
from threatweave_training.datasets.examples import Example
from threatweave_training.labels import LabelSpace, Mask
from threatweave_training.targets import TrainingRow

Keys = NDArray[np.int64]

_LEAST_WINDOWS = 2
_LABELS_PER_KEY = 16
_COST = 0.7
_UNSEEN_MARGIN = -1.2
_HEAD_START = 0.12


class Keywords(NamedTuple):
    words: Keys
    """For each piece a number, which its other cases share. Zero for the special pieces."""
    keys: Keys
    rarities: Floats
    labels: NDArray[np.int16]
    """For each key, the labels that it moves most."""
    weights: Floats
    intercepts: Floats

    def strongest(self, count: int) -> "Keywords":
        """With only the keys that move some label most."""
        kept = np.sort(np.argsort(-abs(self.weights[:, 0]))[:count])
        tables = (self.keys[kept], self.rarities[kept], self.labels[kept], self.weights[kept])
        return Keywords(self.words, *tables, self.intercepts)


def _word_numbers(tokenizer: Tokenizer) -> Keys:
    pieces = map(tokenizer.id_to_token, range(len(SPECIAL_PIECES), tokenizer.get_vocab_size()))
    folded = [""] * len(SPECIAL_PIECES) + [(piece or "").lower().lstrip("▁") for piece in pieces]
    return np.unique(folded, return_inverse=True)[1].astype(np.int64)


def _keys(words: Keys, ids: Ints) -> Keys:
    """A word's key is its number. A pair's lies beyond every word's."""
    first, second = words[ids[:-1]], words[ids[1:]]
    pairs = (first * len(words) + second)[(first > 0) & (second > 0)]
    return np.concatenate([first[first > 0], pairs])


def _features(windows: Sequence[Keys]) -> tuple[Keys, Floats, csr_array]:
    keys, counts = np.unique(np.concatenate(list(map(np.unique, windows))), return_counts=True)
    keys, counts = keys[counts >= _LEAST_WINDOWS], counts[counts >= _LEAST_WINDOWS]
    rarities = 1 + np.log(len(windows) / counts)
    every = np.concatenate(windows)
    known = np.isin(every, keys)
    rows = np.repeat(np.arange(len(windows)), list(map(len, windows)))[known].astype(np.int32)
    columns = np.searchsorted(keys, every[known]).astype(np.int32)
    values = rarities[columns] / np.sqrt(np.bincount(rows, rarities[columns] ** 2))[rows]
    matrix = csr_array((values, (rows, columns)), shape=(len(windows), len(keys)))
    return keys, rarities.astype(np.float32), matrix


def fit_keywords(
    rows: Sequence[TrainingRow],
    tokenizer: Tokenizer,
    space: LabelSpace,
    documents: Sequence[Example] = (),
) -> Keywords:
    """A label that is common in the documents gets a head start."""
    positive, negative = map(np.array, zip(*(space.targets(r.example) for r in rows), strict=True))
    importance = np.array([row.source.label_weight for row in rows], np.float32)
    fitted = fit_margins([r.window.ids for r in rows], tokenizer, positive, negative, importance)
    fitted.intercepts[:] += _HEAD_START * np.log1p(sum(space.targets(d)[0] for d in documents))
    return fitted


def fit_margins(
    windows: Sequence[Ints],
    tokenizer: Tokenizer,
    positive: Mask,
    negative: Mask,
    importance: Floats,
) -> Keywords:
    """Each label learns from the windows that say whether it holds."""
    words = _word_numbers(tokenizer)
    keys, rarities, matrix = _features([_keys(words, ids) for ids in windows])
    weights = np.zeros((len(keys), positive.shape[1]), np.float32)
    intercepts = np.where(positive.any(axis=0), 0, _UNSEEN_MARGIN).astype(np.float32)
    for label in np.flatnonzero(positive.any(axis=0) & negative.any(axis=0) & bool(len(keys))):
        told = positive[:, label] | negative[:, label]
        svm = LinearSVC(C=_COST, dual=True, tol=0.05, max_iter=30, random_state=0)
        # It warns of stopping early, which keeps hundreds of fits quick.
        with warnings.catch_warnings(action="ignore"):
            svm.fit(matrix[told], positive[told, label], importance[told])
        weights[:, label], intercepts[label] = svm.coef_[0], svm.intercept_[0]
    labels = np.argsort(-abs(weights), axis=1)[:, :_LABELS_PER_KEY]
    kept = np.take_along_axis(weights, labels, axis=1)
    return Keywords(words, keys, rarities, labels.astype(np.int16), kept, intercepts)
