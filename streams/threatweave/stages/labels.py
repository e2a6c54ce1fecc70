"""A document's labels, from the scores of its sentences."""

import math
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
from threatweave.stages.conduct import SUBJECT, best_share, doubts, subject_logit
from threatweave.text.placeholders import span_finisher

MAX_EVIDENCE = 5
# A user's own labels may be about anything.
_SECURITY_SCHEMES = ("attack", "topic")
_SUREST_GUESS = 0.999
# A menu item, such as "Video" or "Search", tells of no technique. "• Screen capture" does.
_TOKENS_TO_TELL = 3
_SENTENCES_OF_A_LONG_TEXT = 8
# Below this, a second sentence says nothing either way.
_SILENT_LOGIT = -7.0
LENGTHS = ("short", "long")


def length_of(reading: Reading) -> str:
    """A long text has many chances to score by luck, so it has a calibration of its own."""
    return LENGTHS[len(reading.windows) >= _SENTENCES_OF_A_LONG_TEXT]


def _tells(reading: Reading) -> NDArray[np.bool_]:
    return np.array([len(each.offsets) >= _TOKENS_TO_TELL for each in reading.windows], bool)


def lead(logits: Floats) -> Floats:
    """For each column, how far its next best row lies below its best."""
    places = logits.argmax(axis=0), np.arange(logits.shape[1])
    others = logits.copy()
    others[places] = _SILENT_LOGIT
    gaps: Floats = np.maximum(0, logits[places] - others.max(axis=0))
    return gaps


def log_length(reading: Reading) -> float:
    """Zero for a short text."""
    return math.log(max(1, len(reading.windows) / _SENTENCES_OF_A_LONG_TEXT))


class LabelStage:
    def __init__(self, manifest: Manifest) -> None:
        self._learned, self._corroboration = manifest.labels, manifest.corroboration
        self._calibrations = {
            length: [manifest.calibration(label.scheme, length) for label in manifest.labels]
            for length in LENGTHS
        }
        self._floors = {
            length: np.array([each.lowest_score for each in calibrations])
            for length, calibrations in self._calibrations.items()
        }
        self._subjects = {length: manifest.calibration(SUBJECT, length) for length in LENGTHS}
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
            doc.labels = self.labels(doc.body, doc.title, doc.findings)

    def sentence_logits(self, reading: Reading) -> Floats:
        luck = self._corroboration.length * log_length(reading)
        lost = np.where(_tells(reading), doubts(reading) + luck, np.inf)
        logits: Floats = reading.label_logits - np.where(self._is_subject, 0, lost[:, None])
        return logits

    def logits(self, reading: Reading) -> Floats:
        """One sure sentence gives a technique, and so do two doubtful ones. Others need more."""
        if not reading.windows:
            return np.full(len(self._learned), -np.inf, np.float32)
        every = self.sentence_logits(reading)
        logits: Floats = every.max(axis=0)
        if length_of(reading) == "long":
            logits -= self._corroboration.lead * lead(every)
        logits[self._is_subject] = best_share(every[:, self._is_subject])
        return logits

    def _chances(self, reading: Reading, of_security: float) -> dict[int, float]:
        """Of each label that reaches its threshold."""
        logits, length = self.logits(reading), length_of(reading)
        chances = {}
        for index in np.flatnonzero(logits >= self._floors[length]).tolist():
            calibration = self._calibrations[length][index]
            chance = calibration(float(logits[index]))
            if self._learned[index].scheme in _SECURITY_SCHEMES:
                chance *= of_security
            if chance >= calibration.threshold:
                chances[index] = chance
        return chances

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

        subject, length = subject_logit(body, title), length_of(body)
        of_security = 1.0 if subject is None else self._subjects[length](subject)
        chances, floors = self._chances(body, of_security), self._floors[length]
        for index, chance in self._chances(title, of_security).items():
            if self._is_subject[index]:
                chances[index] = max(chance, chances.get(index, 0.0))
        finish = span_finisher(findings)
        every = self.sentence_logits(body)
        for index, chance in sorted(chances.items()):
            info, column = self._learned[index], every[:, index]
            best = np.argsort(-column, kind="stable")[:MAX_EVIDENCE].tolist()
            spans = [body.windows[row].span for row in best if column[row] >= floors[index]]
            whole = list(map(finish, spans))
            add(info.scheme, info.id, min(chance, _SUREST_GUESS), whole)
        for finding in findings:
            if finding.type == "attack_technique":
                add("attack", finding.value, 1.0, [Span(finding.start, finding.end)])
        found = sorted(scores.keys() & self._ranked.keys(), key=lambda key: self._ranked[key][0])
        return [_label(self._ranked[key][1], scores[key], evidence[key]) for key in found]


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
