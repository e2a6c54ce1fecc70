"""ConRE: which identifiers of a document share an owner.

Each mention's context is encoded once; pairs are scored on those vectors and the page's structure.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from threatweave.domain.documents import ParsedText
from threatweave.domain.entities import Finding, Identifier
from threatweave.domain.events import Identity
from threatweave.features.contexts import contexts, focus_column
from threatweave.features.pairs import PagePairs, between
from threatweave.features.sides import Verdicts, publishers_side
from threatweave.features.windows import BATCH_TOKENS, Floats, Ints, batches
from threatweave.identity.grouping import group_by_owner
from threatweave.inference.bundle import Bundle, Calibration
from threatweave.inference.protocol import MAX_BATCH_ROWS, Runtime, Tensors

# An older bundle knows only the first columns of a pair.
_COLUMNS_BY_FORMAT = {1: 136}


class Page(NamedTuple):
    parsed: ParsedText
    hidden_text: str
    mentions: list[Finding]
    verdicts: Verdicts
    is_report: bool


def link(runtime: Runtime, bundle: Bundle, pages: Sequence[Page]) -> list[list[Identity]]:
    linkable = [page for page in pages if page.mentions]
    structures = [PagePairs(page.parsed, page.hidden_text, page.mentions) for page in linkable]
    candidates = list(map(_allowed_pairs, linkable, structures))
    if not any(map(len, candidates)):
        return [[] for _ in pages]
    columns = _COLUMNS_BY_FORMAT.get(bundle.manifest.format)
    requests = (
        request
        for each in zip(
            structures, candidates, _context_vectors(runtime, bundle, linkable), strict=True
        )
        for request in _pair_requests(*each, columns)
    )
    logits = np.concatenate(
        [answer["same_owner"][:, 0] for answer in runtime.run("conre", requests)]
    )
    by_page = np.split(logits, np.cumsum([len(pairs) for pairs in candidates]))
    calibration = bundle.manifest.calibrations["identity"]
    found = (
        identities(page.mentions, pairs, scores, calibration)
        for page, pairs, scores in zip(linkable, candidates, by_page, strict=False)
    )
    return [next(found) if page.mentions else [] for page in pages]


def _allowed_pairs(page: Page, structure: PagePairs) -> Ints:
    """No pair leads from the publisher's side to the other, so no group can hold both."""
    facts = (page.mentions, structure.claims, structure.places, page.verdicts, page.is_report)
    sides, pairs = np.array(publishers_side(*facts)), structure.candidates()
    return pairs.compress(sides[pairs[:, 0]] == sides[pairs[:, 1]], axis=0)


def _context_vectors(runtime: Runtime, bundle: Bundle, pages: Sequence[Page]) -> list[Floats]:
    every = [
        context
        for page in pages
        for context in contexts(bundle.tokenizer, page.hidden_text, page.mentions)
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
        [answer["vector"] for answer in runtime.run("read_contexts", requests)]
    )
    read = (names[index] for indices, _ in groups for index in indices)
    rows = {key: row for row, key in enumerate(read)}
    in_order = vectors[[rows[key] for key in keys]]
    return np.split(in_order, np.cumsum([len(page.mentions) for page in pages])[:-1])


def _pair_requests(
    structure: PagePairs, candidates: Ints, vectors: Floats, columns: int | None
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
    """Two identifiers score as their best pair of mentions."""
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
