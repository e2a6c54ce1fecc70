"""ConRE's view of an identifier: the words around it, with the identifier between $ and #."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from threatweave.domain.entities import IDENTIFIER_TYPES, Finding
from threatweave.domain.readings import Ints
from threatweave.text.windows import enclose, tokenize

TOKENS_BEFORE, TOKENS_AFTER = 36, 18
# The identifier, its # and the two enclosing tokens.
LONGEST_CONTEXT = TOKENS_BEFORE + TOKENS_AFTER + 4
_CHARACTERS_PER_TOKEN = 8
_MENTIONS_PER_IDENTIFIER = 3
_LONGEST_URL = 512
_LINE_BREAKS = re.compile(r"\s*\n\s*")


class Context(NamedTuple):
    ids: Ints
    focus: int
    """The position of the identifier's token."""


def linkable_mentions(findings: Iterable[Finding]) -> list[Finding]:
    """The first few mentions of each identifier, in order; none where there is no pair."""
    seen: Counter[tuple[str, str]] = Counter()
    mentions = []
    for finding in findings:
        if finding.type in IDENTIFIER_TYPES:
            seen[finding.type, finding.value] += 1
            if seen[finding.type, finding.value] <= _MENTIONS_PER_IDENTIFIER:
                mentions.append(finding)
    return mentions if len(seen) > 1 else []


def contexts(tokenizer: Tokenizer, hidden_text: str, mentions: Sequence[Finding]) -> list[Context]:
    """`hidden_text` has its values hidden, so the model cannot learn them."""
    parts = []
    for mention in mentions:
        # In a profile's URL, the placeholder stands where the URL starts.
        lead = hidden_text[max(0, mention.start - _LONGEST_URL) : mention.start + 1]
        start = max(0, mention.start - len(lead) + len(lead.rstrip(" ")))
        first = max(0, start - TOKENS_BEFORE * _CHARACTERS_PER_TOKEN)
        last = mention.end + TOKENS_AFTER * _CHARACTERS_PER_TOKEN
        parts += [
            hidden_text[first:start] + " $",
            hidden_text[start : mention.end] + " #",
            hidden_text[mention.end : last],
        ]
    # The tokenizer drops white space, but where a line ends says much about owners.
    visible = [_LINE_BREAKS.sub(" • ", " ".join(filter(None, p.split(" ")))) for p in parts]
    ids = [row for row, _ in tokenize(tokenizer, [part.replace("\t", " | ") for part in visible])]
    return [
        Context(
            enclose(before[-TOKENS_BEFORE:], own[-2:], after[:TOKENS_AFTER]),
            min(len(before), TOKENS_BEFORE) + 1,
        )
        for before, own, after in zip(ids[::3], ids[1::3], ids[2::3], strict=True)
    ]


def focus_column(chosen: Iterable[Context]) -> Ints:
    return np.array([[context.focus] for context in chosen], dtype=np.int32)
