"""Filled pages as the linker's inputs: hidden states, pairs and their answers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor

from threatweave.domain.doc import Doc
from threatweave.domain.entities import IDENTIFIER_TYPES, Finding, Identifier
from threatweave.domain.readings import Ints
from threatweave.extract.rules import RuleExtractor
from threatweave.serving.sessions import Session
from threatweave.stages.owners.contexts import (
    LONGEST_CONTEXT,
    contexts,
    focus_column,
    linkable_mentions,
)
from threatweave.stages.owners.pairs import PagePairs
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.text.placeholders import hide_values
from threatweave.text.windows import BATCH_TOKENS, batches, padded_length
from threatweave_training.linker.pages import FilledPage, open_page


class EncodedPage(NamedTuple):
    owners: dict[Identifier, str]
    mentions: list[Finding]
    hidden: Tensor
    focus: Tensor
    pairs: Ints
    structure: Tensor
    identifier_pair: Tensor
    """For each pair of mentions, the number of its pair of identifiers."""
    same_owner: Tensor
    """For each pair of identifiers."""


def _with_slots(page: FilledPage, text: str, found: Sequence[Finding]) -> list[Finding]:
    """The slots' values, over the spans that the rules give them, and the rules' other finds."""
    spans = {f.end: f.start for f in found if f.type in IDENTIFIER_TYPES}
    filled = [
        Finding(slot.type, slot.value, spans.get(match.end(), match.start()), match.end())
        for slot in page.owners
        for match in re.finditer(rf"{re.escape(slot.value)}(?![\d@])", text)
    ]
    others = [finding for finding in found if finding.type not in IDENTIFIER_TYPES]
    return sorted(filled + others, key=lambda finding: finding.start)


def prepare_page(page: FilledPage, rules: RuleExtractor) -> tuple[Doc, list[Finding]]:
    """The page and its mentions. Only identifiers with a known owner count."""
    doc = open_page(page)
    findings = rules.find(doc.text)
    if not page.is_real:
        findings = _with_slots(page, doc.text, findings)
    mentions = linkable_mentions(f for f in findings if Identifier(f.type, f.value) in page.owners)
    doc.hidden_text = hide_values(doc.text, findings)
    return doc, mentions


def _answers(page: FilledPage, mentions: Sequence[Finding], pairs: Ints) -> tuple[Tensor, Tensor]:
    named = [Identifier(mention.type, mention.value) for mention in mentions]
    numbers: dict[frozenset[Identifier], int] = {}
    numbered = [
        numbers.setdefault(frozenset((named[first], named[second])), len(numbers))
        for first, second in pairs.tolist()
    ]
    same_owner = [page.owners[one] == page.owners[other] for one, other in numbers]
    return torch.tensor(numbered), torch.tensor(same_owner)


def encode_page(
    page: FilledPage,
    rules: RuleExtractor,
    tokenizer: Tokenizer,
    encoder: Session,
    patterns: OwnerPatterns,
) -> EncodedPage | None:
    """None for a page that has no pair."""
    doc, mentions = prepare_page(page, rules)
    if not mentions:
        return None
    structure = PagePairs(doc.parsed, doc.hidden_text, mentions, patterns)
    if not len(pairs := structure.candidates()):
        return None
    windows = contexts(tokenizer, doc.hidden_text, mentions)
    rows: dict[int, Tensor] = {}
    for indices, ids in batches([window.ids for window in windows], BATCH_TOKENS):
        states = torch.from_numpy(encoder({"input_ids": ids})["hidden"]).bfloat16()
        missing = padded_length(LONGEST_CONTEXT) - states.shape[1]
        rows.update(zip(indices, torch.nn.functional.pad(states, (0, 0, 0, missing)), strict=True))
    return EncodedPage(
        # A later stage groups onions, so they must not count as this model's misses.
        {key: owner for key, owner in page.owners.items() if key.type in IDENTIFIER_TYPES},
        mentions,
        torch.stack([rows[index] for index in range(len(windows))]),
        torch.from_numpy(focus_column(windows)),
        pairs,
        torch.from_numpy(structure.features(pairs)),
        *_answers(page, mentions, pairs),
    )
