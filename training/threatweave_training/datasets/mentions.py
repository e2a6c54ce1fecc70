"""Sentences of real articles, with each mention of a name model-labelled.

The labels of whole articles have only threats. These also say who and what is none: people,
organisations, products, places, sectors, dates and technical terms.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from threatweave import Enricher
from threatweave.domain.entities import THREAT_TYPES
from threatweave_training.datasets.archive import page_message
from threatweave_training.datasets.examples import OWN_DATA, Example, LabelledSpan, Split
from threatweave_training.datasets.feed import messages_in, split_by_date
from threatweave_training.datasets.marked_sentences import checksum

# Which words are network terms is too open a question to label.
_MARKED_TYPES = frozenset(THREAT_TYPES) - {"network_term"}


class _Sentence(Struct, array_like=True):
    start: int
    end: int
    checksum: str
    spans: tuple[LabelledSpan, ...]
    """Counted from the sentence's start."""


class _Page(Struct):
    id: str
    sentences: list[_Sentence]


def _examples(
    name: str, split: Split, message_of: Callable[[str], dict[str, Any]]
) -> Iterator[Example]:
    enricher, path = Enricher(rules_only=True), OWN_DATA / "mentions" / name
    for page in msgspec.json.Decoder(_Page).decode_lines(path.read_bytes()):
        message = message_of(page.id)
        if split_by_date(message) != split:
            continue
        text = enricher.prepare(message).text
        for sentence in page.sentences:
            written = text[sentence.start : sentence.end]
            # If the page is now parsed differently, the offsets would mark other words.
            if checksum(written) == sentence.checksum:
                yield Example(
                    text=written,
                    document=page.id,
                    spans=sentence.spans,
                    complete_types=_MARKED_TYPES,
                )


def feed_mentions_en(folder: Path, split: Split) -> list[Example]:
    return list(_examples("feed-en.jsonl", split, messages_in(folder).__getitem__))


def feed_mentions_zh(folder: Path, split: Split) -> list[Example]:
    return list(_examples("feed-zh.jsonl", split, messages_in(folder).__getitem__))


def report_mentions_zh(folder: Path, split: Split) -> list[Example]:
    return list(_examples("reports-zh.jsonl", split, lambda id: page_message(id, folder / id)))
