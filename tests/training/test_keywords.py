"""The keywords' ONNX graph, against a plain sum."""

import math
from itertools import pairwise

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn

from threatweave.serving.bundle import LabelInfo
from threatweave.serving.sessions import Session
from threatweave.text.windows import PAD_ID, SPECIAL_PIECES, cut_windows, tokenize
from threatweave_training.datasets.examples import EVERY_SCHEME, Example
from threatweave_training.export.graphs import trace
from threatweave_training.export.keywords import with_keywords
from threatweave_training.labels import LabelSpace
from threatweave_training.models.keywords import fit_keywords
from threatweave_training.recipe import SourceRecipe
from threatweave_training.targets import TrainingRow

WORDS = ["dog", "Dog", "bites", "man", "rare", "rain"]
TOKENIZER = Tokenizer(models.WordLevel({w: n for n, w in enumerate([*SPECIAL_PIECES, *WORDS])}))
TOKENIZER.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
SPACE = LabelSpace([LabelInfo(scheme="own", id=n, name=n) for n in ("dull", "news", "never")], {})
WEIGHT = 4


def window(text):
    return next(cut_windows(*next(iter(tokenize(TOKENIZER, [text])))))


def fitted(*examples):
    rows = [TrainingRow(window(example.text), example, SourceRecipe()) for example in examples]
    keywords = fit_keywords(rows, TOKENIZER, SPACE)
    model = trace(nn.Tanh(), {"hidden": np.ones((1, 3), np.float32)}, {"logits": np.ones((1, 3))})
    session = Session(with_keywords(model, keywords, WEIGHT).SerializeToString())

    def logits(text, padding=0):
        ids = np.array([[*window(text).ids, *[PAD_ID] * padding]], np.int32)
        return session({"input_ids": ids, "hidden": np.zeros((1, 3), np.float32)})["logits"][0]

    return keywords, logits


@pytest.fixture(scope="module")
def news():
    return fitted(
        *[Example(text="dog bites man", scheme="own", labels=frozenset({"dull"}))] * 20,
        *[Example(text="man bites dog", scheme="own", labels=frozenset({"news"}))] * 20,
        *[Example(text="rain", scheme=EVERY_SCHEME, labels=frozenset())] * 20,
    )


def test_order_counts_and_case_and_padding_do_not(news):
    _, logits = news
    assert (logits("dog bites man") > 0).tolist() == [True, False, False]
    assert (logits("man bites dog") > 0).tolist() == [False, True, False]
    assert (logits("rain") < 0).all()
    assert logits("man bites Dog", padding=5).tolist() == logits("man bites dog").tolist()


@pytest.mark.parametrize("text", ["rain dog bites dog rare man", "rare", "man man man"])
def test_the_graph_adds_the_margins(news, text):
    keywords, logits = news
    words = [int(keywords.words[TOKENIZER.token_to_id(word)]) for word in text.split()]
    pairs = [a * len(keywords.words) + b for a, b in pairwise(words)]
    keys = keywords.keys.tolist()
    rows = [keys.index(key) for key in words + pairs if key in keys]
    margins, length = keywords.intercepts.copy(), math.hypot(*keywords.rarities[rows])
    for row in rows:
        margins[keywords.labels[row]] += keywords.weights[row] * keywords.rarities[row] / length
    np.testing.assert_allclose(logits(text), margins * WEIGHT / 2, atol=0.05)


def test_texts_with_no_word_in_common_teach_nothing():
    _, logits = fitted(
        Example(text="dog", scheme="own", labels=frozenset({"dull"})),
        Example(text="man", scheme="own", labels=frozenset({"news"})),
    )
    assert logits("dog").tolist() == logits("man").tolist()
