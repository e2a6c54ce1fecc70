"""The step `techniques`, on a few written sentences."""

import json
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from tests.training import tiny
from threatweave import Enricher
from threatweave.domain.readings import Reading
from threatweave.serving.bundle import Bundle, LabelInfo, Manifest
from threatweave.serving.in_process import InProcessRuntime
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.stages.reading import read
from threatweave_training.cli import main
from threatweave_training.conduct.build import add_heads
from threatweave_training.conduct.calibrations import fit_corroboration
from threatweave_training.conduct.feed import advice_among
from threatweave_training.conduct.material import Lesson
from threatweave_training.datasets import marked_sentences
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import Example
from threatweave_training.export.repository import copy_weights, seal
from threatweave_training.labels import LabelSpace

RARE = LabelInfo(scheme="attack", id="T1566.099", name="Phishing by Pigeon")
BIRDS = [f"The actor sent {count} pigeons with phishing notes." for count in range(40)]
DEEDS = [f"The backdoor takes a screenshot every {count} seconds." for count in range(40)]
ADVICE = [f"Never let an app take a screenshot for {count} days." for count in range(40)]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    shipped, start, out = Bundle(SHIPPED_REPOSITORY), *map(tmp_path_factory.mktemp, "ab")
    copy_weights(shipped, start)
    (start / "conduct/1/model.onnx").unlink(missing_ok=True)
    kept = {name: each for name, each in shipped.manifest.calibrations.items() if "/" not in name}
    seal(start, replace(shipped.manifest, named_labels=[RARE], calibrations=kept))
    lessons = [
        Lesson(text, text not in ADVICE, text not in ADVICE) for text in BIRDS + DEEDS + ADVICE
    ]
    marked = [
        (Example(text=text, labels=frozenset(ids)), 1)
        for texts, ids in ((BIRDS, {RARE.id}), (DEEDS, {"T1113"}), (ADVICE, ()))
        for text in texts
    ]
    add_heads(Bundle(start), out, lessons * 3, marked * 3, {})
    return out


def test_the_product_uses_both_heads(taught):
    with Enricher(models=taught, fast=True) as enricher:
        bird, deed, advice = (
            {label.id for label in enricher.enrich(texts[7]).document.labels}
            for texts in (BIRDS, DEEDS, ADVICE)
        )
    assert {RARE.id, "T1566"} <= bird
    assert "T1113" in deed and RARE.id not in deed
    assert not advice


def label_logits(folder, texts):
    bundle = Bundle(folder)
    with closing(InProcessRuntime(bundle, 1, deferred=bundle.models)) as runtime:
        return np.vstack([each.label_logits for each in read(runtime, bundle, texts, [])])


def test_topics_keep_their_scores(taught):
    labels = Bundle(SHIPPED_REPOSITORY).manifest.labels
    topics = [column for column, label in enumerate(labels) if label.scheme == "topic"]
    before, after = (label_logits(folder, DEEDS[:3]) for folder in (SHIPPED_REPOSITORY, taught))
    assert topics and (before[:, topics] == after[:, topics]).all()


def test_a_sentence_scores_alike_in_any_batch(taught):
    assert (label_logits(taught, BIRDS)[7] == label_logits(taught, [BIRDS[7]])).all()


def test_corroboration_is_learned_where_lone_sentences_mislead():
    labels = [LabelInfo(scheme="attack", id=f"T{n}", name="") for n in range(2)]
    manifest = Manifest(tag_layers=[], labels=labels, named_labels=[], calibrations={}, files={})
    rng, reports = np.random.default_rng(0), []
    for _ in range(200):
        logits = np.full((10, 2), -9, np.float32)
        logits[0] = rng.normal(size=2)
        logits[1, 0] = logits[0, 0] - 1
        told = frozenset(f"T{n}" for n in range(2) if logits[0, n] > n - 0.5)
        windows = [SimpleNamespace(offsets=[0] * 4)] * 10
        reports.append((Example(text="", labels=told), Reading("", windows, logits)))
    weights, calibration = fit_corroboration(manifest, LabelSpace(labels, {}), reports)
    assert weights.lead > 0.1
    assert calibration(0 - weights.lead * 1) > 0.5 > calibration(0 - weights.lead * 7)


def write_marks(path, labels):
    marks = {marked_sentences.checksum(text): ids for text, ids in labels.items()}
    tiny.write(path, json.dumps({"id": "a", "sentences": marks}))


