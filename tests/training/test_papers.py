"""A tiny run of every variant of each paper's recipe, from training to Triton."""

import re
import shutil

import pytest
import torch

from tests.training import tiny
from threatweave import Enricher
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.server import LocalTriton
from threatweave_training.recipe import RECIPES, load_recipe

PAPERS = {
    "bert-bilstm-crf": "encoder",
    "bert-bigru-crf": "word_pieces",
    "focal-char-bilstm-crf": "encoder",
    "albert-textcnn": "albert",
}
TEXTS = [
    "Zorb sent phishing mail to Peru . Malware ran a script .",
    "甲乙在美",
    "a@example.org",
    "",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("papers")
    tiny.write_all(folder)
    return folder


def shrunk(paper, folder):
    recipe = (RECIPES / f"{paper}.toml").read_text()
    for old, new in {
        r'pretrained = ".*"': f'pretrained = "{folder / PAPERS[paper]}"',
        r"vocabulary_size = .*": "vocabulary_size = 300" if PAPERS[paper] == "encoder" else "",
        r"batch_tokens = .*": "batch_tokens = 32",
        r"head_learning_rate = .*": "head_learning_rate = 2e-2",
        r"passes = \d+": "passes = 800" if "albert" in paper else "passes = 80",
        r"width = 128": "width = 16",
    }.items():
        recipe = re.sub(old, new, recipe)
    tiny.write(folder / f"{paper}.toml", recipe)
    return folder / f"{paper}.toml"


@pytest.mark.parametrize("paper", PAPERS)
def test_each_variant_learns_and_triton_serves_the_papers_own(folder, paper):
    places = ("--runs", folder / paper, "--data-dir", folder / "data")
    result = tiny.command("compare", shrunk(paper, folder), *places)
    assert result.exit_code == 0, result.output
    head, _, *rows = ([c.strip() for c in line.split("|")] for line in result.stdout.splitlines())
    scores = {row[1]: float(row[head.index("F1")].split()[0]) for row in rows}
    assert list(scores) == list(load_recipe(paper).variants)
    assert min(scores.values()) >= 50, scores
    assert ("Hamming loss" in head) == ("albert" in paper)

    options = {"models": folder / paper / next(iter(scores)) / "models", "sensitive": True}
    with LocalTriton(options["models"]) as server, Enricher(triton=server.url, **options) as there:
        there.check()
        served = [each.to_dicts() for each in there.enrich_many(TEXTS)]
    assert served == [each.to_dicts() for each in Enricher(**options).enrich_many(TEXTS)]


def test_a_repository_replaces_the_one_in_its_folder(folder, tmp_path):
    shutil.copytree(SHIPPED_REPOSITORY, tmp_path / "gpu")
    shutil.copytree(SHIPPED_REPOSITORY, tmp_path / "cpu")
    places = ("--run", tmp_path / "run", "--out", tmp_path / "cpu", "--data-dir", folder / "data")
    tiny.command("train", shrunk("bert-bigru-crf", folder), *places)
    tiny.command("fp16", tmp_path / "gpu", "--models", tmp_path / "cpu")
    for name in ("cpu", "gpu"):
        served = {path.parent.name for path in (tmp_path / name).glob("*/config.pbtxt")}
        assert served == {"encoder", "ner", "read_sentences"}


def test_an_unknown_variant_is_named(folder):
    places = ("--run", folder / "none", "--out", folder / "none")
    result = tiny.command("train", "bert-bigru-crf", "--variant", "gru", *places)
    assert "no variant 'gru'; it has bigru, bilstm" in result.stderr
