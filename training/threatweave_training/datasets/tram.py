"""TRAM: whole reports with technique spans. It has no split, so a hash of the name gives one."""

import json
import re
import zlib
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from threatweave.text.sentences import split_sentences
from threatweave_training.datasets.examples import Example, Split, without_repeats

_TECHNIQUE = re.compile(r"\((T\d{4}(?:\.\d{3})?)\)")
_SPLITS: tuple[Split, ...] = ("test", "test", "dev", *("train",) * 9)
# Its labellers looked for a short list of techniques; the others are marked only by chance.
_SOUGHT_FROM = 10


def tram(folder: Path, split: Split) -> list[Example]:
    reports = []
    for path in sorted((folder / "data/training/tram2_data/mjson_files").iterdir()):
        report = json.loads(path.read_bytes())
        marks = [
            (start, end, match[1])
            for group in report["asets"]
            if (match := _TECHNIQUE.search(group["type"]))
            for start, end, *_ in group["annots"]
        ]
        reports.append((path.stem, report["signal"], marks))
    counts = Counter(technique for _, _, marks in reports for _, _, technique in marks)
    sought = frozenset(technique for technique, count in counts.items() if count >= _SOUGHT_FROM)
    return [
        Example(
            text=text[sentence.start : sentence.end],
            document=name,
            labels=frozenset(
                technique
                for start, end, technique in marks
                if start < sentence.end and sentence.start < end
            ),
            complete_labels=sought,
        )
        for name, text, marks in reports
        if _SPLITS[zlib.crc32(name.encode()) % len(_SPLITS)] == split
        for sentence in split_sentences(text)
    ]


def tram_sentences(folder: Path, split: Split) -> list[Example]:
    """The sentences that have a technique, each as a text of its own."""
    return without_repeats(replace(row, document="") for row in tram(folder, split) if row.labels)
