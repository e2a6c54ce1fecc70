"""The step `techniques`, on a few written sentences."""

import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from threatweave import Enricher
from threatweave.serving.bundle import Bundle, LabelInfo
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave_training.cli import main
from threatweave_training.conduct.build import add_heads
from threatweave_training.conduct.feed import advice_among
from threatweave_training.conduct.material import Lesson
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.export.repository import copy_weights, seal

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
        *(Lesson(text, True, True, 1, frozenset({RARE.id})) for text in BIRDS),
        *(Lesson(text, True, True, 1, frozenset({"T1113"})) for text in DEEDS),
        *(Lesson(text, False, False, 1, frozenset()) for text in ADVICE),
    ]
    add_heads(Bundle(start), out, lessons * 3, {})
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
