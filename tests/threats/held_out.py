"""Fictional articles, model-written and model-labelled. No model may learn from them."""

from pathlib import Path

import msgspec

from threatweave_training.datasets.articles import Article, ArticleLabels

_FOLDER = Path(__file__).parent / "articles"


def _article(labels):
    content = (_FOLDER / f"{labels.id}.md").read_text(encoding="utf-8")
    title = content.partition("\n")[0].removeprefix("# ")
    message = {"id": labels.id, "title": title, "content": content, "content_type": "text/markdown"}
    return Article(message, labels, "held-out")


_LABELS = msgspec.json.Decoder(ArticleLabels).decode_lines((_FOLDER / "labels.jsonl").read_bytes())
ARTICLES = [_article(labels) for labels in _LABELS]
MESSAGES = [article.message for article in ARTICLES]
