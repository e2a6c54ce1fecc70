from types import SimpleNamespace

import numpy as np
import pytest

from threatweave.domain.documents import Span
from threatweave.domain.readings import Reading
from threatweave.serving.bundle import Calibration, Corroboration, LabelInfo, Manifest
from threatweave.stages.labels import LabelStage

LABELS = [LabelInfo(scheme="attack", id="T1", name=""), LabelInfo(scheme="topic", id="a", name="")]
STRICT = Calibration(intercept=-3)


def reading(*rows, tokens=3):
    windows = [SimpleNamespace(span=Span(n, n + 1), offsets=[0] * tokens) for n in range(len(rows))]
    return Reading("", windows, np.array(rows, np.float32).reshape(-1, 2))


def labels(body, title=(), tokens=3, **calibrations):
    named = {name.replace("_", "/"): each for name, each in calibrations.items()}
    manifest = Manifest(tag_layers=[], labels=LABELS, named_labels=[], calibrations=named, files={})
    found = LabelStage(manifest).labels(reading(*body, tokens=tokens), reading(*title), [])
    return {label.id: (label.score, [span.start for span in label.evidence]) for label in found}


def test_one_sentence_gives_a_long_text_a_technique_but_no_topic():
    assert labels([(-9, -9)] * 19 + [(2, 2)]) == {"T1": (0.881, [19])}


def test_a_title_gives_a_topic_but_no_technique():
    assert labels([(-9, -9)] * 20, title=[(2, 2)], topic_long=STRICT) == {"a": (0.881, [])}


@pytest.mark.parametrize(("sentences", "found"), [(7, ["T1"]), (8, [])])
def test_a_long_text_has_its_own_calibration(sentences, found):
    assert list(labels([(2, -9)] * sentences, attack_long=STRICT)) == found


def test_only_a_written_id_is_certain():
    assert labels([(40, -9)]) == {"T1": (0.999, [0])}


def test_a_menu_item_gives_no_technique():
    assert list(labels([(2, 2)], tokens=2)) == ["a"]


def test_a_menu_item_is_no_evidence_of_a_technique():
    body = reading((5, 5), (2, 2))
    body.windows[0].offsets = [0] * 2
    manifest = Manifest(tag_layers=[], labels=LABELS, named_labels=[], calibrations={}, files={})
    found = LabelStage(manifest).labels(body, reading(), [])
    assert [[span.start for span in label.evidence] for label in found] == [[1], [0, 1]]


def corroborated(logits, sentences):
    """The evidence of the technique, or None. The other sentences are silent."""
    manifest = Manifest(tag_layers=[], labels=LABELS, named_labels=[], calibrations={}, files={})
    manifest.corroboration = Corroboration(lead=0.3, length=0.3)
    body = reading(*((each, -9) for each in logits), *[(-9, -9)] * (sentences - len(logits)))
    found = LabelStage(manifest).labels(body, reading(), [])
    return [span.start for span in found[0].evidence] if found else None


@pytest.mark.parametrize(
    ("logits", "sentences", "evidence"),
    [
        ([1], 7, [0]),
        ([1], 20, None),
        ([5], 20, [0]),
        ([1, 0.9], 20, [0, 1]),
        ([1, 0.9], 2000, None),
        ([5, 1], 2000, [0]),
        ([], 20, None),
    ],
)
def test_a_long_report_needs_a_sure_sentence_or_two_doubtful_ones(logits, sentences, evidence):
    assert corroborated(logits, sentences) == evidence


@pytest.mark.filterwarnings("error")
def test_a_long_menu_gives_no_technique():
    assert labels([(2, -9)] * 20, tokens=2) == {}


SURE, NOT = 12, -6


def judged(rows, conduct, security=SURE, known=LABELS):
    body = reading(*rows)
    body.conduct_logits = np.array([(each, security) for each in conduct], np.float32)
    manifest = Manifest(tag_layers=[], labels=known, named_labels=[], calibrations={}, files={})
    found = LabelStage(manifest).labels(body, reading(), [])
    return {label.id: [span.start for span in label.evidence] for label in found}


def test_advice_gives_a_topic_but_no_technique():
    assert judged([(6, 6)], [NOT]) == {"a": [0]}


def test_advice_is_no_evidence_of_a_technique():
    assert judged([(9, -9), (2, -9)], [NOT, SURE]) == {"T1": [1]}


@pytest.mark.parametrize(("around", "found"), [(SURE, {"T1": [1]}), (NOT, {})])
def test_a_doubtful_sentence_follows_its_neighbours(around, found):
    assert judged([(-9, -9), (3, -9), (-9, -9)], [around, 1, around]) == found


def test_a_text_on_another_subject_keeps_only_a_users_own_labels():
    assert judged([(6, 6)], [SURE], security=NOT) == {}
    own = [LABELS[0], LabelInfo(scheme="own", id="ferry", name="")]
    assert judged([(6, 6)], [SURE], security=NOT, known=own) == {"ferry": [0]}


def test_a_text_with_no_sentence_has_no_label():
    body = reading()
    body.conduct_logits = np.empty((0, 2), np.float32)
    manifest = Manifest(tag_layers=[], labels=LABELS, named_labels=[], calibrations={}, files={})
    assert LabelStage(manifest).labels(body, body, []) == []
