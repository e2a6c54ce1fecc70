"""Our own fictional, model-labelled sentences, for what no public corpus covers."""

import re
from pathlib import Path

from msgspec.structs import replace

from threatweave.domain.entities import SENSITIVE_TYPES, THREAT_TYPES
from threatweave_training.datasets.examples import EVERY_SCHEME, Example, LabelledSpan, Split

_MARK = re.compile(r"\{([a-z_.]+)\|([^{}]+)\}")
# The dev and test parts are by other writers.
_FOLDERS = {"train": "sentences", "dev": "sentences_dev", "test": "sentences_test"}


def _lines(folder: Path, pattern: str, split: Split) -> list[str]:
    paths = sorted((folder / _FOLDERS[split]).glob(pattern))
    return [line for path in paths for line in path.read_text("utf-8").splitlines() if line]


def marked_line(line: str, complete_types: tuple[str, ...]) -> Example:
    """A name is written as `{type|name}`."""
    text, *rest = _MARK.split(line)
    spans = []
    for entity_type, mention, following in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        spans.append(LabelledSpan(len(text), len(text) + len(mention), (entity_type,)))
        text += mention + following
    return Example(text=text, spans=tuple(spans), complete_types=frozenset(complete_types))


def written_threats(folder: Path, split: Split) -> list[Example]:
    return [marked_line(line, THREAT_TYPES) for line in _lines(folder, "threat_*.txt", split)]


def written_sensitive(folder: Path, split: Split) -> list[Example]:
    return [marked_line(line, SENSITIVE_TYPES) for line in _lines(folder, "sensitive_*.txt", split)]


def written_everyday(folder: Path, split: Split) -> list[Example]:
    return [
        replace(marked_line(line, THREAT_TYPES), scheme=EVERY_SCHEME, labels=frozenset())
        for line in _lines(folder, "everyday*.txt", split)
    ]


def written_reports(folder: Path, split: Split) -> list[Example]:
    """Sentences with both their names and their techniques."""
    return [
        replace(marked_line(row.text, THREAT_TYPES), labels=row.labels)
        for row in _labelled(_lines(folder, "reports_*.txt", split), "attack")
    ]


def _labelled(lines: list[str], scheme: str) -> list[Example]:
    rows = (line.partition("\t") for line in lines)
    return [
        Example(text=text, scheme=scheme, labels=frozenset(ids.split())) for text, _, ids in rows
    ]


def written_techniques(folder: Path, split: Split) -> list[Example]:
    return _labelled(_lines(folder, "techniques_*.txt", split), "attack")


def written_topics(folder: Path, split: Split) -> list[Example]:
    return _labelled(_lines(folder, "topics_*.txt", split), "topic")
