"""The parts of which recipes are made, against a plain statement of each."""

import random
from itertools import product

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from tests.text.test_tags import path_score
from tests.training import tiny
from threatweave.text.placeholders import PLACEHOLDER_WORDS
from threatweave.text.windows import PAD_ID, cut_windows, enclose, tokenize
from threatweave_training.augment import with_altered_copies
from threatweave_training.datasets.examples import Example, LabelledSpan
from threatweave_training.models.classifier import TextCnn, ranking_loss
from threatweave_training.models.crf import Crf
from threatweave_training.models.encoder import pretrained_encoder
from threatweave_training.models.pruning import cut_feed_forward
from threatweave_training.models.tagger import Tagger
from threatweave_training.recipe import (
    ClassifierRecipe,
    EncoderRecipe,
    Focal,
    OpenTypes,
    TaggerRecipe,
)
from threatweave_training.scores import Counts, f1_gap_interval, multi_label_scores
from threatweave_training.targets import OpenTypeCosts, TrainingRow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    tiny.write_all(folder)
    return folder


def row(text, **fields):
    """A token for each character."""
    places = np.arange(len(text), dtype=np.int32)
    (window,) = cut_windows(places + 10, np.column_stack([places, places + 1]))
    return TrainingRow(window, Example(text=text, **fields), None)


@pytest.mark.parametrize("name", ["encoder", "albert", "word_pieces"])
@torch.no_grad()
def test_an_encoder_computes_what_transformers_does(folder, name):
    text = "Zorb sent phishing mail to Peru ."
    tokenizer, encoder = pretrained_encoder(EncoderRecipe(pretrained=str(folder / name)), [])
    ((ids, _),) = tokenize(tokenizer, [text])
    padded = torch.tensor([[*enclose(ids), PAD_ID]])
    theirs = AutoTokenizer.from_pretrained(folder / name)
    their_ids = [theirs.cls_token_id, *theirs.encode(text), theirs.sep_token_id]
    expected = AutoModel.from_pretrained(folder / name)(torch.tensor([their_ids]))[0]
    hidden = encoder.eval()(padded)
    torch.testing.assert_close(hidden[:, :-1], expected, atol=0.05, rtol=0)
    assert not hidden[:, -1].any()
    ((marks, _), (spelled, _)) = tokenize(tokenizer, [" ".join(PLACEHOLDER_WORDS), "<pad>"])
    assert len(set(marks)) == len(PLACEHOLDER_WORDS) and marks.max() < len(encoder.table)
    assert PAD_ID not in spelled


@torch.no_grad()
def test_cutting_units_that_repeat_others_changes_nothing(folder):
    _, encoder = pretrained_encoder(EncoderRecipe(pretrained=str(folder / "encoder")), [])
    for layer in encoder.layers:
        layer.widen.weight[1::2] = layer.widen.weight[::2]
    torch.manual_seed(0)
    samples, unseen = torch.randint(5, 90, (2, 40, 20))
    before = encoder.eval()(unseen)
    cut_feed_forward(encoder, [samples], 32)
    assert encoder.layers[0].narrow.weight.shape == (32, 32)
    torch.testing.assert_close(encoder(unseen), before, atol=0.02, rtol=0)


def test_a_tags_chance_is_its_share_of_all_paths():
    torch.manual_seed(0)
    crf, emissions = Crf(1), torch.randn(1, 4, 3, requires_grad=True)
    torch.nn.init.normal_(crf.learned)
    paths = list(product(range(3), repeat=3))
    shares = torch.stack([path_score(emissions[0], crf.transitions, p) for p in paths]).softmax(0)
    expected = shares[[path[1] == 2 for path in paths]].sum()
    torch.testing.assert_close(crf.chances(emissions, torch.tensor([3]))[0, 1, 2], expected)


def test_the_focal_loss_weighs_names_by_alpha_and_the_rest_by_its_complement():
    focal = Focal(alpha=0.96, gamma=2)
    recipe = TaggerRecipe(name="", types=("x",), recurrent="none", width=4, crf=False, focal=focal)
    tagger, hidden = Tagger(4, recipe).eval(), torch.ones(1, 4, 4)
    outside, begin, _ = tagger(hidden)[0, 0].softmax(0)
    allowed = torch.where(torch.eye(3, dtype=torch.bool), 0, -1e4)[None]
    expected = -0.04 * (1 - outside) ** 2 * outside.log() - 0.96 * (1 - begin) ** 2 * begin.log()
    torch.testing.assert_close(tagger.loss(hidden, allowed, torch.tensor([2]))[0], expected)


def test_filters_far_below_zero_still_learn():
    head = TextCnn(8, ClassifierRecipe(width=8, filters=4), label_count=3)
    for layer in head.convolutions:
        torch.nn.init.constant_(layer.bias, -50)
    positive = torch.tensor([[True, False, False]])
    ranking_loss(head.eval()(torch.randn(1, 5, 8)), positive, ~positive).backward()
    assert all(layer.weight.grad.flatten(1).any(dim=1).all() for layer in head.convolutions)


def test_an_open_type_is_free_only_in_a_name_that_has_that_type_elsewhere():
    marked = row("ab", spans=(LabelledSpan(0, 2, ("x",)),))
    costs = OpenTypeCosts(OpenTypes(cost=5, cheap=("y",)), [marked])
    found = costs(row("AB c", complete_types=frozenset("z")), ["x", "y", "z"], steps=4)
    assert found[0].tolist() == [0, 0, 0, 1, 1, 0, 0]
    assert found[3].tolist() == [0, 5, 5, 1, 1, 0, 0]


def test_eda_adds_near_copies_of_the_rare_labels_alone():
    rows = [row("abcdefghij", labels=frozenset({label})) for label in "aaabbbc"]
    table = torch.randn(30, 4, generator=torch.Generator().manual_seed(0))
    added = with_altered_copies(rows, table, copies=20)[len(rows) :]
    assert {copy.example.labels for copy in added} == {frozenset("c")}
    assert {len(copy.window.ids) for copy in added} == {11, 12, 13}
    assert all(len(set(rows[0].window.ids) - set(copy.window.ids)) <= 1 for copy in added)


def test_multi_label_scores():
    assert multi_label_scores([{"a"}, {"a"}], [{"a"}, {"b"}]) == {
        "Macro precision": "25.0",
        "Macro recall": "50.0",
        "Macro F1": "33.3",
        "Accuracy": "50.0",
        "Hamming loss": "0.5000",
    }


def test_a_gap_is_drawn_on_the_same_documents():
    rng = random.Random(0)
    worse = [Counts(rng.randrange(9), 10, 10) for _ in range(30)]
    better = [counts + Counts(right=1) for counts in worse]
    assert f1_gap_interval(better, worse) == pytest.approx((0.1, 0.1))
