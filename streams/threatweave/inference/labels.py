"""A document's labels, from the scores of its sentences."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from threatweave.domain.documents import Span
from threatweave.domain.entities import Finding
from threatweave.domain.events import Label
from threatweave.features.windows import Floats
from threatweave.inference.bundle import Calibration, LabelInfo, Manifest
from threatweave.inference.reading import Reading

MAX_EVIDENCE = 5
_SUBJECT_SHARE = 0.2


class Labeller:
    def __init__(self, manifest: Manifest) -> None:
        self._learned = manifest.labels
        self._calibrations = [
            manifest.calibrations.get(label.scheme, Calibration()) for label in manifest.labels
        ]
        self._floors = np.array([each.lowest_score for each in self._calibrations])
        self._subjects = np.flatnonzero([label.scheme != "attack" for label in manifest.labels])
        every = (*manifest.labels, *manifest.named_labels)
        self._ranked = {(info.scheme, info.id): (rank, info) for rank, info in enumerate(every)}

    def logits(self, body: Reading, title: Reading | None = None) -> Floats:
        """One sentence is enough for a technique. Others need the title, or much of the text."""
        logits: Floats = body.label_logits.max(axis=0, initial=-np.inf)
        if (best := round(len(body.windows) * _SUBJECT_SHARE)) > 1:
            ranked = np.sort(body.label_logits[:, self._subjects], axis=0)
            logits[self._subjects] = ranked[-best:].mean(axis=0)
        if title and title.windows:
            headline = title.label_logits.max(axis=0)
            logits[self._subjects] = np.maximum(logits, headline)[self._subjects]
        return logits

    def labels(self, body: Reading, title: Reading, findings: Sequence[Finding]) -> list[Label]:
        """The model's labels and the technique ids in the text. A child implies its parent."""
        scores: dict[tuple[str, str], float] = {}
        evidence: dict[tuple[str, str], list[Span]] = defaultdict(list)

        def add(scheme: str, label: str, score: float, spans: list[Span]) -> None:
            for implied in {(scheme, label), (scheme, label.partition(".")[0])}:
                scores[implied] = max(score, scores.get(implied, 0.0))
                evidence[implied] += spans

        # A sentence that ends in a hidden value ends where the value does.
        value_ends = {f.start + 1: f.end for f in sorted(findings, key=lambda found: found.end)}
        logits = self.logits(body, title)
        for index in np.flatnonzero(logits >= self._floors).tolist():
            info, column = self._learned[index], body.label_logits[:, index]
            best = np.argsort(-column, kind="stable")[:MAX_EVIDENCE].tolist()
            spans = [body.windows[row].span for row in best if column[row] >= self._floors[index]]
            whole = [Span(span.start, value_ends.get(span.end, span.end)) for span in spans]
            add(info.scheme, info.id, self._calibrations[index](float(logits[index])), whole)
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
