"""The sentences that teach techniques."""

import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from threatweave_training.conduct.feed import FeedArticle, advice_among, written_lines
from threatweave_training.conduct.heads import Answers
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import Example
from threatweave_training.labels import LabelSpace
from threatweave_training.sampling import as_read

Weighted = tuple[Example, float]

# A corpus's weight, and the share that is kept of its sentences with no technique. People pass
# over some deeds, so what they left unmarked is taught less.
_CORPORA = {
    "feed-techniques": (1, 1),
    "vendor-techniques": (1.5, 1),
    "annoctr": (1.2, 0.5),
    "tram": (1, 0.15),
    "attack-procedures": (0.5, 1),
    "attack-definitions": (0.4, 1),
    "attack-zh": (0.4, 1),
    "written-reports": (0.8, 1),
    "written-techniques": (0.8, 1),
    "written-everyday": (1, 0.5),
}


def technique_sentences(
    articles: Sequence[FeedArticle], data_dir: Path, rng: random.Random
) -> Iterator[Weighted]:
    for name, (weight, empty_share) in _CORPORA.items():
        for row in load_corpus(name, "train", data_dir):
            if row.labels or rng.random() < empty_share:
                yield row, weight
    for line in written_lines("deeds.txt"):
        text, ids = line.split("\t")
        yield Example(text=text, labels=frozenset(ids.split())), 2
    harmless = [
        *written_lines("harmless.txt"),
        *written_lines("everyday.txt"),
        *advice_among(text for article in articles for text in article.sentences),
        *(text for each in articles for text, is_deed in each.is_conduct.items() if not is_deed),
    ]
    yield from ((Example(text=text, labels=frozenset()), 1) for text in harmless)


def texts_and_answers(taught: Iterable[Weighted], space: LabelSpace) -> tuple[list[str], Answers]:
    examples, weights = zip(*taught, strict=True)
    positive, negative = map(np.array, zip(*map(space.targets, examples), strict=True))
    answers = Answers(positive, negative, np.array(weights, np.float32))
    return [as_read(example.text) for example in examples], answers
