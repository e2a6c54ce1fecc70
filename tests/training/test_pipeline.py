"""A whole run of the real command, on a tiny encoder and corpus."""

import json

import numpy as np
import onnx
import pytest
import torch
from rich.console import Console

from tests.serving.documents import ALL
from tests.training import tiny
from tests.training.tiny import command
from threatweave import Enricher
from threatweave.lexicons import lexicon
from threatweave.serving.in_process import InProcessRuntime
from threatweave.serving.server import LocalTriton
from threatweave_training import fit
from threatweave_training.datasets.examples import Example
from threatweave_training.recipe import Teacher, load_recipe
from threatweave_training.run import Run
from threatweave_training.teacher import taught


def train(folder, recipe="tiny.toml"):
    places = ("--run", folder / "run", "--out", folder / "models", "--data-dir", folder / "data")
    return command("train", folder / recipe, *places)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("training")
    tiny.write_all(folder)
    result = train(folder)
    assert result.exit_code == 0, result.output
    assert "conre: int8 differs from torch by" in result.stdout
    return folder


def test_the_exported_models_learned_their_data(folder):
    places = ("--models", folder / "models", "--data-dir", folder / "data")
    report = command("evaluate", "annoctr", "annoctr-reports", *places).stdout
    totals = [line for line in report.splitlines() if line.startswith("  all")]
    assert ["F1 100.0" in line for line in totals] == [True, True]


def test_the_manifest_holds_the_word_lists_of_the_run(folder):
    written = json.loads((folder / "models/bundle.json").read_bytes())["word_lists"]
    assert written == {subject: lexicon(subject) for subject in ("sentences", "owners")}


def test_triton_serves_the_result(folder):
    models = folder / "models"
    with LocalTriton(models) as server:
        there = [r.to_dicts() for r in Enricher(models=models, triton=server.url).enrich_many(ALL)]
    assert there == [result.to_dicts() for result in Enricher(models=models).enrich_many(ALL)]


@pytest.mark.parametrize("stage", [0, 1, 2])
def test_a_stopped_run_resumes_to_the_same_weights(folder, monkeypatch, stage):
    def save_and_stop(run, save=Run.save):
        if (run.stage, run.step) == (stage, 2):
            save(run)
            raise KeyboardInterrupt

    def run_in(name):
        return Run(folder / name, load_recipe(str(folder / "tiny.toml")), folder / "data")

    stopped = run_in(f"stopped-{stage}")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(Run, "save", save_and_stop)
        fit.fit(stopped, Console(quiet=True))
    resumed, whole = run_in(f"stopped-{stage}"), run_in("run")
    assert (resumed.stage, resumed.step) == (stage, 2)
    fit.fit(resumed, Console(quiet=True))
    torch.testing.assert_close(resumed.encoder.state_dict(), whole.encoder.state_dict())
    torch.testing.assert_close(resumed.heads.state_dict(), whole.heads.state_dict())


def test_a_run_in_two_parts_exports_at_its_end_what_a_whole_one_does(folder, tmp_path):
    places = ("--run", tmp_path / "run", "--out", tmp_path / "out", "--data-dir", folder / "data")
    first = command("train", folder / "tiny.toml", "--stages", 2, *places)
    assert "Stopped after stage 2 of 3" in first.stdout and not (tmp_path / "out").exists()
    assert command("train", folder / "tiny.toml", *places).exit_code == 0
    weights = "encoder/1/model.onnx"
    assert (tmp_path / "out" / weights).read_bytes() == (folder / "models" / weights).read_bytes()


def test_a_run_refuses_another_recipe(folder):
    tiny.write(folder / "other.toml", (folder / "tiny.toml").read_text().replace("= 120", "= 3"))
    assert "another recipe" in train(folder, "other.toml").stderr


def test_a_wrong_recipe_is_named(folder):
    tiny.write(
        folder / "typo.toml", (folder / "tiny.toml").read_text().replace("filters", "filtres")
    )
    assert "filtres" in train(folder, "typo.toml").stderr


def test_fp16_keeps_the_shipped_results(tmp_path):
    def findings(enricher):
        return [
            (
                [(e.entity.type, e.entity.value) for e in r.entities if e.entity.confidence > 0.85],
                [group.members for group in r.document.identities],
            )
            for r in enricher.enrich_many(ALL[:3])
        ]

    result = command("fp16", tmp_path)
    assert result.exit_code == 0 and "unquantised encoder" in result.output
    assert "KIND_GPU" in (tmp_path / "encoder/config.pbtxt").read_text()
    for (sure, groups), result in zip(
        findings(Enricher()), Enricher(models=tmp_path).enrich_many(ALL[:3]), strict=True
    ):
        assert set(sure) <= {(event.entity.type, event.entity.value) for event in result.entities}
        assert groups == [group.members for group in result.document.identities]


def test_fp16_takes_the_unquantised_weights_of_the_run(folder, tmp_path):
    def weights(name, *runs):
        result = command("fp16", tmp_path / name, "--models", folder / "models", *runs)
        assert ("widened" in result.output) == (not runs)
        graph = onnx.load(tmp_path / name / "encoder/1/model.onnx").graph
        last = [node.input[1] for node in graph.node if node.op_type == "MatMul"][-1]
        return next(onnx.numpy_helper.to_array(c) for c in graph.initializer if c.name == last)

    exact = weights("exact", "--run", folder / "run")
    unquantised = onnx.load(next((folder / "run/unquantised").iterdir())).graph.initializer
    as_fp16 = [onnx.numpy_helper.to_array(each).astype(np.float16) for each in unquantised]
    for found, is_kept in ((exact, True), (weights("widened"), False)):
        same = (
            each.shape == found.shape and np.allclose(each, found, atol=1e-6) for each in as_fp16
        )
        assert any(same) == is_kept


def test_the_sensitive_tagger_runs_only_when_it_is_asked_for(folder, monkeypatch):
    given, answer = set(), InProcessRuntime.answer

    def watched(*arguments):
        given.update(tensors := answer(*arguments))
        return tensors

    monkeypatch.setattr(InProcessRuntime, "answer", watched)
    for sensitive in (False, True):
        Enricher(models=folder / "models", sensitive=sensitive).enrich("Zorb sent mail to Peru .")
        assert "threat_emissions" in given
        assert ("sensitive_emissions" in given) == sensitive


def test_a_teacher_marks_unlabelled_sentences(folder):
    document = Example(text="Nothing else happened .\nZorb sent phishing mail to Peru .")
    teacher = Teacher(models=str(folder / "models"), corpus="annoctr")
    plain, marked = taught([document], teacher, folder / "data")
    assert plain.spans == () and "malware" in plain.complete_types
    assert marked.spans == ((0, 4, ("malware",)), (27, 31, ("location",)))
