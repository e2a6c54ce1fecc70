"""The paper's samples: every pair of identifiers on a page, with their contexts joined."""

import random
from bisect import bisect_left
from collections.abc import Sequence, Set
from itertools import combinations
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from threatweave.domain.entities import HANDLE_TYPES, WALLET_TYPES, Finding, Identifier
from threatweave.domain.readings import Ints
from threatweave.extract.rules import RuleExtractor
from threatweave.stages.owners.contexts import Context, contexts
from threatweave.text.placeholders import PLACEHOLDER_WORDS
from threatweave.text.windows import END_ID, MAX_WINDOW, enclose, tokenize
from threatweave_training.linker.encoded import prepare_page
from threatweave_training.linker.pages import WrittenPage, fill
from threatweave_training.linker.paper.recipe import TypeHint

_SENTENCE_ENDS = tuple(".,;!?。•")
_TOKENS_BEFORE, _TOKENS_AFTER = 28, 16
_DESCRIPTIONS = {
    "email": "a mailbox for electronic letters",
    "phone": "a number that reaches a telephone",
    "jabber": "an address on an open chat network",
    "tox": "a key for peer-to-peer chat",
    "session": "a key for anonymous chat",
    "qq": "a number on a Chinese chat service",
    "pgp_fingerprint": "a digest of a public key",
    **{name: f"a wallet that receives {name} payments" for name in WALLET_TYPES},
    **{name: f"a user of the social platform {name}" for name in HANDLE_TYPES},
}


class Sample(NamedTuple):
    contexts: tuple[Context, Context]
    types: tuple[str, str]
    distance: int
    """In characters, with each value hidden."""
    same_owner: bool


class PairRow(NamedTuple):
    ids: Ints
    foci: tuple[int, int]


def _three_sentences(context: Context, tokenizer: Tokenizer) -> Context:
    """The identifier's own short sentence, and one on each side; without the enclosing tokens."""
    ids, focus = context.ids[1:-1], context.focus - 1
    ends = [n for n, i in enumerate(ids) if str(tokenizer.id_to_token(i)).endswith(_SENTENCE_ENDS)]
    first = max([0, focus - _TOKENS_BEFORE, *[n + 1 for n in ends if n < focus][-2:-1]])
    last = min([focus + _TOKENS_AFTER, *[n for n in ends if n > focus][1:2]])
    return Context(ids[first : last + 1], focus - first)


def _with_partner(context: Context, steps: int, placeholders: Set[int | None]) -> Context:
    """Also marks the pair's other identifier, which is so many placeholders away, if in sight.

    In the paper its value shows that two contexts overlap, but our values are hidden.
    """
    ids, focus = context
    hidden = [place for place, token in enumerate(ids.tolist()) if token in placeholders]
    partner = bisect_left(hidden, focus) + steps
    if not (steps and 0 <= partner < len(hidden)):
        return context
    marks = ids[[focus - 1, focus + 1]]
    marked = np.insert(ids, [hidden[partner], hidden[partner] + 1], marks)
    return Context(marked, focus + 2 * (steps < 0))


def page_samples(
    written: WrittenPage, rng: random.Random, rules: RuleExtractor, tokenizer: Tokenizer
) -> list[Sample]:
    """Of each identifier's first mention. The page gets owners of its own."""
    filled = fill(written, rng)
    page, mentions = prepare_page(filled, rules)
    firsts: dict[Identifier, Finding] = {}
    for mention in mentions:
        firsts.setdefault(Identifier(mention.type, mention.value), mention)
    windows = contexts(tokenizer, page.hidden_text, list(firsts.values()))
    hiding = {tokenizer.token_to_id(mark) for mark in PLACEHOLDER_WORDS}
    cut = {key: _three_sentences(c, tokenizer) for key, c in zip(firsts, windows, strict=True)}
    samples = []
    for one, other in combinations(firsts, 2):
        passage = page.hidden_text[firsts[one].end : firsts[other].start + 1]
        steps = sum(map(passage.count, PLACEHOLDER_WORDS))
        both = _with_partner(cut[one], steps, hiding), _with_partner(cut[other], -steps, hiding)
        distance, same = len(" ".join(passage.split())), filled.owners[one] == filled.owners[other]
        samples.append(Sample(both, (one.type, other.type), distance, same))
    return samples


def rows(samples: Sequence[Sample], hint: TypeHint, tokenizer: Tokenizer) -> list[PairRow]:
    texts = [text if hint == "description" else name for name, text in _DESCRIPTIONS.items()]
    hints = {
        name: np.insert(ids, 0, END_ID)
        for name, (ids, _) in zip(_DESCRIPTIONS, tokenize(tokenizer, texts), strict=True)
    }
    joined = []
    for (one, other), types, _, _ in samples:
        tail = [hints[name] for name in types if hint != "none"]
        ids = enclose(one.ids, other.ids, *tail)[:MAX_WINDOW]
        joined.append(PairRow(ids, (1 + one.focus, 1 + len(one.ids) + other.focus)))
    return joined
