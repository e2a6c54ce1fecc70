"""The real sentences in which every name is marked, and how such a corpus is scored."""

import json
from types import SimpleNamespace

import pytest

from tests.training import tiny
from threatweave.domain.entities import THREAT_TYPES
from threatweave_training.datasets import mentions
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import OWN_DATA, Example, LabelledSpan
from threatweave_training.datasets.marked_sentences import checksum
from threatweave_training.evaluate import score_names
from threatweave_training.scores import Counts

LEAD, SENTENCE = "It rained all day. ", "Acme patched Zorb in Peru."
MARKS = [[0, 4, ["organization"]], [13, 17, ["software", "tool"]]]


@pytest.fixture
def sentences(tmp_path, monkeypatch):
    """Reads a page whose labels are for SENTENCE, where it stands after LEAD."""
    monkeypatch.setattr(mentions, "OWN_DATA", tmp_path)
    marked = [len(LEAD), len(LEAD + SENTENCE), checksum(SENTENCE), MARKS]
    tiny.write(tmp_path / "mentions/feed-en.jsonl", json.dumps({"id": "a", "sentences": [marked]}))

    def read(content, day):
        message = {"id": "a", "published_at": day, "content": content}
        tiny.write(tmp_path / "feed/all.jsonl", json.dumps(message))
        splits = ("train", "dev", "test")
        return {s: rows for s in splits if (rows := load_corpus("feed-mentions-en", s, tmp_path))}

    return read


@pytest.mark.parametrize(
    ("day", "split"), [("2024-12-31", "train"), ("2025-01-31", "dev"), ("2025-02-01", "test")]
)
def test_a_marked_sentence_is_in_the_split_of_its_day(sentences, day, split):
    ((found, (row,)),) = sentences(LEAD + SENTENCE, day).items()
    assert (found, row.text) == (split, SENTENCE)
    assert [(row.text[start:end], types) for start, end, types in row.spans] == [
        ("Acme", ("organization",)),
        ("Zorb", ("software", "tool")),
    ]
    assert "person" in row.complete_types
    assert "network_term" not in row.complete_types


def test_a_sentence_that_has_moved_teaches_nothing(sentences):
    assert sentences(f"Menu. {LEAD}{SENTENCE}", "2024-01-01") == {}


def test_every_mark_lies_apart_inside_its_sentence():
    files = list(OWN_DATA.glob("mentions/*.jsonl"))
    assert len(files) == 3
    for page in (json.loads(line) for file in files for line in file.read_bytes().splitlines()):
        for start, end, _, spans in page["sentences"]:
            bounds = [0, *(place for span in spans for place in span[:2]), end - start]
            assert bounds == sorted(bounds)
            assert {name for _, _, types in spans for name in types} <= set(THREAT_TYPES)


def scored(marks, found):
    """Both give types for the words of `a b`."""
    row = Example(
        text="a b",
        spans=tuple(LabelledSpan(2 * n, 2 * n + 1, types) for n, types in enumerate(marks)),
        complete_types=frozenset({"software", "tool"}),
    )
    events = [
        SimpleNamespace(
            entity=SimpleNamespace(
                type=name, mentions=[SimpleNamespace(start=2 * n, end=2 * n + 1)]
            )
        )
        for n, name in enumerate(found)
    ]
    enricher = SimpleNamespace(enrich_many=lambda _: [SimpleNamespace(entities=events)])
    return {part: sum(each, Counts()).f1 for part, each in score_names(enricher, [row], []).items()}


def test_either_type_of_a_doubtful_mark_is_right_but_not_of_a_plain_one():
    marks = [("software", "tool"), ("software",)]
    assert scored(marks, ["tool", "software"]) == {"all": 1, "software": 1, "tool": 1}
    assert scored(marks, ["software", "tool"])["all"] == 0.5


def test_types_that_a_corpus_never_tells_apart_are_scored_as_one():
    marks = [("software", "tool")] * 2
    assert scored(marks, ["tool", "software"]) == {"all": 1, "software/tool": 1}
