"""A bundle is served with the word lists that it was trained with."""

import hashlib
import json
import pickle
import shutil
import subprocess
import sys

import msgspec
import pytest

from tests.stages.test_owners import Agreeing
from tests.stages.test_pairs import page
from threatweave import Enricher, lexicons
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.migrations import migrated
from threatweave.serving.models import Models
from threatweave.serving.word_lists import SUBJECTS, lists_for_new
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
        lexicons.lexicon_on_file.cache_clear()

    yield add
    lexicons.lexicon_on_file.cache_clear()


def test_a_new_language_needs_only_its_lists(add_german):
    def party():
        patterns = OwnerPatterns(lists_for_new("encoder", "conre"))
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
        Bundle(models).manifest, word_lists=lists_for_new("encoder", "conre")
    )
    (models / "bundle.json").write_text(json.dumps(msgspec.to_builtins(manifest)))
    sentences, columns, version = read(models)
    assert sentences == before[0] - 1
    assert columns != before[1] and version != before[2]


def test_a_new_conre_gets_new_lists_of_owners_alone(add_german):
    old = Bundle(SHIPPED_REPOSITORY).manifest.word_lists
    add_german()
    new = old | lists_for_new("conre")
    assert "betrüger" in new["owners"]["cheat_stems"] and new["sentences"] == old["sentences"]


def test_a_released_conre_gets_the_columns_that_its_release_computed():
    lists = migrated({"format": 2, "files": {}})["word_lists"]
    structure = PagePairs(*page(DISPUTE), OwnerPatterns(lists))
    columns = (100 * structure.features(structure.candidates())[:, :172]).round().astype("<i4")
    assert hashlib.sha256(columns.tobytes()).hexdigest()[:12] == "5586aa353bd2"


REPORT = """\
Lazarus Group hits banks in South Korea
The Lazarus Group used the Glimmer RAT and the Emotet trojan, e.g. against South Korea.
Korean and European banks were hit, as was the financial sector in Europe. Glimmer is new.
海莲花组织使用 Glimmer 木马攻击中国的金融行业。木马回连 qx7-cdnsync[.]top。

Indicators of Compromise
C2: 185.44.12.9
winhttp.dll
Legitimate loader, do not block: 9e107d9d372bb6826bd81d3542a419d6
"""
# A process of its own, so that a list that is read on import is found out too.
INPUTS = """
import hashlib, pickle, sys
from threatweave import lexicons

on_file, (models, doc, edited) = lexicons.lexicon_on_file, pickle.load(sys.stdin.buffer)
lexicons.lexicon_on_file = lambda subject: (
    dict.fromkeys(on_file(subject), ["zz"]) if subject in edited else on_file(subject)
)
from threatweave import Enricher
from threatweave.serving.in_process import InProcessRuntime

def run(self, model, requests, run=InProcessRuntime.run):
    requests = list(requests)
    inputs = b"".join(tensor.tobytes() for request in requests for tensor in request.values())
    print(model, hashlib.sha256(inputs).hexdigest())
    return run(self, model, requests)

InProcessRuntime.run = run
with Enricher(models=models, fast=True, cache_mb=0, threads=1) as enricher:
    enricher.complete([doc])
"""


def test_no_edit_to_any_lexicon_changes_what_the_models_read(tmp_path):
    for path in SHIPPED_REPOSITORY.iterdir():
        if path.name != "bundle.json":
            (tmp_path / path.name).symlink_to(path)
    doc = Enricher(rules_only=True).prepare(REPORT)

    def inputs(word_lists, edited):
        manifest = msgspec.structs.replace(
            Bundle(SHIPPED_REPOSITORY).manifest, word_lists=word_lists
        )
        (tmp_path / "bundle.json").write_bytes(msgspec.json.encode(manifest))
        given = pickle.dumps((tmp_path, doc, edited))
        printed = subprocess.check_output([sys.executable, "-c", INPUTS], input=given)
        return {tuple(line.split()) for line in printed.decode().splitlines()}

    every = {path.stem for path in lexicons.FOLDER.glob("*/*.toml")}
    held = lists_for_new(*SUBJECTS)
    before = inputs(held, set())
    assert inputs(held, every) == before
    changed = before - inputs(lists_for_new("encoder", "conre"), every)
    assert {model for model, _ in changed} >= {"names", "indicators"}
