"""Filled pages as the linker's inputs: hidden states, pairs and their answers."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from threatweave.domain.documents import ContentType, Document
from threatweave.domain.entities import IDENTIFIER_TYPES, Finding, Identifier
from threatweave.extract.rules import RuleExtractor
from threatweave.features.contexts import Context, contexts, linkable_mentions
from threatweave.features.pairs import PagePairs
from threatweave.features.placeholders import hide_values
from threatweave.features.windows import BATCH_TOKENS, Floats, Ints, batches
from threatweave.inference.linking import Page
from threatweave.inference.sessions import Session
from threatweave.ingest.text import parse
from threatweave_training.linker.pages import FilledPage


class EncodedPage(NamedTuple):
    owners: dict[Identifier, str]
    mentions: list[Finding]
    contexts: list[Context]
    hidden: list[NDArray[np.float16]]
    pairs: Ints
    structure: Floats


def _findings(page: FilledPage, text: str, rules: RuleExtractor) -> list[Finding]:
    """The slots' values, over the spans that the rules give them, and the rules' other finds."""
    found = rules.find(text)
    spans = {f.end: f.start for f in found if f.type in IDENTIFIER_TYPES}
    filled = [
        Finding(slot.type, slot.value, spans.get(match.end(), match.start()), match.end())
        for slot in page.owners
        for match in re.finditer(rf"{re.escape(slot.value)}(?![\d@])", text)
    ]
    others = [finding for finding in found if finding.type not in IDENTIFIER_TYPES]
    return sorted(filled + others, key=lambda finding: finding.start)


def prepare_page(page: FilledPage, rules: RuleExtractor) -> Page:
    content_type: ContentType = "text/html" if page.is_html else "text/plain"
    parsed = parse(Document(id="", kind="page", content=page.content, content_type=content_type))
    findings = _findings(page, parsed.text, rules)
    return Page(parsed, hide_values(parsed.text, findings), linkable_mentions(findings))


def encode_page(
    page: FilledPage, rules: RuleExtractor, tokenizer: Tokenizer, encoder: Session
) -> EncodedPage | None:
    """None for a page that has no pair."""
    parsed, hidden_text, mentions = prepare_page(page, rules)
    if not mentions:
        return None
    windows = contexts(tokenizer, hidden_text, mentions)
    hidden: dict[int, NDArray[np.float16]] = {}
    for indices, ids in batches([window.ids for window in windows], BATCH_TOKENS):
        states = encoder({"input_ids": ids})["hidden"].astype(np.float16)
        hidden.update(zip(indices, states, strict=True))
    structure = PagePairs(parsed, hidden_text, mentions)
    pairs = structure.candidates()
    in_order = [hidden[index] for index in range(len(windows))]
    return EncodedPage(page.owners, mentions, windows, in_order, pairs, structure.features(pairs))
