"""Threats' names and relations, from labels to a served repository, with tiny models."""

import json
import random
import shutil
import tarfile
from pathlib import Path

import msgspec
import pytest
import torch
from rich.console import Console

from tests.training import tiny
from threatweave import Enricher
from threatweave.domain.errors import SetupError
from threatweave.domain.events import Relation, RelationEnd
from threatweave.enrich import EnrichOptions
from threatweave.knowledge import KnownNames
from threatweave.serving.bundle import Bundle
from threatweave.serving.models import open_models
from threatweave.serving.options import TritonOptions
from threatweave.text.columns import BEGIN, NAME_TAGS
from threatweave_training.datasets import articles
from threatweave_training.datasets.articles import Article, ArticleLabels
from threatweave_training.fit import fit
from threatweave_training.recipe import load_recipe, read_recipe
from threatweave_training.run import Run
from threatweave_training.scores import Counts
from threatweave_training.threats.cuttings import under_a_menu, whole_pages
from threatweave_training.threats.material import read_docs
from threatweave_training.threats.projection import project
from threatweave_training.threats.recipe import ThreatsRecipe
from threatweave_training.threats.scoring import AnswerKey

TEXT = "Blue Owl ran Zorb .\nZorb sent phishing mail to Peru .\nNothing else happened ."
LABELS = {
    "id": "a",
    "language": "en",
    "names": [
        {"name": "Blue Owl", "types": ["threat_actor"], "forms": ["Blue Owl", "Blue Owl group"]},
        {"name": "Zorb", "types": ["malware"], "forms": ["Zorb"]},
        {"name": "UNC1", "types": ["threat_actor"], "forms": ["UNC1"], "optional": True},
    ],
    "relations": [
        {"source": "Blue Owl", "type": "uses", "target": "Zorb"},
        {"source": "Zorb", "type": "targets", "target": "Peru", "forms": ["Peru", "Peruvian"]}
        | {"target_type": "location"},
    ],
}
READER = "passes = 100\neasy_share = 1\nswap_names = 0.2\ncorpora = {}\nlearning_rate = 4e-3"
JUDGE = "width = 16\nmembers = 2\npasses = 1\nleast_precision = 0.8"
RECIPE = f"""
readers_learn_from = ["readers"]
[schedule]
batch_tokens = 96
[scout]
width = 32
{READER}
[second_look]
pretrained = "FOLDER/encoder"
layers = 2
frozen_layers = 1
{READER}
[names]
{JUDGE}
[relations]
{JUDGE}
"""
ENCODER_RECIPE = """
articles = { draft = "FOLDER/base", parts = ["readers"] }
encoder = { pretrained = "FOLDER/encoder", layers = 1 }
taggers = [{ name = "threat", types = ["malware"], recurrent = "none", width = 8 }]
schedule = { batch_tokens = 96 }
[[stages]]
encoder_learning_rate = 4e-3
head_learning_rate = 4e-3
articles = { passes = 40, easy_share = 1, swap_names = 0 }
sources = { "OWN" = {} }
"""


def labels(**changes):
    return msgspec.convert(LABELS | changes, ArticleLabels)


def test_labels_are_laid_on_each_spelling_without_its_common_noun():
    text = "The Blue Owl group, or UNC1, sells zorb balls and Zorbing. Zorb hit Peruvian banks."
    doc = Enricher(rules_only=True).prepare(text)
    stretches = project(labels(), doc, text, KnownNames()).stretches
    assert [(text[s.start : s.end], s.thing) for s in sorted(stretches, key=lambda s: s.start)] == [
        ("Blue Owl", "Blue Owl"),
        ("UNC1", None),
        ("zorb", None),
        ("Zorb", "Zorb"),
        ("Peruvian", "Peru"),
    ]


def test_only_an_article_with_no_threat_even_in_its_teasers_is_heard_as_a_page():
    kinds = {
        "story": labels(),
        "teased": labels(names=[], asides=["Zorb"]),
        "plain": labels(names=[]),
    }
    given = [Article({"content": text}, each, "") for text, each in kinds.items()]
    assert [page.message for page in whole_pages(given)] == [{"content": "plain", "kind": "page"}]


