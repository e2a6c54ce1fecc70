"""Scores relations on the corpora that people labelled, from their raw text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from threatweave import Enricher
from threatweave.domain.events import Relation
from threatweave.knowledge.spelling import name_key, shorter_keys
from threatweave_training.datasets.articles import ArticleLabels, LabelledName, LabelledRelation
from threatweave_training.datasets.relation_corpora import CDTIER_TYPES, LinkedPassage, Triple
from threatweave_training.scores import Counts, Scores
from threatweave_training.threats.evaluate import relation_systems
from threatweave_training.threats.scoring import AnswerKey

_TYPES_IN_CDTIER = {*CDTIER_TYPES.values(), "delivers"}


def score_cdtier(enricher: Enricher, sentences: Mapping[str, Sequence[Triple]]) -> Scores:
    """As articles are scored, but only in the types that the corpus has too."""
    scores: Scores = defaultdict(list)
    for stated, result in zip(sentences.values(), enricher.enrich_many(sentences), strict=True):
        ends = sorted({end for source, _, target in stated for end in (source, target)})
        names = tuple(LabelledName(end, (), (end,)) for end in ends)
        labelled = tuple(LabelledRelation(*triple) for triple in stated)
        key = AnswerKey(ArticleLabels("", "zh", names=names, relations=labelled))
        for system, relations in relation_systems(result).items():
            comparable = (relation for relation in relations if relation.type in _TYPES_IN_CDTIER)
            scores[system].append(key.relation_counts(comparable))
    return scores


def _keys(name: str) -> set[str]:
    return {name_key(name), *shorter_keys(name)}


def _thing_called(value: str, passage: LinkedPassage) -> str:
    """The labelled thing that is spelt so, or else whose name holds the value as whole words."""
    spellings = [(each, name) for name, thing in passage.things.items() for each in thing.spellings]
    words = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)", re.IGNORECASE)
    matches = [
        *(name for spelling, name in spellings if name_key(spelling) == name_key(value)),
        *(name for spelling, name in spellings if _keys(spelling) & _keys(value)),
        *(name for spelling, name in spellings if words.search(spelling)),
    ]
    return matches[0] if matches else name_key(value)


def link_counts(relations: Iterable[Relation], passage: LinkedPassage) -> Counts:
    """Whatever the type or direction. A sector has no proper name, so its links do not count."""
    links = {
        frozenset(_thing_called(end.value, passage) for end in (relation.source, relation.target))
        for relation in relations
        if relation.target.type != "sector"
    }
    open_links = passage.implied - passage.stated
    return Counts.of({link for link in links if len(link) > 1} - open_links, passage.stated)


def score_ctinexus(enricher: Enricher, passages: Sequence[LinkedPassage]) -> Scores:
    scores: Scores = defaultdict(list)
    results = enricher.enrich_many(passage.text for passage in passages)
    for passage, result in zip(passages, results, strict=True):
        for system, relations in relation_systems(result).items():
            scores[system].append(link_counts(relations, passage))
    return scores
