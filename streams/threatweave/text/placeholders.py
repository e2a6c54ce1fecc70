"""Hides hashes, addresses and the like behind one token each, without moving any offset.

That saves dozens of tokens a value, and keeps the models from learning values.
"""

import re
from collections.abc import Callable, Iterable
from typing import get_args

from threatweave.domain.documents import Span
from threatweave.domain.entities import IDENTIFIER_TYPES, Finding
from threatweave.domain.rule_types import RULE_TYPES, Placeholder

PLACEHOLDER_WORDS = {chr(0xE000 + index): word for index, word in enumerate(get_args(Placeholder))}
_CHARACTERS = {word: character for character, word in PLACEHOLDER_WORDS.items()}
_PLACEHOLDERS = {
    name: _CHARACTERS[entry.placeholder] for name, entry in RULE_TYPES.items() if entry.placeholder
}
FLAW_PLACEHOLDER = _PLACEHOLDERS["cve"]
_BLOB = re.compile(r"[A-Za-z0-9+/=_%\\-]{56,}")
_MARKUP = re.compile(
    # A Markdown link's target and title, and an address that stood only in an href.
    rf"\]\([^)\n]{{0,500}}+\)|<{_PLACEHOLDERS['url']} *+>"
    # Markdown's emphasis, rules, empty cells and heading marks.
    r"|\*\*++|---++|\|(?: {0,40}+\|)++|#(?<![^\n]#)#*+(?= )"
)


def without_markup(hidden_text: str) -> str:
    """The text at the same length, with spaces for the markup that no reader sees."""
    return _MARKUP.sub(lambda markup: " " * len(markup[0]), hidden_text)


def without(text: str, spans: Iterable[Span]) -> str:
    """The text at the same length, with line breaks in place of the spans, which are in order."""
    parts, position = [], 0
    for span in spans:
        # One break at each end keeps the neighbours apart, and spaces cost no sentence.
        blank = "\n".ljust(span.end - span.start - 1) + "\n"
        parts += [text[position : span.start], blank[: span.end - span.start]]
        position = span.end
    return "".join([*parts, text[position:]])


def span_finisher(findings: Iterable[Finding]) -> Callable[[Span], Span]:
    """Makes a sentence that ends in a placeholder end where the hidden value does."""
    ends = {f.start + 1: f.end for f in sorted(findings, key=lambda found: found.end)}
    return lambda span: Span(span.start, ends.get(span.end, span.end))


def hide_values(text: str, findings: Iterable[Finding]) -> str:
    """The text at the same length, each value replaced by its placeholder and spaces."""
    parts: list[str] = []
    position = 0
    for finding in sorted(findings, key=lambda found: (found.start, -found.end)):
        placeholder = _PLACEHOLDERS.get(finding.type)
        if placeholder is None:
            continue
        if finding.start >= position:
            width = finding.end - finding.start
            parts += [text[position : finding.start], placeholder.ljust(width)]
            position = finding.end
        elif finding.type in IDENTIFIER_TYPES:
            # A profile's URL reads as the account that it names.
            parts[-1] = placeholder.ljust(len(parts[-1]))
    parts.append(text[position:])
    return _BLOB.sub(lambda blob: _CHARACTERS["data"].ljust(len(blob[0])), "".join(parts))
