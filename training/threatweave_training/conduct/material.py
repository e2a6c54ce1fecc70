"""The sentences that the head `conduct` learns from, and what is known of each."""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from threatweave_training.conduct.feed import CONDUCT_DATA, FeedArticle, advice_among, written_lines
from threatweave_training.datasets.attack import chinese_techniques, load_attack
from threatweave_training.datasets.catalogue import corpus_folder, load_corpus
from threatweave_training.datasets.examples import Example
from threatweave_training.sampling import as_read

_SENTENCES_PER_ARTICLE = {True: 10, False: 30}
_FILLINGS_PER_FRAME = 40
_DEED = re.compile(r" (?:can|ability to) ([a-z][^,.]{10,90})\.")


class Lesson(NamedTuple):
    """None leaves a question open."""

    text: str
    """As the encoder gets it."""
    is_conduct: bool | None
    is_security: bool | None
    weight: float = 1


def lessons(articles: Sequence[FeedArticle], data_dir: Path, rng: random.Random) -> list[Lesson]:
    return [*_corpora(data_dir, rng), *_feed(articles, rng), *_written(data_dir, rng)]


def _corpora(data_dir: Path, rng: random.Random) -> Iterator[Lesson]:
    def drawn(name: str, count: int) -> list[Example]:
        rows = load_corpus(name, "train", data_dir)
        share = count / len(rows)
        return [row for row in rows if rng.random() < share]

    for name, count in (("attack-procedures", 5500), ("tram-sentences", 2000), ("annoctr", 9000)):
        # People pass over some deeds, so a sentence that they left unmarked says nothing.
        for row in drawn(name, count):
            if row.labels:
                yield Lesson(as_read(row.text), True, True, 0.5)
    for row in drawn("feed-techniques", 7000):
        if row.labels:
            yield Lesson(as_read(row.text), True, None, 0.5)
    for row in load_corpus("vendor-techniques", "train", data_dir):
        if row.labels:
            yield Lesson(as_read(row.text), True, None)
    for row in drawn("written-reports", 4000) + drawn("written-techniques", 900):
        yield Lesson(as_read(row.text), bool(row.labels), True, 0.5)
    for row in drawn("attack-definitions", 1600) + drawn("attack-zh", 1400):
        yield Lesson(as_read(row.text), None, True, 0.3)
    for row in drawn("written-topics", 2000) + drawn("tags-zh", 800):
        yield Lesson(as_read(row.text), None if row.labels else False, bool(row.labels))
    for row in drawn("written-everyday", 600) + drawn("nd-ner", 300):
        yield Lesson(as_read(row.text), False, False, 3)


def _feed(articles: Sequence[FeedArticle], rng: random.Random) -> Iterator[Lesson]:
    for _, _, sentences, is_security, labelled in articles:
        for text, is_conduct in labelled.items():
            yield Lesson(text, is_conduct, is_conduct or None, 3)
        if is_security is not None:
            count = min(len(sentences), _SENTENCES_PER_ARTICLE[is_security])
            for text in rng.sample(sentences, count):
                yield Lesson(text, None if is_security else False, is_security, 0.5)
    for text in advice_among(text for article in articles for text in article.sentences):
        yield Lesson(text, False, None, 2)


def _written(data_dir: Path, rng: random.Random) -> Iterator[Lesson]:
    for line in written_lines("harmless.txt"):
        yield Lesson(line, False, None, 4)
    for line in written_lines("everyday.txt"):
        yield Lesson(line, False, False, 4)
    for line in written_lines("deeds.txt"):
        yield Lesson(line.partition("\t")[0], True, True, 2)
    attack = load_attack(corpus_folder(data_dir, "attack"))
    procedures = attack.procedures()
    deeds = [match[1] for row in procedures if (match := _DEED.search(row.text))]
    english = {label.id: label.name for label in attack.techniques()}
    translated = chinese_techniques(corpus_folder(data_dir, "attack-zh"))
    names = {
        "en": [name.lower() for name in english.values()] + list(english.values()),
        "zh": [name for name, _ in translated.values()],
    }
    frames = tomllib.loads((CONDUCT_DATA / "frames.toml").read_text(encoding="utf-8"))
    for language, parts in frames.items():
        for frame in (parts["attacks"] + parts["others"]) * _FILLINGS_PER_FRAME:
            deed = rng.choice(deeds)
            text = frame.format(
                technique=rng.choice(names[language]),
                other=rng.choice(names[language]),
                deed=deed,
                Deed=deed.capitalize(),
                firm=rng.choice(parts["words"]) + rng.choice(parts["endings"]),
            )
            yield Lesson(as_read(text), frame in parts["attacks"], None, 0.4)
