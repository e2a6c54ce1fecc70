import random
from itertools import product

import numpy as np
import onnx
import pytest
import torch

from tests.text.test_tags import path_score
from tests.training import tiny
from threatweave.domain.entities import SENSITIVE_TYPES, THREAT_TYPES
from threatweave.serving.bundle import Bundle, LabelInfo
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.text.windows import cut_windows
from threatweave_training.datasets.attack import Attack
from threatweave_training.datasets.catalogue import CORPORA, load_corpus
from threatweave_training.datasets.examples import OWN_DATA, Example, LabelledSpan
from threatweave_training.export.graphs import trace
from threatweave_training.export.quantize import quantize
from threatweave_training.labels import LabelSpace
from threatweave_training.linker.pages import fill, read_pages
from threatweave_training.models.crf import Crf
from threatweave_training.recipe import load_recipe
from threatweave_training.sampling import swap_names
from threatweave_training.scores import fit_calibration
from threatweave_training.targets import TrainingRow, allowed_tags


def test_the_crf_loss_sums_over_every_allowed_path():
    torch.manual_seed(0)
    crf, emissions = Crf(2), torch.randn(1, 4, 5)
    torch.nn.init.normal_(crf.learned)
    allowed = torch.ones(1, 4, 5, dtype=torch.bool)
    allowed[0, 1] = torch.tensor([False, True, False, True, False])
    paths = list(product(range(5), repeat=3))
    scores = torch.stack([path_score(emissions[0], crf.transitions, path) for path in paths])
    expected = scores.logsumexp(0) - scores[[path[1] in (1, 3) for path in paths]].logsumexp(0)
    torch.testing.assert_close(
        crf(emissions, torch.where(allowed, 0, -1e4), torch.tensor([3]))[0], expected
    )


def test_types_that_a_corpus_leaves_out_stay_open():
    example = Example(text="a b c", spans=((LabelledSpan(2, 5, ("x",))),), complete_types={"x"})
    (window,) = cut_windows(np.array([7, 8, 9]), np.array([[0, 1], [2, 3], [4, 5]]))
    allowed = allowed_tags(TrainingRow(window, example, None), ["x", "y"], steps=3)
    assert [np.flatnonzero(tags).tolist() for tags in allowed] == [[0, 3, 4], [1], [2]]


def test_procedures_revoked_ids_and_bare_parents(tmp_path):
    tiny.write_attack(tmp_path)
    attack = Attack(tmp_path)
    (procedure,) = attack.procedures()
    assert (procedure.text, procedure.spans) == ("Zap ran sh.", ((0, 3, ("malware",)),))
    space = LabelSpace(attack.techniques(), attack.successors)
    positive, _ = space.targets(Example(text="", labels=frozenset({"T1193"})))
    _, negative = space.targets(Example(text="", labels=frozenset({"T1566"})))
    assert (positive.tolist(), negative.tolist()) == ([False, True, True], [True, False, False])


def test_a_bare_topic_has_none_of_its_children():
    space = LabelSpace([LabelInfo(scheme="topic", id=n, name=n) for n in ("a", "a.b")], {})
    _, negative = space.targets(Example(text="", scheme="topic", labels=frozenset({"a"})))
    assert negative.tolist() == [False, True]


def test_cdtier_tests_on_no_training_sentence(tmp_path):
    files = tmp_path / "cdtier/data/Entity extraction"
    tiny.write(files / "train.txt", "甲 B-Tools\r\n乙 I-Tools\r\n\r\n")
    tiny.write(files / "val.txt", "\ufeff甲 B-Tools\r\n乙 I-Tools\r\n\r\n在 O\r\n美 B-Region\r\n")
    (example,) = load_corpus("cdtier", "test", tmp_path)
    assert (example.text, example.spans) == ("在美", ((1, 2, ("location",)),))


def test_swapping_a_name_moves_the_later_spans():
    spans = (LabelledSpan(0, 1, ("malware",)), LabelledSpan(6, 10, ("location",)))
    swapped = swap_names(
        Example(text="X hit Peru", spans=spans),
        {("malware",): ["Zorb"], ("location",): ["Peru"]},
        1,
        random.Random(0),
    )
    assert swapped.text[slice(*swapped.spans[1][:2])] == "Peru"
    assert swapped.text.startswith("Zor")


def test_calibration_recovers_the_true_chances():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=4000)
    fitted = fit_calibration(
        scores.tolist(), (rng.random(4000) < 1 / (1 + np.exp(1 - 2 * scores))).tolist()
    )
    assert (fitted.slope, fitted.intercept) == pytest.approx((2, -1), abs=0.15)


def test_our_own_sentences_use_known_types_and_share_none_with_their_test(tmp_path):
    for name in (name for name, (upstream, _) in CORPORA.items() if upstream is None):
        train, test = (load_corpus(name, split, tmp_path) for split in ("train", "test"))
        types = {span.types[0] for example in train + test for span in example.spans}
        assert train and types <= {*THREAT_TYPES, *SENSITIVE_TYPES}
        assert {example.text for example in train}.isdisjoint(example.text for example in test)


def test_every_page_fills_alike_from_one_seed():
    pages = list(read_pages(OWN_DATA / "pages"))
    first, second = ([fill(page, rng) for page in pages] for rng in map(random.Random, (1, 1)))
    assert first == second
    assert len(first) > 1000
    assert not [page for page in first if "{{" in page.content or len(page.owners) < 2]


def test_the_shipped_recipe_describes_the_shipped_bundle():
    layers = Bundle(SHIPPED_REPOSITORY).manifest.tag_layers
    types = [THREAT_TYPES, SENSITIVE_TYPES]
    assert [tagger.types for tagger in load_recipe("shipped").taggers] == types
    assert [tuple(layer.types) for layer in layers] == types


def test_shipped_products_are_int8_with_fixed_scales_and_cannot_saturate():
    in_fp32 = set()
    for name, path in Bundle(SHIPPED_REPOSITORY).models.items():
        graph = onnx.load(path).graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        products = [node for node in graph.node if node.op_type == "MatMulIntegerToFloat"]
        in_fp32 |= set() if products else {name}
        for node in products:
            weights = onnx.numpy_helper.to_array(constants[node.input[1]]).astype(int)
            assert node.input[2] in constants
            assert 2 * 255 * abs(weights).max() < 2**15
    assert in_fp32 == {"indicators", "conduct"}


def test_a_product_that_int8_would_ruin_stays_in_fp32():
    torch.manual_seed(0)
    rows = torch.randn(200, 16)
    rows[0] *= 1e4
    layer, samples = torch.nn.Linear(16, 4), [{"rows": rows.numpy()}]

    def operators(**limit):
        model = quantize(trace(layer, samples[0], {"out": layer(rows)}), samples, **limit)
        return {node.op_type for node in model.graph.node}

    assert "MatMulIntegerToFloat" in operators()
    assert operators(worst_error=0.001) == {"Gemm"}
