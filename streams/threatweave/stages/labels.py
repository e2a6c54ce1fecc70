"""A document's labels, from the scores of its sentences."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Span
from threatweave.domain.entities import Finding
from threatweave.domain.events import Label
from threatweave.domain.readings import Floats, Reading
from threatweave.knowledge.catalogue import techniques
from threatweave.serving.bundle import LabelInfo, Manifest
from threatweave.stages.subject import is_about_security

MAX_EVIDENCE = 5
_SUBJECT_SHARE = 0.2
_SUREST_GUESS = 0.999
# A menu item, such as "Video" or "Search", tells of no technique.
_TOKENS_TO_TELL = 4
_SENTENCES_OF_A_LONG_TEXT = 8
LENGTHS = ("short", "long")
_OFF_SUBJECT_FLOORS = {
    "short": {"attack": 0.7, "topic": 0.5},
    "long": {"attack": 1.0, "topic": 1.0},
}


def length_of(reading: Reading) -> str:
    """A long text has many chances to score by luck, so it has a calibration of its own."""
    return LENGTHS[len(reading.windows) >= _SENTENCES_OF_A_LONG_TEXT]


def _tells(reading: Reading) -> NDArray[np.bool_]:
    return np.array([len(each.offsets) >= _TOKENS_TO_TELL for each in reading.windows], bool)


class LabelStage:
    def __init__(self, manifest: Manifest) -> None:
        self._learned = manifest.labels
        self._calibrations = {
            length: [manifest.calibration(label.scheme, length) for label in manifest.labels]
            for length in LENGTHS
        }
        self._floors = {
            length: np.array([each.lowest_score for each in calibrations])
            for length, calibrations in self._calibrations.items()
        }
        self._is_subject = np.array([label.scheme != "attack" for label in manifest.labels], bool)
        self._techniques = techniques()
        # ATT&CK changes faster than the models, so its catalogue has the last word on a technique.
        current = (
            LabelInfo(scheme="attack", id=each.id, name=each.name, tactics=each.tactics)
            for each in sorted(set(self._techniques.values()), key=lambda each: each.id)
        )
        own = (*manifest.labels, *manifest.named_labels)
        every = (
            *current,
            *(i for i in own if i.scheme != "attack" or i.id not in self._techniques),
        )
        self._ranked = {(info.scheme, info.id): (rank, info) for rank, info in enumerate(every)}

    def __call__(self, docs: Sequence[Doc]) -> None:
        for doc in docs:
            labels = self.labels(doc.body, doc.title, doc.findings)
            doc.labels = labels if is_about_security(doc) else _off_subject(labels, doc.body)

    def logits(self, reading: Reading) -> Floats:
        """One sentence is enough for a technique. Other labels need much of the text."""
        every = reading.label_logits
        told = every.max(axis=0, initial=-np.inf, where=_tells(reading)[:, None])
        logits: Floats = np.where(self._is_subject, every.max(axis=0, initial=-np.inf), told)
        if (best := round(len(reading.windows) * _SUBJECT_SHARE)) > 1:
            ranked = np.sort(every[:, self._is_subject], axis=0)
            logits[self._is_subject] = ranked[-best:].mean(axis=0)
        return logits

    def _chances(self, reading: Reading) -> dict[int, float]:
        """Of each label that reaches its threshold."""
        if not reading.windows:
            return {}
        logits, length = self.logits(reading), length_of(reading)
        return {
            index: self._calibrations[length][index](float(logits[index]))
            for index in np.flatnonzero(logits >= self._floors[length]).tolist()
        }

    def labels(self, body: Reading, title: Reading, findings: Sequence[Finding]) -> list[Label]:
        """The model's labels and the technique ids in the text. A child implies its parent."""
        scores: dict[tuple[str, str], float] = {}
        evidence: dict[tuple[str, str], list[Span]] = defaultdict(list)

        def add(scheme: str, label: str, score: float, spans: list[Span]) -> None:
            if scheme == "attack" and label in self._techniques:
                label = self._techniques[label].id
            for implied in {(scheme, label), (scheme, label.partition(".")[0])}:
                scores[implied] = max(score, scores.get(implied, 0.0))
                evidence[implied] += spans

        chances, floors = self._chances(body), self._floors[length_of(body)]
        for index, chance in self._chances(title).items():
            if self._is_subject[index]:
                chances[index] = max(chance, chances.get(index, 0.0))
        # A sentence that ends in a hidden value ends where the value does.
        value_ends = {f.start + 1: f.end for f in sorted(findings, key=lambda found: found.end)}
        tells = _tells(body)
        for index, chance in sorted(chances.items()):
            info = self._learned[index]
            column = np.where(tells | self._is_subject[index], body.label_logits[:, index], -np.inf)
            best = np.argsort(-column, kind="stable")[:MAX_EVIDENCE].tolist()
            spans = [body.windows[row].span for row in best if column[row] >= floors[index]]
            whole = [Span(span.start, value_ends.get(span.end, span.end)) for span in spans]
            add(info.scheme, info.id, min(chance, _SUREST_GUESS), whole)
        for finding in findings:
            if finding.type == "attack_technique":
                add("attack", finding.value, 1.0, [Span(finding.start, finding.end)])
        found = sorted(scores.keys() & self._ranked.keys(), key=lambda key: self._ranked[key][0])
        return [_label(self._ranked[key][1], scores[key], evidence[key]) for key in found]


def _off_subject(labels: Sequence[Label], body: Reading) -> list[Label]:
    """Those that stay in a text with too few security words. A short one may simply lack them."""
    floors = _OFF_SUBJECT_FLOORS[length_of(body)]
    return [label for label in labels if label.score >= floors.get(label.scheme, 0)]


def _label(info: LabelInfo, score: float, evidence: list[Span]) -> Label:
    return Label(
        scheme=info.scheme,
        id=info.id,
        name=info.name,
        name_zh=info.name_zh,
        score=round(score, 3),
        evidence=list(dict.fromkeys(evidence))[:MAX_EVIDENCE],
        tactics=list(info.tactics),
    )