def test_a_menu_is_made_of_the_articles_harmless_names():
    text = "Microsoft says that the Emotet malware hit banks in Germany again last week."
    names = [{"name": "Emotet", "types": ["malware"], "forms": ["Emotet"]}]
    article = Article({"content": text}, labels(names=names), "")
    (doc,) = read_docs([article], open_models(EnrichOptions().models, TritonOptions(), None, 0))
    (page,) = under_a_menu(article, doc, random.Random(1))
    *menu, post = page.message["content"].split("\n\n")
    assert post == text and menu and {entry.title() for entry in menu} <= {"Microsoft", "Germany"}


def test_a_second_spelling_or_a_wrong_type_is_an_error_and_an_optional_name_is_not():
    entities = [
        ("tool", "Zorb"),
        ("malware", "ZORB RAT"),
        ("malware", "Blue Owl"),
        ("tool", "UNC1"),
    ]
    assert AnswerKey(labels()).name_counts(entities) == Counts(right=1, found=3, wanted=2)


def test_a_relation_holds_for_an_alias():
    alias = {"source": "UNC1", "type": "alias-of", "target": "Blue Owl", "optional": True}
    key = AnswerKey(labels(relations=[*LABELS["relations"], alias]))
    said = [
        Relation(
            type=kind,
            source=RelationEnd("", a),
            target=RelationEnd("", b),
            confidence=1,
            evidence=[],
        )
        for a, kind, b in [("UNC1", "uses", "Zorb"), ("Zorb", "originates-from", "Peruvian")]
    ]
    assert key.relation_counts(said) == Counts(right=1, found=2, wanted=2)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threats")
    with tarfile.open(Path(__file__).parents[1] / "serving/bundle-1.tar.xz") as archive:
        archive.extractall(folder / "base", filter="data")
    tiny.write_encoder(folder / "encoder")
    tiny.write(folder / "recipe.toml", RECIPE.replace("FOLDER", str(folder)))
    days = {"readers": "2024-01-01", "judges": "2024-06-01", "later": "2025-01-15"}
    messages = []
    for part, day in days.items():
        ids = [f"{part}-{number}" for number in range(8)]
        rows = (json.dumps(LABELS | {"id": each}) for each in ids)
        tiny.write(folder / f"labels/{part}.jsonl", "\n".join(rows))
        messages += [{"id": each, "content": TEXT, "published_at": day} for each in ids]
    tiny.write(folder / "data/feed/all.jsonl", "\n".join(map(json.dumps, messages)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(articles, "_LABELS", folder / "labels")
        patch.setattr(articles, "_REPORTS", folder / "no-reports")
        options = ("--models", folder / "base", "--data-dir", folder / "data")
        places = ("--run", folder / "run", "--out", folder / "models")
        result = tiny.command("threats", "train", folder / "recipe.toml", *options, *places)
        assert result.exit_code == 0, result.output
        yield folder


@pytest.mark.parametrize("fast", [False, True])
def test_the_trained_models_find_what_they_were_taught(trained, fast):
    with Enricher(models=trained / "models", fast=fast) as enricher:
        relations = enricher.enrich(TEXT).document.relations
    assert {(r.source.value, r.type, r.target.value) for r in relations} == {
        ("Blue Owl", "uses", "Zorb"),
        ("Zorb", "targets", "Peru"),
    }


def test_the_judges_can_be_trained_again_without_the_readers(trained, tmp_path):
    options = ("--models", trained / "models", "--data-dir", trained / "data", "--keep-readers")
    places = ("--run", tmp_path / "run", "--out", tmp_path / "models")
    result = tiny.command("threats", "train", trained / "recipe.toml", *options, *places)
    assert result.exit_code == 0, result.output
    assert not list((tmp_path / "run").rglob("*.pt"))
    with Enricher(models=tmp_path / "models") as enricher:
        assert len(enricher.enrich(TEXT).document.relations) == 2


def test_a_second_look_that_was_trained_ahead_is_not_trained_again(trained, tmp_path):
    options = (trained / "recipe.toml", "--models", trained / "base", "--run", tmp_path / "run")
    options += ("--data-dir", trained / "data")
    assert "second_look, step" in tiny.command("threats", "second-look", *options).output
    output = tiny.command("threats", "train", *options, "--out", tmp_path / "models").output
    assert "scout, step" in output and "second_look, step" not in output
    weights = (Bundle(each / "models").models["second_look"] for each in (trained, tmp_path))
    assert len({path.read_bytes() for path in weights}) == 1


def test_a_run_that_is_given_other_models_keeps_only_its_second_look(trained, tmp_path):
    shutil.copytree(trained / "run", tmp_path / "run")
    options = (trained / "recipe.toml", "--run", tmp_path / "run", "--data-dir", trained / "data")
    places = ("--models", trained / "models", "--out", tmp_path / "models")
    output = tiny.command("threats", "train", *options, *places).output
    assert "scout, step" in output and "second_look, step" not in output


def test_a_run_refuses_a_bundle_with_another_tokenizer(trained):
    options = ("--run", trained / "run", "--data-dir", trained / "data")
    result = tiny.command("threats", "second-look", trained / "recipe.toml", *options)
    assert result.exit_code != 0
    assert "was started with another tokenizer" in result.output


def test_an_encoder_learns_from_the_articles_with_the_drafts_tokenizer(trained, tmp_path):
    tiny.write(tmp_path / "own.bio", "Zorb B-malware\nran O\n\n" * 16)
    text = ENCODER_RECIPE.replace("FOLDER", str(trained)).replace("OWN", str(tmp_path / "own.bio"))
    tiny.write(tmp_path / "recipe.toml", text)
    run = Run(tmp_path / "run", load_recipe(str(tmp_path / "recipe.toml")), trained / "data")
    assert run.tokenizer.get_vocab() == Bundle(trained / "base").tokenizer.get_vocab()
    before = run.encoder.positions.clone()
    fit(run, Console(quiet=True))
    assert not run.encoder.positions.equal(before)
    resumed = Run(run.folder, run.recipe, run.data_dir)
    encoder, scout = resumed.encoder.eval(), resumed.heads.scout.eval()
    lesson = next(each for lessons, _ in run.lessons(0) for each in lessons if len(each.names) == 2)
    marks, _ = scout(encoder(torch.from_numpy(lesson.ids[None]).long()))
    begins = (marks[0, :-1, NAME_TAGS].argmax(dim=1) == BEGIN).nonzero().flatten().tolist()
    assert begins == sorted(piece.first for piece in lesson.names)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('articles = { draft = "FOLDER/base", parts = ["readers"] }', "", "needs the section"),
        ("layers = 1", "vocabulary_size = 300", "takes the draft's vocabulary"),
        ("encoder_learning_rate = 4e-3", "", "which it has frozen"),
    ],
)
def test_a_recipe_whose_articles_could_teach_nothing_is_refused(tmp_path, old, new, message):
    tiny.write(tmp_path / "recipe.toml", ENCODER_RECIPE.replace(old, new))
    with pytest.raises(SetupError, match=message):
        load_recipe(str(tmp_path / "recipe.toml"))


