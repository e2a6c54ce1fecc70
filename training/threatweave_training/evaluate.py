"""Scores a model repository as users meet it: through `Enricher`, on whole documents."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from threatweave import Enricher
from threatweave.domain.errors import SetupError
from threatweave.knowledge.catalogue import techniques
from threatweave_training.datasets.attack import load_attack
from threatweave_training.datasets.catalogue import CORPORA, corpus_folder, load_corpus
from threatweave_training.datasets.examples import Example, Split, whole_documents
from threatweave_training.scores import Counts, Scores, multi_label_scores

_SENTENCES_PER_DOCUMENT = 20


class Evaluation(NamedTuple):
    parts: Scores
    more: dict[str, str]
    """Further figures, ready to print."""


def evaluate_corpus(
    enricher: Enricher, name: str, split: Split, data_dir: Path
) -> dict[str, Evaluation]:
    """Scores a corpus's `names`, or its `labels` if it marks no name. A user's file gets both."""
    examples, results = load_corpus(name, split, data_dir), {}
    if not examples:
        raise SetupError(f"{name} has no {split} split")
    if examples[0].complete_types:
        training = load_corpus(name, "train", data_dir) if name in CORPORA else []
        results["names"] = Evaluation(score_names(enricher, examples, training), {})
    labelled = [example for example in examples if example.labels is not None]
    if labelled and not (results and name in CORPORA):
        is_attack = labelled[0].scheme == "attack"
        successors = load_attack(corpus_folder(data_dir, "attack")).successors if is_attack else {}
        results["labels"] = score_labels(enricher, labelled, successors)
    return results


def _documents(examples: Sequence[Example]) -> Iterator[list[Example]]:
    for name, group in groupby(examples, key=lambda example: example.document):
        rows = list(group)
        size = len(rows) if name else _SENTENCES_PER_DOCUMENT
        yield from (rows[first : first + size] for first in range(0, len(rows), size))


def _text(sentences: Sequence[Example]) -> str:
    return "\n".join(sentence.text for sentence in sentences)


def _classes(complete: Set[str], marks: Set[tuple[str, ...]]) -> dict[str, str]:
    """Types that the corpus never tells apart count as one."""
    alone = {types[0] for types in marks if len(types) == 1}
    return {name: name for name in complete} | {
        name: "/".join(types)
        for types in sorted(marks)
        if alone.isdisjoint(types)
        for name in complete & set(types)
    }


def score_names(
    enricher: Enricher, examples: Sequence[Example], training: Sequence[Example]
) -> Scores:
    """Exact spans, a sentence a line. Where a span has several types, any of them is right."""
    complete = examples[0].complete_types
    if any(name.startswith("sensitive.") for name in complete):
        complete = frozenset(name for name in complete if name.startswith("sensitive."))
    classes = _classes(complete, {span.types for example in examples for span in example.spans})
    seen = {row.text[span.start : span.end].lower() for row in training for span in row.spans}
    documents = list(_documents(examples))
    scores: Scores = defaultdict(list)
    for sentences, result in zip(
        documents, enricher.enrich_many(map(_text, documents)), strict=True
    ):
        found = {
            (mention.start, mention.end, classes[event.entity.type])
            for event in result.entities
            if event.entity.type in classes
            for mention in event.entity.mentions
        }
        wanted, offset = set(), 0
        for sentence in sentences:
            for start, end, types in sentence.spans:
                place = (offset + start, offset + end)
                if right := [(*place, classes[name]) for name in types if name in classes]:
                    wanted.add(max(right, key=found.__contains__))
            offset += len(sentence.text) + 1
        parts = {"all": found | wanted}
        if seen:
            parts["not in its train split"] = {
                span for span in parts["all"] if result.text[span[0] : span[1]].lower() not in seen
            }
        for name in sorted(set(classes.values())):
            parts[name] = {span for span in found | wanted if span[2] == name}
        for name, part in parts.items():
            scores[name].append(Counts.of(found & part, wanted & part))
    return scores


def score_labels(
    enricher: Enricher, examples: Sequence[Example], successors: dict[str, str]
) -> Evaluation:
    """Labels per document: techniques as their parents, others over the whole tree."""
    scheme, sought = examples[0].scheme, examples[0].complete_labels

    def judged(labels: Set[str]) -> set[str]:
        later = (successors.get(label, label) for label in labels)
        known = techniques() if scheme == "attack" else {}
        roots = {(known[each].id if each in known else each).partition(".")[0] for each in later}
        return roots if scheme == "attack" else roots | labels

    documents = whole_documents(examples)
    wanted = [judged(each.labels or frozenset()) for each in documents]
    results = enricher.enrich_many(each.text for each in documents)
    found = [
        judged({label.id for label in result.document.labels if label.scheme == scheme})
        - (judged(document.open_labels) - right)
        for result, document, right in zip(results, documents, wanted, strict=True)
    ]
    if sought is not None:
        found, wanted = ([labels & judged(sought) for labels in each] for each in (found, wanted))
    counts = list(map(Counts.of, found, wanted))
    return Evaluation({"all": counts}, multi_label_scores(found, wanted))
