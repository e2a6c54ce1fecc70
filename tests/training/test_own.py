"""A user's own files, and the command that adds their types and labels to the shipped models."""

import json
import random

import pytest
import torch

from tests.serving.documents import ALL
from tests.training.tiny import command
from threatweave import Enricher
from threatweave.domain.errors import SetupError
from threatweave.serving.bundle import Bundle
from threatweave.serving.server import LocalTriton
from threatweave_training.datasets.files import own_file

BIO = "-DOCSTART- -X- O\n\nRed NNP B-SHIP\nStar NNP I-SHIP\nsank VBD O\n\n\n"
BIO += "我们的 O\n红星 S-SHIP\n号货轮今天早上已经离开港口了 O\n"
SHIPS = ["Red Star", "Marigold", "North Wind", "Calypso", "Blue Heron", "Valiant", "Sea Lark"]
FRAMES = {
    "The tanker {} left port {} hours late.": "sailing",
    "A fire broke out on the ferry {} and hurt {} people.": "accident.fire",
}


def names(examples):
    return [
        (row.text[span.start : span.end], *span.types) for row in examples for span in row.spans
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(("newline", "delimiter"), [("\n", " "), ("\r\n", "\t")])
def test_bio_files_as_people_save_them(tmp_path, encoding, newline, delimiter):
    text = BIO.replace("\n", newline).replace(" ", delimiter)
    (tmp_path / "a.bio").write_bytes(text.encode(encoding))
    examples = own_file(tmp_path / "a.bio", "test")
    assert [row.text[:13] for row in examples] == ["Red Star sank", "我们的红星号货轮今天早上已"]
    assert names(examples) == [("Red Star", "SHIP"), ("红星", "SHIP")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bio", "Red B-SHIP\nStar\n", "a.bio:2: its last column is not a tag"),
        ("a.bio", "\n\n", "holds no labelled text"),
        ("a.JSONL", '\n{"text": "a"}', "a.JSONL:2: it has neither"),
        ("a.jsonl", '{"text": "a", "labels": "x"}', "a.jsonl:1: Expected `array"),
        ("a.jsonl", '{"text": "a", "spans": [{"start": 0, "end": 2, "label": "x"}]}', "outside"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(SetupError, match=message):
        own_file(tmp_path / name, "train")


def test_a_long_text_trains_as_sentences_and_no_name_is_cut(tmp_path):
    text = "It sank. We saw Gone. Fishing leave. Then calm."
    line = {"text": text, "spans": [{"start": 16, "end": 29, "label": "SHIP"}], "labels": ["x"]}
    (tmp_path / "a.jsonl").write_text(json.dumps(line))
    examples = own_file(tmp_path / "a.jsonl", "train")
    assert [row.labels for row in examples] == [{"x"}] * 3
    assert names(examples) == [("Gone. Fishing", "SHIP")]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    torch.set_num_threads(1)
    folder, rng, lines = tmp_path_factory.mktemp("own"), random.Random(0), []
    for number in range(2, 122):
        (frame, label), ship = rng.choice(list(FRAMES.items())), rng.choice(SHIPS)
        start = frame.index("{")
        spans = [{"start": start, "end": start + len(ship), "label": "SHIP"}]
        lines.append({"text": frame.format(ship, number), "spans": spans, "labels": [label]})
    (folder / "ships.jsonl").write_text("\n".join(map(json.dumps, lines)))
    result = command("learn", folder / "ships.jsonl", "--out", folder / "models", "--passes", 25)
    assert result.exit_code == 0, result.output
    return folder


def test_own_types_and_labels_are_found_in_new_text_and_served(learned):
    text = "A fire broke out on the ferry Albatross and hurt 400 people."
    with LocalTriton(learned / "models") as server:
        result = Enricher(models=learned / "models", triton=server.url).enrich(text)
    assert ("SHIP", "Albatross") in [(e.entity.type, e.entity.value) for e in result.entities]
    own = [label.id for label in result.document.labels if label.scheme == "own"]
    assert own == ["accident", "accident.fire"]


def test_all_that_the_shipped_models_found_stays(learned):
    def found(**options):
        return [
            (
                [event.entity for event in result.entities if event.entity.type != "SHIP"],
                [label for label in result.document.labels if label.scheme != "own"],
                result.document.identities,
            )
            for result in Enricher(sensitive=True, **options).enrich_many(ALL)
        ]

    assert found(models=learned / "models") == found()


def test_evaluate_scores_a_file(learned):
    report = command("evaluate", learned / "ships.jsonl", "--models", learned / "models").stdout
    lines = report.splitlines()
    totals = {lines[n - 1].split()[-1]: line for n, line in enumerate(lines) if "  all" in line}
    assert {task: "F1 100.0" in line for task, line in totals.items()} == {
        "names": True,
        "labels": True,
    }


def test_an_edited_file_is_learned_anew_and_never_resumed(learned, tmp_path):
    def learn(label, *options):
        lines = (learned / "ships.jsonl").read_text().replace("sailing", label)
        (tmp_path / "a.jsonl").write_text(lines)
        places = (tmp_path / "a.jsonl", "--out", tmp_path / "models")
        return command("learn", *places, "--passes", 1, *options)

    learn("voyage", "--run", tmp_path / "kept")
    assert "other files" in learn("cruise", "--run", tmp_path / "kept").stderr
    assert learn("cruise").exit_code == 0
    assert "cruise" in {label.id for label in Bundle(tmp_path / "models").manifest.labels}
    assert not (tmp_path / "models.run").exists()


def test_learning_twice_over_is_refused(learned):
    places = ("--models", learned / "models", "--out", learned / "again")
    assert "already has a head" in command("learn", learned / "ships.jsonl", *places).stderr
