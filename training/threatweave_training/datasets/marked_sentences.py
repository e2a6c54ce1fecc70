"""Our model-labelled techniques for the sentences of real articles and reports."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from threatweave import Enricher
from threatweave.domain.doc import Doc
from threatweave.stages.reading import readable_text
from threatweave.text.placeholders import hide_values
from threatweave.text.sentences import SentenceRules, rules_in_force
from threatweave_training.datasets.examples import OWN_DATA, Example, Split
from threatweave_training.datasets.feed import FIRST_DEV_DAY, messages_in

# Sentences of fewer bytes were not shown to the labeller of whole articles.
_SHORTEST_LABELLED = 24


class _Marks(Struct):
    id: str
    sentences: dict[str, str]
    """Techniques by a sentence's checksum. One that ends in `?` counts neither way."""


def checksum(sentence: str) -> str:
    return f"{zlib.crc32(''.join(sentence.split()).encode()):08x}"


def as_encoded(doc: Doc, rules: SentenceRules) -> str:
    """The prepared document's text, as the encoder gets it."""
    doc.hidden_text = hide_values(doc.text, doc.findings)
    return readable_text(doc, rules)


def _marks_in(name: str) -> list[_Marks]:
    return msgspec.json.Decoder(_Marks).decode_lines((OWN_DATA / "conduct" / name).read_bytes())


def _examples(doc: Doc, marks: _Marks, *, read_whole: bool) -> Iterator[Example]:
    """Where the labeller read the whole document, a sentence with no mark has no technique."""
    rules = rules_in_force()
    text = as_encoded(doc, rules)
    spans = {checksum(doc.text[s.start : s.end]): slice(s.start, s.end) for s in rules.split(text)}
    # If a labelled sentence is now cut differently, its parts would be taught as harmless.
    is_whole = read_whole and marks.sentences.keys() <= spans.keys()
    for key, span in spans.items():
        was_shown = is_whole and len(" ".join(text[span].split()).encode()) >= _SHORTEST_LABELLED
        if key in marks.sentences or was_shown:
            ids = marks.sentences.get(key, "").split()
            sure = frozenset(each for each in ids if not each.endswith("?"))
            unsure = frozenset(each.removesuffix("?") for each in ids) - sure
            yield Example(text=doc.text[span], document=marks.id, labels=sure, open_labels=unsure)


def feed_techniques(folder: Path, split: Split) -> list[Example]:
    """Whole articles of the feed. The later ones are the dev split."""
    enricher, examples = Enricher(rules_only=True), list[Example]()
    for marks in _marks_in("techniques.jsonl"):
        message = messages_in(folder)[marks.id]
        if split == ("dev" if message["published_at"] >= FIRST_DEV_DAY else "train"):
            examples += _examples(enricher.prepare(message), marks, read_whole=True)
    return examples


def vendor_techniques(folder: Path, split: Split) -> list[Example]:
    """The sentences that an earlier classifier was unsure of, in AnnoCTR's further reports."""
    enricher, examples = Enricher(rules_only=True), list[Example]()
    for marks in _marks_in("vendors.jsonl") if split == "train" else ():
        text = (folder / "AnnoCTR/all/text" / f"{marks.id}.txt").read_text(encoding="utf-8")
        examples += _examples(enricher.prepare(text), marks, read_whole=False)
    return examples
