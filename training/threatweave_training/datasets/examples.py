"""The form that every corpus is read into."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from threatweave.text.sentences import split_sentences

Split = Literal["train", "dev", "test"]
EVERY_SCHEME = "*"
"""For text that is not about security, where no label of any scheme holds."""
OWN_DATA = Path(__file__).parent.parent / "data"


class LabelledSpan(NamedTuple):
    start: int
    end: int
    types: tuple[str, ...]
    """Several where the corpus does not tell them apart."""


class Example(Struct, frozen=True, kw_only=True):
    """A sentence, with what its corpus says of it and what the corpus leaves open."""

    text: str
    document: str = ""
    spans: tuple[LabelledSpan, ...] = ()
    complete_types: frozenset[str] = frozenset()
    """The types of which every mention is marked. Any other may stand unmarked."""
    scheme: str = "attack"
    labels: frozenset[str] | None = None
    """None where the corpus has no labels."""
    complete_labels: frozenset[str] | None = None
    """The labels whose absence means something; None for all of the scheme."""
    open_labels: frozenset[str] = frozenset()
    """Those on which careful people could differ. They count neither way."""


def whole_documents(examples: Iterable[Example]) -> list[Example]:
    """A document's sentences as one text, a line each, with all their labels and no spans."""
    documents = []
    for name, group in groupby(examples, key=lambda example: example.document):
        rows = list(group)
        for parts in [rows] if name else ([row] for row in rows):
            text = "\n".join(part.text for part in parts)
            labels = frozenset(label for part in parts for label in part.labels or ())
            unsure = frozenset(label for part in parts for label in part.open_labels)
            whole = replace(parts[0], text=text, spans=(), labels=labels, open_labels=unsure)
            documents.append(whole)
    return documents


def without_repeats(examples: Iterable[Example], seen: Iterable[Example] = ()) -> list[Example]:
    texts = {example.text for example in seen}
    kept = []
    for example in examples:
        if example.text not in texts:
            texts.add(example.text)
            kept.append(example)
    return kept


def sentences_of(example: Example) -> Iterator[Example]:
    """As serving reads a text. Each sentence takes the whole text's labels."""
    inside = {place for start, end, _ in example.spans for place in range(start + 1, end)}
    starts = [each.start for each in split_sentences(example.text)[1:] if each.start not in inside]
    for first, last in pairwise([0, *starts, len(example.text)]):
        spans = tuple(
            LabelledSpan(start - first, end - first, types)
            for start, end, types in example.spans
            if first <= start < last
        )
        yield replace(example, text=example.text[first:last], spans=spans)