@pytest.fixture
def feed_sentences(tmp_path, monkeypatch):
    """Reads an article of BIRDS[0], DEEDS[0] and ADVICE[0] with these labels."""
    monkeypatch.setattr(marked_sentences, "OWN_DATA", tmp_path)
    content = " ".join([BIRDS[0], DEEDS[0], ADVICE[0]])
    message = {"id": "a", "published_at": "2024-01-01", "content": content}
    tiny.write(tmp_path / "feed/all.jsonl", json.dumps(message))

    def sentences(labels):
        write_marks(tmp_path / "conduct/techniques.jsonl", labels)
        rows = load_corpus("feed-techniques", "train", tmp_path)
        return {row.text: (row.labels, row.open_labels) for row in rows}

    return sentences


def test_a_sentence_of_the_feed_with_no_label_has_no_technique(feed_sentences):
    assert feed_sentences({DEEDS[0]: "T1113 T1119?"}) == {
        BIRDS[0]: (set(), set()),
        DEEDS[0]: ({"T1113"}, {"T1119"}),
        ADVICE[0]: (set(), set()),
    }


def test_an_article_that_is_now_cut_differently_teaches_only_its_labels(feed_sentences):
    assert list(feed_sentences({DEEDS[0]: "T1113", BIRDS[0][:20]: "T1566"})) == [DEEDS[0]]


def test_a_vendors_report_teaches_only_the_sentences_that_were_read(tmp_path, monkeypatch):
    monkeypatch.setattr(marked_sentences, "OWN_DATA", tmp_path)
    tiny.write(tmp_path / "annoctr/AnnoCTR/all/text/a.txt", f"{BIRDS[0]} {DEEDS[0]} {ADVICE[0]}")
    write_marks(tmp_path / "conduct/vendors.jsonl", {DEEDS[0]: "T1113", ADVICE[0]: ""})
    rows = load_corpus("vendor-techniques", "train", tmp_path)
    assert {row.text: row.labels for row in rows} == {DEEDS[0]: {"T1113"}, ADVICE[0]: set()}
    assert load_corpus("vendor-techniques", "dev", tmp_path) == []


def test_an_open_label_is_taught_neither_way():
    ids = ("T1", "T1.001", "T2", "T3")
    space = LabelSpace([LabelInfo(scheme="attack", id=each, name="") for each in ids], {})
    example = Example(text="", labels=frozenset({"T2"}), open_labels=frozenset({"T1"}))
    assert [mask.nonzero()[0].tolist() for mask in space.targets(example)] == [[2], [3]]


def test_the_step_is_not_taken_twice(taught, tmp_path):
    result = CliRunner().invoke(main, ["techniques", f"--models={taught}", f"--out={tmp_path}"])
    assert result.exit_code and "has had this step" in result.output


def test_advice_that_tells_of_the_attack_is_not_learned_from():
    advice = ["* Keep offline backups.", "3. 及时安装补丁。"]
    others = ["Ensure that the malware is gone.", "It deletes the backups."]
    assert advice_among(advice + others) == advice


def test_the_expert_paragraphs_only_test(tmp_path):
    path = tmp_path / "ttp-mapping/datasets/expert/expert_test.tsv"
    path.parent.mkdir(parents=True)
    path.write_text("text1\tlabels\n\"It ran\na script.\"\t['T1059', 'T1204.002']\n")
    (row,) = load_corpus("ttp-mapping", "test", tmp_path)
    assert (row.text, row.labels) == ("It ran\na script.", {"T1059", "T1204.002"})
    assert load_corpus("ttp-mapping", "train", tmp_path) == []


def test_a_chinese_definition_needs_a_name_that_one_technique_has(tmp_path):
    path = tmp_path / "attack-zh/code/enterprise-attack/technique_translations_cn.json"
    path.parent.mkdir(parents=True)
    entry = {"translated_name": "域同步", "translated_description": "对手会复制哈希。(引用: A)"}
    path.write_text(json.dumps({"DCSync": entry, "Botnet": entry}))
    rows = load_corpus("attack-zh", "train", tmp_path)
    assert [(row.text, *row.labels) for row in rows] == [
        ("域同步", "T1003.006"),
        ("对手会复制哈希。", "T1003.006"),
    ]
