"""One encoder pass over each sentence, for names and for labels."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from threatweave.domain.doc import Doc
from threatweave.domain.entities import Finding
from threatweave.domain.readings import Floats, Ints, Marks, Reading, Window
from threatweave.serving.bundle import Bundle
from threatweave.serving.models import Models
from threatweave.serving.protocol import (
    MAX_BATCH_ROWS,
    READ_SENSITIVE,
    READ_SENTENCES,
    SENSITIVE,
    Runtime,
    Tensors,
)
from threatweave.stages.conduct import COLUMNS, CONDUCT, OUTPUT
from threatweave.text.code import long_code
from threatweave.text.marks import joined, window_marks
from threatweave.text.placeholders import hide_values, without, without_markup
from threatweave.text.sentences import SentenceRules
from threatweave.text.tags import decode_spans
from threatweave.text.windows import batches, windows_of_texts
from threatweave.text.words import whole_words

# Decoding pays for each step, however few the rows. Beyond these rows, BLAS would start threads.
_DECODED_ROWS = 192
_DECODED_TOKENS = 4096

_Tag = tuple[int, int, str, float]
"""Start, end, type and confidence."""
_Answered = tuple[list[int], Tensors]
"""A request's rows, and its answer."""


class ReadingStage:
    """Runs the encoder and its heads. The later stages decide what their answers mean."""

    def __init__(self, models: Models, *, sensitive: bool) -> None:
        self._models = models
        layers = (layer.name for layer in models.bundle.manifest.tag_layers)
        self._layers = [name for name in layers if sensitive or name != SENSITIVE]

    def __call__(self, docs: Sequence[Doc]) -> None:
        for doc in docs:
            doc.hidden_text = hide_values(doc.text, doc.findings)
        texts = [readable_text(doc, self._models.bundle.sentences) for doc in docs]
        texts += [doc.reference.title or "" for doc in docs]
        readings = read(self._models.runtime, self._models.bundle, texts, self._layers)
        for index, doc in enumerate(docs):
            doc.body, doc.title = readings[index], readings[len(docs) + index]


def readable_text(doc: Doc, sentences: SentenceRules) -> str:
    """As long as the text, with all blanked that the models need not read."""
    text = without(without_markup(doc.hidden_text), doc.asides)
    return without(text, long_code(text, sentences))


