"""Sets confidences and thresholds on dev splits, with the exported int8 models."""

import math
from collections.abc import Sequence
from pathlib import Path

from threatweave.domain.readings import Reading
from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import Bundle, Calibration, Manifest
from threatweave.serving.in_process import InProcessRuntime
from threatweave.stages.labels import LENGTHS, LabelStage, length_of
from threatweave.stages.reading import read
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import Example
from threatweave_training.labels import LabelSpace, Mask
from threatweave_training.run import Run
from threatweave_training.sampling import as_read
from threatweave_training.scores import fit_calibration

Labelled = Sequence[tuple[Example, Reading]]

# Gentle enough that the raw score can be read back from a confidence.
_OPEN = Calibration(slope=0.1, threshold=0.0)
# Labels far below zero are nearly all of the cases and would decide the fit alone.
LOWEST_LOGIT = -7.0
_TEXTS_FOR_A_CASE = 10


class Calibrator:
    def __init__(self, run: Run, folder: Path) -> None:
        self._run, self._bundle = run, Bundle(folder)
        self._bundle.manifest.calibrations = {tagger.name: _OPEN for tagger in run.recipe.taggers}
        self._runtime = InProcessRuntime(self._bundle, usable_cores())

    def calibrations(self) -> dict[str, Calibration]:
        recipe = self._run.recipe
        found = {tagger.name: self._tags(tagger.name, tagger.dev) for tagger in recipe.taggers}
        labelled = self._read(recipe.classifier.dev if recipe.classifier else (), layer="")
        for scheme in dict.fromkeys(label.scheme for label in self._run.labels.learned):
            found |= label_calibrations(
                self._bundle.manifest, self._run.label_space, labelled, scheme
            )
        return found

    def _read(self, corpora: Sequence[str], layer: str) -> Labelled:
        examples = [row for name in corpora for row in load_corpus(name, "dev", self._run.data_dir)]
        texts = [as_read(row.text) for row in examples]
        return list(zip(examples, read(self._runtime, self._bundle, texts, [layer]), strict=True))

    def _tags(self, layer: str, corpora: Sequence[str]) -> Calibration:
        types = next(
            set(tagger.types) for tagger in self._run.recipe.taggers if tagger.name == layer
        )
        scores, right, wanted = [], [], 0
        for example, reading in self._read(corpora, layer):
            marked = {(start, end, name) for start, end, names in example.spans for name in names}
            wanted += sum(not types.isdisjoint(span.types) for span in example.spans)
            for name in reading.tagged[layer]:
                if name.type in example.complete_types:
                    scores.append(2 * math.atanh(2 * name.confidence - 1) / _OPEN.slope)
                    right.append((name.start, name.end, name.type) in marked)
        return fit_calibration(scores, right, wanted)


def label_calibrations(
    manifest: Manifest, space: LabelSpace, labelled: Labelled, scheme: str
) -> dict[str, Calibration]:
    """The scheme's own, and one for each length of text if there are enough of both."""
    own = [row for row in labelled if row[0].scheme == scheme]
    cases = {f"{scheme}/{n}": [row for row in own if length_of(row[1]) == n] for n in LENGTHS}
    if min(map(len, cases.values())) < _TEXTS_FOR_A_CASE:
        cases = {}
    return {
        name: _labels(manifest, space, rows, scheme)
        for name, rows in {scheme: own, **cases}.items()
    }


def judged_roots(space: LabelSpace, example: Example, scheme: str) -> Mask:
    """The top of the tree: corpora often mark a parent and leave its child open."""
    positive, negative = space.targets(example)
    # A technique whose id stands in the text is found without the model.
    judged: Mask = (positive | negative) & [
        each.scheme == scheme
        and each.id == each.root
        and (scheme != "attack" or each.id not in example.text)
        for each in space.labels
    ]
    return judged


def _labels(manifest: Manifest, space: LabelSpace, labelled: Labelled, scheme: str) -> Calibration:
    labeller = LabelStage(manifest)
    scores, right, wanted = [], [], 0
    for example, reading in labelled:
        judged, logits = judged_roots(space, example, scheme), labeller.logits(reading)
        positive, _ = space.targets(example)
        wanted += int((positive & judged).sum())
        scores += logits[judged & (logits > LOWEST_LOGIT)].tolist()
        right += positive[judged & (logits > LOWEST_LOGIT)].tolist()
    return fit_calibration(scores, right, wanted)
