"""Real articles of the feed, with what we know of their subject and their sentences."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from threatweave import Enricher
from threatweave.text.sentences import SentenceRules
from threatweave_training.datasets.articles import feed_messages
from threatweave_training.datasets.examples import OWN_DATA
from threatweave_training.datasets.feed import FIRST_DEV_DAY
from threatweave_training.datasets.marked_sentences import as_encoded, checksum

CONDUCT_DATA = OWN_DATA / "conduct"
_SHORTEST_SENTENCE = 12
_BULLET = re.compile(r"^[\W\d_]+")


class _FeedLabels(Struct):
    id: str
    is_security: bool | None = None
    """By the site that published it."""
    deeds: list[str] = []
    """The checksums of sentences that tell of an attack. Model-labelled, as are the others."""
    others: list[str] = []


class FeedArticle(NamedTuple):
    title: str
    text: str
    """As the encoder gets it."""
    sentences: list[str]
    is_security: bool | None
    is_conduct: dict[str, bool]
    """For the sentences that have a label."""


def written_lines(name: str) -> list[str]:
    return (CONDUCT_DATA / name).read_text(encoding="utf-8").splitlines()


def feed_articles(data_dir: Path, rules: SentenceRules, *, held_out: bool) -> Iterator[FeedArticle]:
    """The later articles are held out."""
    enricher, lines = Enricher(rules_only=True), (CONDUCT_DATA / "feed.jsonl").read_bytes()
    for labels in msgspec.json.Decoder(_FeedLabels).decode_lines(lines):
        message = feed_messages(data_dir)[labels.id]
        if (message["published_at"] >= FIRST_DEV_DAY) != held_out:
            continue
        text = as_encoded(enricher.prepare(message), rules)
        every = dict.fromkeys(text[span.start : span.end] for span in rules.split(text))
        sentences = [each for each in every if len(each) >= _SHORTEST_SENTENCE]
        answers = dict.fromkeys(labels.deeds, True) | dict.fromkeys(labels.others, False)
        known = {each: answers[key] for each in sentences if (key := checksum(each)) in answers}
        yield FeedArticle(message["title"], text, sentences, labels.is_security, known)


def advice_among(sentences: Iterable[str]) -> list[str]:
    patterns = tomllib.loads((CONDUCT_DATA / "advice.toml").read_text(encoding="utf-8"))
    advice, unless = list(map(re.compile, patterns["advice"])), re.compile(patterns["unless"])
    return [
        text
        for text in dict.fromkeys(sentences)
        if (bare := _BULLET.sub("", text))
        and any(pattern.search(bare) for pattern in advice)
        and not unless.search(bare)
    ]
