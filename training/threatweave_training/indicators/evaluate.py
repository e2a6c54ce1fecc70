"""Runs the product on labelled articles, and adds up its scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from threatweave.domain.doc import Doc
from threatweave.enrich import Enricher, EnrichOptions
from threatweave.lexicons import HeldLists
from threatweave.serving.models import open_models
from threatweave.stages.verdicts import VerdictStage
from threatweave_training.datasets.articles import Article
from threatweave_training.indicators.material import lay_on_labels
from threatweave_training.indicators.scoring import IndicatorKey, Tally


def score_articles(
    articles: Sequence[Article], options: EnrichOptions, has_labelled_names: bool
) -> dict[tuple[str, str], Tally]:
    """By language and task."""
    judge = _with_labelled_names if has_labelled_names else _from_raw_text
    tallies = defaultdict(list)
    for article, doc in zip(articles, judge(articles, options), strict=True):
        for task, tally in IndicatorKey(article.labels).tallies(doc.verdicts).items():
            tallies[article.labels.language, task].append(tally)
    return {key: Tally.total(tallies[key]) for key in sorted(tallies, key=lambda key: key[0])}


def _from_raw_text(articles: Sequence[Article], options: EnrichOptions) -> Iterator[Doc]:
    with Enricher(options) as enricher:
        for article in articles:
            doc = enricher.prepare(article.message)
            enricher.complete([doc])
            yield doc


def _with_labelled_names(articles: Sequence[Article], options: EnrichOptions) -> Iterator[Doc]:
    models = None if options.rules_only else open_models(options.models, options.triton, 1, 0)
    rules, judge = Enricher(rules_only=True), VerdictStage(models)
    for article in articles:
        doc = rules.prepare(article.message)
        lay_on_labels(doc, article.labels)
        with (models.bundle.word_lists if models else HeldLists({})).in_force():
            judge([doc])
        yield doc
