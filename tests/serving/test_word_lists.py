"""A bundle is served with the word lists that it was trained with."""

import hashlib
import json
import shutil

import msgspec
import pytest

from tests.stages.test_owners import Agreeing
from tests.stages.test_pairs import page
from threatweave import Enricher, lexicons
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.migrations import migrated
from threatweave.serving.models import Models
from threatweave.serving.word_lists import WordLists
from threatweave.stages.owners.pairs import PagePairs
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.stages.owners.stage import OwnerStage

DISPUTE = """\
#1 mira 10:02
My friend uses ann@example.org. The scammer wrote from bob@example.org, and he has cat@example.org.
2楼 老王 发表于 2024年5月1日
我的邮箱 wang@example.net。骗子用的是 li@example.net，对方还有 zhao@example.net 不是我
#3 Олег 11:40
Моя почта oleg@example.com. Гарант: garant@example.com, а её мошенники пишут с kid@example.com
"""
GERMAN = "Der Betrüger nutzt a@example.org bzw. Mail an b@example.org"


def read(models):
    """How many sentences the encoder got, the columns that ConRE got, and the version."""
    with Enricher(models=models) as enricher:
        doc = enricher.prepare(GERMAN, kind="page")
        (result,) = enricher.complete([doc])
    conre = Agreeing()
    OwnerStage(Models(Bundle(models), conre))([doc])
    return len(doc.body.windows), conre.structures[0].tolist(), result.document.models["conre"]


@pytest.fixture
def add_german(tmp_path, monkeypatch):
    def add():
        folder = shutil.copytree(lexicons.FOLDER, tmp_path / "lexicons")
        (folder / "de").mkdir()
        (folder / "de/owners.toml").write_text("cheat_stems = ['betrüger']", encoding="utf-8")
        (folder / "de/sentences.toml").write_text("abbreviations = ['bzw']")
        monkeypatch.setattr(lexicons, "FOLDER", folder)
        lexicons.lexicon.cache_clear()

    yield add
    lexicons.lexicon.cache_clear()


def test_a_new_language_needs_only_its_lists(add_german):
    def party():
        patterns = OwnerPatterns(WordLists.from_lexicons())
        return PagePairs(*page(GERMAN), patterns).claims[0].party.name

    assert party() == "UNSAID"
    add_german()
    assert party() == "CHEAT"


def test_an_edit_to_a_lexicon_reaches_a_model_only_through_its_manifest(add_german, tmp_path):
    before = read(SHIPPED_REPOSITORY)
    add_german()
    assert read(SHIPPED_REPOSITORY) == before

    models = shutil.copytree(SHIPPED_REPOSITORY, tmp_path / "models")
    manifest = msgspec.structs.replace(
        Bundle(models).manifest, word_lists=WordLists.from_lexicons()
    )
    (models / "bundle.json").write_text(json.dumps(msgspec.to_builtins(manifest)))
    sentences, columns, version = read(models)
    assert sentences == before[0] - 1
    assert columns != before[1] and version != before[2]


def test_a_new_conre_gets_new_lists_of_owners_alone(add_german):
    old = Bundle(SHIPPED_REPOSITORY).manifest.word_lists
    add_german()
    new = old.for_new_conre()
    assert "betrüger" in new.owners["cheat_stems"] and new.sentences == old.sentences


def test_a_released_conre_gets_the_columns_that_its_release_computed():
    lists = msgspec.convert(migrated({"format": 2, "files": {}})["word_lists"], WordLists)
    structure = PagePairs(*page(DISPUTE), OwnerPatterns(lists))
    columns = (100 * structure.features(structure.candidates())[:, :172]).round().astype("<i4")
    assert hashlib.sha256(columns.tobytes()).hexdigest()[:12] == "5586aa353bd2"
