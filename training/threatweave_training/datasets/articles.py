"""Real articles with model-labelled names, relations and indicators.

The labels are ours. The texts are their publishers', and come from the data folder.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from threatweave_training.datasets.archive import page_message
from threatweave_training.datasets.catalogue import corpus_folder
from threatweave_training.datasets.examples import OWN_DATA, Split
from threatweave_training.datasets.feed import messages_in, split_by_date

_LABELS = OWN_DATA / "articles"
_REPORTS = OWN_DATA / "reports"
_FOLDERS = {
    "annoctr": "AnnoCTR/all/text",
    "eset": "",
    "tram": "data/training/tram2_data/mjson_files",
}


class LabelledName(Struct, frozen=True):
    name: str
    types: tuple[str, ...]
    forms: tuple[str, ...]
    """Each spelling that stands in the text."""
    optional: bool = False
    """Finding it is no error, and neither is leaving it out."""


class LabelledRelation(Struct, frozen=True):
    source: str
    type: str
    target: str
    forms: tuple[str, ...] = ()
    """The spellings of a target that is not among the names."""
    target_type: str | None = None
    optional: bool = False


class LabelledIndicator(Struct, frozen=True):
    value: str
    malicious: bool | None
    """None where the text leaves it open. A value with no row is not malicious."""
    roles: tuple[str, ...] = ()
    indicates: tuple[str, ...] = ()


class ArticleLabels(Struct, frozen=True):
    id: str
    language: str
    path: str = ""
    names: tuple[LabelledName, ...] = ()
    asides: tuple[str, ...] = ()
    """Threats' names that stand only in menus and teasers."""
    relations: tuple[LabelledRelation, ...] = ()
    indicators: tuple[LabelledIndicator, ...] = ()


class Article(NamedTuple):
    message: dict[str, Any]
    """An input message."""
    labels: ArticleLabels
    part: str
    """The name of its file of labels."""


def labelled_articles(split: Split, data_dir: Path) -> list[Article]:
    """The long reports of AnnoCTR and TRAM are older, and in none of their dev or test splits."""
    return [each for each in articles_labelled_in(_LABELS, data_dir) if _split_of(each) == split]


def labelled_reports(data_dir: Path) -> list[Article]:
    """More long reports to train on. Their indicators are not labelled."""
    return list(articles_labelled_in(_REPORTS, data_dir))


def _split_of(article: Article) -> Split:
    return "dev" if article.part == "feed-dev" else split_by_date(article.message)


def feed_messages(data_dir: Path) -> dict[str, dict[str, Any]]:
    return messages_in(corpus_folder(data_dir, "feed"))


def articles_labelled_in(folder: Path, data_dir: Path) -> Iterator[Article]:
    """Each file of labels is named for the corpus that has its texts."""
    for path in sorted(folder.glob("*.jsonl")):
        for labels in msgspec.json.Decoder(ArticleLabels).decode_lines(path.read_bytes()):
            yield Article(_message(path.stem, labels, data_dir), labels, path.stem)


def _message(corpus: str, labels: ArticleLabels, data_dir: Path) -> dict[str, Any]:
    if corpus == "reports-zh":
        return page_message(labels.id, corpus_folder(data_dir, corpus) / labels.path)
    if corpus not in _FOLDERS:
        return feed_messages(data_dir)[labels.id]
    path = corpus_folder(data_dir, corpus) / _FOLDERS[corpus] / labels.path
    text = path.read_text(encoding="utf-8")
    return {"id": labels.id, "content": json.loads(text)["signal"] if corpus == "tram" else text}
