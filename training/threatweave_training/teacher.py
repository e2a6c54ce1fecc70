"""Unlabelled documents, marked by a larger model so that a small one can learn from them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from threatweave import Enricher
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import Example, LabelledSpan, sentences_of
from threatweave_training.recipe import Teacher


def taught(documents: Sequence[Example], teacher: Teacher, data_dir: Path) -> Iterator[Example]:
    """Sentences, in the types of the corpus that the teacher learned from."""
    learned = load_corpus(teacher.corpus, "train", data_dir)
    classes = {name: span.types for row in learned for span in row.spans for name in span.types}
    with Enricher(models=Path(teacher.models)) as enricher:
        results = enricher.enrich_many(document.text for document in documents)
        for document, result in zip(documents, results, strict=True):
            spans = sorted(
                LabelledSpan(mention.start, mention.end, classes[event.entity.type])
                for event in result.entities
                if event.entity.type in classes
                for mention in event.entity.mentions
            )
            marked = replace(document, text=result.text, spans=tuple(spans))
            yield from sentences_of(replace(marked, complete_types=learned[0].complete_types))
