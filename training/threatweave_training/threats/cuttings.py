"""Other kinds of document, cut from the labelled articles, so that the judges meet those too."""

import random
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from threatweave.domain.doc import Doc
from threatweave.stages.names.dossier import THREAT_LAYER
from threatweave.text.placeholders import without
from threatweave_training.datasets.articles import Article, ArticleLabels

_POST_CHARACTERS = range(60, 400)
_LEAD_BYTES = (500, 1500)
_MENU_TYPES = ("person", "organization", "software", "location", "hardware", "network_term")
_MENU_ENTRIES = 20
_STORIES = 3
# With more, the judge loses relations that reach across the paragraphs of one story.
_SHARE_IN_DIGESTS = 0.3


def short_post(article: Article, doc: Doc, rng: random.Random) -> Iterator[Article]:
    """One line of the article as a document of its own, since many inputs are that short."""
    lines = [" ".join(line.split()) for line in doc.body.text.splitlines()]
    named = [form for name in article.labels.names for form in name.forms]
    lines = [line for line in lines if len(line) in _POST_CHARACTERS and line.isprintable()]
    if lines := [line for line in lines if any(form in line for form in named)] or lines:
        line = rng.choice(lines)
        names = tuple(n for n in article.labels.names if any(form in line for form in n.forms))
        yield Article({"content": line}, replace(article.labels, names=names), article.part)


def under_a_menu(article: Article, doc: Doc, rng: random.Random) -> Iterator[Article]:
    """A short post below its article's harmless names, a line each, as in menus and bylines."""
    threats = [form.lower() for name in article.labels.names for form in name.forms]
    harmless = dict.fromkeys(
        name.value
        for name in doc.body.tagged[THREAT_LAYER]
        if name.type in _MENU_TYPES and not any(form in name.value.lower() for form in threats)
    )
    entries = rng.sample(list(harmless), min(len(harmless), rng.randint(1, _MENU_ENTRIES)))
    menu = [rng.choice((entry, entry, entry.title(), entry.upper())) for entry in entries]
    for post in short_post(article, doc, rng):
        content = "\n\n".join([*menu, post.message["content"]])
        yield post._replace(message={"content": content, "kind": "page"})


def whole_pages(articles: Sequence[Article]) -> list[Article]:
    """Those that name no threat, as pages. A page is read with its menus, which no reader knows."""
    return [
        article._replace(message=article.message | {"kind": "page"})
        for article in articles
        if not (article.labels.names or article.labels.asides)
    ]


def digests(stories: Sequence[tuple[Article, Doc]], rng: random.Random) -> Iterator[Article]:
    """The leads of a few unrelated articles in a row. No relation joins one story to the next."""
    told = [(article, doc) for article, doc in stories if article.labels.relations]
    rng.shuffle(told)
    for first in range(0, int(_SHARE_IN_DIGESTS * len(told)), _STORIES):
        chosen = told[first : first + _STORIES]
        text = "\n\n".join(_lead(doc, rng.randint(*_LEAD_BYTES)) for _, doc in chosen)
        labels = ArticleLabels(
            id="",
            language="",
            names=tuple(name for article, _ in chosen for name in article.labels.names),
            relations=tuple(each for article, _ in chosen for each in article.labels.relations),
        )
        yield Article({"content": text, "content_type": "text/markdown"}, labels, "")


def _lead(doc: Doc, size: int) -> str:
    """The first lines of prose, after the title and whatever stands around it."""
    lines: list[str] = []
    for line in without(doc.text, doc.asides).splitlines():
        if size > 0 and len(line.strip().encode()) > 150 and "![" not in line:
            lines.append(line.strip())
            size -= len(lines[-1].encode())
    return "\n\n".join(lines) or doc.text[:size]
