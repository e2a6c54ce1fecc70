"""Groups a document's identifiers by owner.

Each mention's context is encoded once; pairs are scored on those vectors and the page's structure.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from threatweave.domain.doc import Doc
from threatweave.domain.entities import Finding, Identifier
from threatweave.domain.events import Identity
from threatweave.domain.readings import Floats, Ints
from threatweave.serving.bundle import Calibration
from threatweave.serving.models import Models
from threatweave.serving.protocol import MAX_BATCH_ROWS, Tensors
from threatweave.stages.owners.contexts import contexts, focus_column, linkable_mentions
from threatweave.stages.owners.grouping import group_by_owner
from threatweave.stages.owners.pairs import PagePairs, between
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.stages.owners.sides import sides_of
from threatweave.text.windows import BATCH_TOKENS, batches


class OwnerStage:
    def __init__(self, models: Models) -> None:
        self._bundle, self._runtime = models
        self._patterns = OwnerPatterns(self._bundle.manifest.word_lists)

    def __call__(self, docs: Sequence[Doc]) -> None:
        linkable = [(doc, found) for doc in docs if (found := linkable_mentions(doc.findings))]
        structures = [
            PagePairs(doc.parsed, doc.hidden_text, found, self._patterns) for doc, found in linkable
        ]
        candidates = [
            _allowed_pairs(*each, structure)
            for each, structure in zip(linkable, structures, strict=True)
        ]
        if not any(map(len, candidates)):
            return
        manifest = self._bundle.manifest
        requests = (
            request
            for each in zip(structures, candidates, self._context_vectors(linkable), strict=True)
            for request in _pair_requests(*each, manifest.pair_columns)
        )
        logits = np.concatenate(
            [answer["same_owner"][:, 0] for answer in self._runtime.run("conre", requests)]
        )
        by_page = np.split(logits, np.cumsum([len(pairs) for pairs in candidates]))
        for (doc, mentions), pairs, scores in zip(linkable, candidates, by_page, strict=False):
            doc.identities = identities(mentions, pairs, scores, manifest.calibrations["identity"])

    def _context_vectors(self, linkable: Sequence[tuple[Doc, list[Finding]]]) -> list[Floats]:
        every = [
            context
            for doc, mentions in linkable
            for context in contexts(self._bundle.tokenizer, doc.hidden_text, mentions)
        ]
        # With their values hidden, the rows of a long list read alike.
        keys = [(context.ids.tobytes(), context.focus) for context in every]
        distinct = dict(zip(keys, every, strict=True))
        names, chosen = list(distinct), list(distinct.values())
        groups = list(batches([context.ids for context in chosen], BATCH_TOKENS))
        requests: Iterator[Tensors] = (
            {"input_ids": ids, "focus": focus_column(chosen[index] for index in indices)}
            for indices, ids in groups
        )
        vectors = np.concatenate(
            [answer["vector"] for answer in self._runtime.run("read_contexts", requests)]
        )
        read = (names[index] for indices, _ in groups for index in indices)
        rows = {key: row for row, key in enumerate(read)}
        in_order = vectors[[rows[key] for key in keys]]
        return np.split(in_order, np.cumsum([len(mentions) for _, mentions in linkable])[:-1])


def _allowed_pairs(doc: Doc, mentions: list[Finding], structure: PagePairs) -> Ints:
    """Never pairs a publisher's identifier with anyone else's, so no group can hold both."""
    sides = np.array(sides_of(doc, mentions, structure.claims, structure.places))
    pairs = structure.candidates()
    return pairs.compress(sides[pairs[:, 0]] == sides[pairs[:, 1]], axis=0)


def _pair_requests(
    structure: PagePairs, candidates: Ints, vectors: Floats, columns: int
) -> Iterator[Tensors]:
    for start in range(0, len(candidates), MAX_BATCH_ROWS):
        pairs = candidates[start : start + MAX_BATCH_ROWS]
        yield {
            "first": vectors[pairs[:, 0]],
            "second": vectors[pairs[:, 1]],
            "between": vectors[between(pairs)].max(axis=1),
            "structure": np.ascontiguousarray(structure.features(pairs)[:, :columns]),
        }


def identities(
    mentions: Sequence[Finding], pairs: Ints, logits: Floats, calibration: Calibration
) -> list[Identity]:
    """The same-owner groups. Two identifiers get the score of their best pair of mentions."""
    numbers: dict[Identifier, int] = {}
    numbered = [numbers.setdefault(Identifier(m.type, m.value), len(numbers)) for m in mentions]
    scores: dict[tuple[int, int], float] = {}
    for (first, second), logit in zip(pairs.tolist(), logits.tolist(), strict=True):
        low, high = sorted((numbered[first], numbered[second]))
        scores[low, high] = max(scores.get((low, high), 0.0), calibration(logit))
    identifiers = list(numbers)
    return [
        Identity([identifiers[number] for number in group.members], round(group.score, 3))
        for group in group_by_owner(scores, calibration.threshold)
    ]
