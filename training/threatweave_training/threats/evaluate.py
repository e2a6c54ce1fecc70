"""Scores names and relations as users meet them, beside two simple ways to guess relations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

from threatweave import Enricher
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.events import Enrichment, Entity, Relation, RelationEnd, RelationType
from threatweave.text.sentences import split_sentences
from threatweave_training.datasets.articles import Article
from threatweave_training.scores import Scores
from threatweave_training.threats.scoring import AnswerKey

_ACTING = ("threat_actor", "campaign", "malware")
_GUESS_BY_TARGET: dict[str, RelationType] = {
    **dict.fromkeys(("malware", "tool"), "uses"),
    **dict.fromkeys(("location", "sector"), "targets"),
    "cve": "exploits",
}


def _guess(source: Entity, target: Entity) -> Iterator[Relation]:
    if source is not target and source.type in _ACTING and target.type in _GUESS_BY_TARGET:
        yield Relation(
            type=_GUESS_BY_TARGET[target.type],
            source=RelationEnd(source.type, source.value),
            target=RelationEnd(target.type, target.value),
            confidence=1,
            evidence=[],
        )


def same_sentence(result: Enrichment) -> Iterator[Relation]:
    """Joins any two entities of a sentence, as their types suggest."""
    entities = [event.entity for event in result.entities]
    for span in split_sentences(result.text):
        inside = [e for e in entities if any(span.start <= m.start < span.end for m in e.mentions)]
        for source, target in permutations(inside, 2):
            yield from _guess(source, target)


def main_subject(result: Enrichment) -> Iterator[Relation]:
    """Joins every entity to the threat that is named most often."""
    entities = [event.entity for event in result.entities]
    if threats := [entity for entity in entities if entity.type in THREAT_NAME_TYPES]:
        subject = max(threats, key=lambda entity: entity.mention_count)
        for target in entities:
            yield from _guess(subject, target)


def relation_systems(result: Enrichment) -> dict[str, list[Relation]]:
    return {
        "relations": result.document.relations,
        "  same sentence": list(same_sentence(result)),
        "  main subject": list(main_subject(result)),
    }


def score_articles(enricher: Enricher, articles: Sequence[Article]) -> dict[str, Scores]:
    """By language."""
    scores: dict[str, Scores] = defaultdict(lambda: defaultdict(list))
    results = enricher.enrich_many(article.message for article in articles)
    for article, result in zip(articles, results, strict=True):
        key, parts = AnswerKey(article.labels), scores[article.labels.language]
        parts["names"].append(
            key.name_counts((e.entity.type, e.entity.value) for e in result.entities)
        )
        for system, relations in relation_systems(result).items():
            parts[system].append(key.relation_counts(relations))
    return dict(sorted(scores.items()))