def read(
    runtime: Runtime, bundle: Bundle, texts: Sequence[str], layers: Collection[str]
) -> list[Reading]:
    """`texts` have their values hidden. `layers` names the tag layers to decode."""
    manifest = bundle.manifest
    sentences = [(text, bundle.sentences.split(text)) for text in texts]
    windows = windows_of_texts(bundle.tokenizer, sentences, manifest.window)
    # A sentence that stands twice, in one text or in several, is encoded once.
    numbers: dict[bytes, int] = {}
    rows_of_texts = [
        [numbers.setdefault(window.ids.tobytes(), len(numbers)) for window in each]
        for each in windows
    ]
    places: list[list[tuple[int, Window]]] = [[] for _ in numbers]
    for text_index, text_rows in enumerate(rows_of_texts):
        for row, window in zip(text_rows, windows[text_index], strict=True):
            places[row].append((text_index, window))
    rows = [place[0][1].ids for place in places]

    label_logits = np.empty((len(rows), len(manifest.labels)), np.float32)
    conduct = np.empty((len(rows), len(COLUMNS)), np.float32) if CONDUCT in bundle.models else None
    tags: list[dict[str, list[_Tag]]] = [{name: [] for name in layers} for _ in texts]
    scouted: dict[int, Marks] = {}
    decoded = [
        (layer, np.array(layer.transitions, dtype=np.float32), manifest.calibrations[layer.name])
        for layer in manifest.tag_layers
        if layer.name in layers
    ]
    in_full = SENSITIVE in layers and READ_SENSITIVE in manifest.ensembles
    ensemble = READ_SENSITIVE if in_full else READ_SENTENCES
    for answers in _gathered(answers_to(runtime, bundle, ensemble, rows)):
        for indices, answer in answers if manifest.labels else ():
            label_logits[indices] = answer["label_logits"]
            if conduct is not None:
                conduct[indices] = answer[OUTPUT]
        for indices, answer in answers if "marks" in answers[0][1] else ():
            marks = window_marks(bundle.tokenizer, [rows[index] for index in indices], answer)
            scouted.update(zip(indices, marks, strict=True))
        indices = [index for some, _ in answers for index in some]
        lengths = np.array([len(rows[index]) - 2 for index in indices], dtype=np.int32)
        for layer, transitions, calibration in decoded:
            emissions = _stacked([answer[f"{layer.name}_emissions"] for _, answer in answers])
            for span in decode_spans(emissions, lengths, transitions):
                entity_type, confidence = layer.types[span.type_index], calibration(span.log_odds)
                for text_index, window in places[indices[span.row]]:
                    if confidence >= calibration.threshold and span.first in window.own:
                        start, end = window.offsets[span.first, 0], window.offsets[span.last, 1]
                        tag = (int(start), int(end), entity_type, confidence)
                        tags[text_index][layer.name].append(tag)
    return [
        Reading(
            text,
            each,
            label_logits[text_rows],
            {layer: _names(text, found) for layer, found in tagged.items()},
            joined(each, [scouted[row] for row in text_rows]) if scouted and each else None,
            conduct_logits=None if conduct is None else conduct[text_rows],
        )
        for each, text_rows, text, tagged in zip(windows, rows_of_texts, texts, tags, strict=True)
    ]


def answers_to(
    runtime: Runtime, bundle: Bundle, model: str, rows: Sequence[Ints]
) -> Iterable[_Answered]:
    """The longest rows come first."""
    if not rows:
        return ()
    groups = list(batches(rows, bundle.manifest.batch_tokens, MAX_BATCH_ROWS))
    answers = runtime.run(model, ({"input_ids": ids} for _, ids in groups))
    return zip((indices for indices, _ in groups), answers, strict=True)


def _gathered(answers: Iterable[_Answered]) -> Iterator[list[_Answered]]:
    """Runs of answers that are worth decoding at once."""
    run: list[_Answered] = []
    rows = 0
    for indices, answer in answers:
        rows += len(indices)
        if run and (rows > _DECODED_ROWS or rows * _width(run[0][1]) > _DECODED_TOKENS):
            yield run
            run, rows = [], len(indices)
        run.append((indices, answer))
    if run:
        yield run


def _width(answer: Tensors) -> int:
    return max((tensor.shape[1] for tensor in answer.values() if tensor.ndim == 3), default=0)


def _stacked(emissions: Sequence[Floats]) -> Floats:
    """One below the other, padded to the first."""
    stacked = np.zeros((sum(map(len, emissions)), *emissions[0].shape[1:]), np.float32)
    row = 0
    for part in emissions:
        stacked[row : row + len(part), : part.shape[1]] = part
        row += len(part)
    return stacked


def _surest_first(name: Finding) -> tuple[float, int]:
    return -name.confidence, name.start


def _names(text: str, tags: Sequence[_Tag]) -> list[Finding]:
    """Each takes whole words, except that a product and its version may share one: "Struts2.3"."""
    joints = {start for start, _, kind, _ in tags if kind == "version" and text[start].isdigit()}
    joints &= {end for _, end, kind, _ in tags if kind != "version"}
    names = []
    for first, last, kind, confidence in tags:
        start, end = whole_words(text, first, last)
        start, end = first if first in joints else start, last if last in joints else end
        value = " ".join(text[start:end].split())
        names.append(Finding(kind, value, start, end, "model", confidence))
    # Which spans are decoded together must not show in their order.
    return sorted(names, key=_surest_first)
