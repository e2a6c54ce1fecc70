"""The topic tree, titles whose site tags map to it, and reports with model-labelled topics."""

import json
import re
import tomllib
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from threatweave.serving.bundle import LabelInfo
from threatweave.text.sentences import split_sentences
from threatweave_training.datasets.examples import OWN_DATA, Example, Split, without_repeats

_TEST_YEAR = "2025"
_DEV_EVERY = 5
_OPENING_SENTENCES = 30
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_PROSE = re.compile(r"(?:[A-Za-z]+,? ){4}|[\u4e00-\u9fff]{6}")


@cache
def _tree() -> dict[str, Any]:
    return tomllib.loads((OWN_DATA / "topics.toml").read_text(encoding="utf-8"))


def topic_labels() -> list[LabelInfo]:
    return [
        LabelInfo(scheme="topic", id=topic, name=entry["name"], name_zh=entry["name_zh"])
        for topic, entry in _tree().items()
    ]


def _topics(tags: Iterable[str]) -> frozenset[str]:
    lowered = {tag.lower() for tag in tags}
    return frozenset(topic for topic, entry in _tree().items() if lowered & set(entry["tags"]))


def tags_zh(folder: Path, split: Split) -> list[Example]:
    """Titles with at least one topic: a title filed only under a site section says nothing."""
    splits: dict[Split, list[Example]] = {"train": [], "dev": [], "test": []}
    for path in sorted(folder.glob("*.jsonl")):
        for row in map(json.loads, path.read_bytes().splitlines()):
            earlier: Split = "train" if zlib.crc32(row["title"].encode()) % 8 else "dev"
            if topics := _topics(row["tags"]):
                example = Example(text=row["title"], scheme="topic", labels=topics)
                splits["test" if row["date"] >= _TEST_YEAR else earlier].append(example)
    return without_repeats(
        splits[split], splits["train"] + splits["dev"] if split == "test" else ()
    )


def report_topics(folder: Path, split: Split) -> list[Example]:
    """Whole reports. For training, their opening sentences, each with its report's topics."""
    listing = OWN_DATA / "report_topics" / ("test.tsv" if split == "test" else "train.tsv")
    rows = (line.split("\t") for line in listing.read_text(encoding="utf-8").splitlines())
    reports = [
        Example(
            text=_FRONT_MATTER.sub("", (folder.parent / path).read_text(encoding="utf-8")),
            document=path,
            scheme="topic",
            labels=frozenset(topics.split()),
        )
        for number, (path, topics) in enumerate(rows)
        if path.startswith(f"{folder.name}/")
        and split in ("test", "train" if number % _DEV_EVERY else "dev")
    ]
    if split != "train":
        return reports
    return [replace(report, text=text) for report in reports for text in _opening(report.text)]


def _opening(text: str) -> list[str]:
    sentences = (text[span.start : span.end] for span in split_sentences(text))
    return list(filter(_PROSE.search, sentences))[:_OPENING_SENTENCES]