def test_the_shipped_encoder_learns_from_none_of_the_judges_articles():
    readers = read_recipe(ThreatsRecipe, "threats").readers_learn_from
    assert load_recipe("shipped").articles.parts == readers


def test_evaluate_prints_names_relations_and_baselines(trained):
    options = ("--models", trained / "models", "--data-dir", trained / "data", "--split", "dev")
    lines = tiny.command("threats", "evaluate", *options).output.splitlines()
    assert [line.split("  P ")[0].strip() for line in lines] == [
        *("en", "names", "relations", "same sentence", "main subject")
    ]
    assert "F1 100.0" in lines[1]


@pytest.mark.parametrize(
    ("corpus", "scores"),
    [
        ("cdtier-relations", "P 50.0  R 50.0  F1 50.0  n 2"),
        ("ctinexus", "P 50.0  R 100.0  F1 66.7  n 1"),
    ],
)
def test_evaluate_scores_the_public_corpora_from_raw_text(trained, tmp_path, corpus, scores):
    stated = [("develope", "Zorb"), ("originated_from", "Peru"), ("related_to", "mail")]
    rows = (str(tiny.cdtier_row(TEXT, "Blue Owl", *each)) for each in stated)
    tiny.write(tmp_path / "cdtier-relations/test.txt", "\n".join(rows))
    entities = [("Blue Owl", "Attacker", []), ("Zorb", "Malware", [])]
    tiny.write_ctinexus(tmp_path / "ctinexus", TEXT, entities, [("Zorb", "Blue Owl")])
    options = ("--models", trained / "models", "--data-dir", tmp_path)
    lines = tiny.command("threats", "evaluate", corpus, *options).output.splitlines()
    assert [line.split("  P ")[0].strip() for line in lines] == [
        *(corpus, "relations", "same sentence", "main subject")
    ]
    assert scores in lines[1]
