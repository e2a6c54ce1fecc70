"""Articles and sentence corpora, as lessons for the readers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Span
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.domain.readings import Window
from threatweave.extract.options import RuleOptions
from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.text import open_doc
from threatweave.knowledge import KnownNames
from threatweave.serving.bundle import Bundle
from threatweave.serving.models import Models
from threatweave.stages.reading import ReadingStage
from threatweave.stages.rules import RuleStage
from threatweave.text.windows import sentence_windows
from threatweave_training.datasets.articles import Article
from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.sampling import as_read
from threatweave_training.threats.lessons import Lesson, lessons_of
from threatweave_training.threats.projection import Projection, Stretch, project

_DOCS_AT_ONCE = 16


class ReadArticle(NamedTuple):
    windows: list[Window]
    projection: Projection
    suspects: list[int]


def read_docs(articles: Sequence[Article], models: Models) -> Iterator[Doc]:
    """After the rules and the encoder."""
    stages = (RuleStage(RuleOptions()), ReadingStage(models, sensitive=False))
    for first in range(0, len(articles), _DOCS_AT_ONCE):
        messages = (article.message for article in articles[first : first + _DOCS_AT_ONCE])
        docs = [open_doc(document_from_fields(message, kind="report")) for message in messages]
        for stage in stages:
            stage(docs)
        yield from docs


def read_articles(articles: Sequence[Article], models: Models) -> Iterator[ReadArticle]:
    known = KnownNames()
    for article, doc in zip(articles, read_docs(articles, models), strict=True):
        text = doc.body.text
        suspects = {
            name.start for name in doc.body.tagged["threat"] if name.type in THREAT_NAME_TYPES
        }
        suspects |= {hit.start for hit in known.find(text)}
        projection = project(article.labels, doc, text, known)
        yield ReadArticle(doc.body.windows, projection, sorted(suspects))


def corpus_lessons(name: str, share: float, bundle: Bundle, data_dir: Path) -> Iterator[Lesson]:
    """Such a corpus marks no targets, and its tools are not always the attacker's."""
    for example in load_corpus(name, "train", data_dir):
        stretches = [Stretch(0, len(example.text), "target", None, {})]
        for start, end, types in example.spans:
            if threats := set(types) & set(THREAT_NAME_TYPES):
                thing = None if "tool" in threats else example.text[start:end]
                traits = {each: each in threats for each in THREAT_NAME_TYPES}
                stretches.append(Stretch(start, end, "name", thing, traits if thing else {}))
        text = as_read(example.text)
        windows = sentence_windows(bundle.tokenizer, text, [Span(0, len(text))])
        easy_share = 0.5 if name.startswith("written") else 0.05
        for lesson in lessons_of(windows, Projection(stretches, None), (), easy_share):
            yield lesson._replace(weight=share * lesson.weight)
