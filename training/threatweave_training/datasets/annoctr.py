"""AnnoCTR: English reports with names, and ATT&CK links by sentence."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from threatweave_training.datasets.bio import (
    Sentence,
    TypeMap,
    join_tokens,
    read_sentences,
    to_example,
)
from threatweave_training.datasets.examples import OWN_DATA, Example, LabelledSpan, Split

_GENERAL: TypeMap = {
    "ORG": ("organization",),
    "LOC": ("location",),
    "SECTOR": ("sector",),
    "DATE": ("date",),
}
_ALL: TypeMap = {**_GENERAL, "GROUP": ("threat_actor",), "MALWARE": ("malware",), "TOOL": ("tool",)}
_HOLDS_CYNER_TEST_SENTENCES = "zscaler_2017-01-23_spynote"


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _lines_as_published(folder: Path) -> dict[str, str]:
    return {
        _squeeze(line): line
        for path in sorted((folder / "AnnoCTR" / "all" / "text").iterdir())
        for line in path.read_text(encoding="utf-8").split("\n")
    }


def _technique_links(folder: Path, split: Split) -> Iterator[tuple[str, str, str | None]]:
    """Each link's report, its sentence, and its technique if it names one."""
    root = folder / "AnnoCTR"
    if split == "train":
        paths = sorted((root / "all" / "linking_mitre_only").iterdir())
    else:
        paths = [root / "linking_mitre_only" / f"{split}.jsonl"]
    for path in paths:
        for line in filter(None, path.read_text(encoding="utf-8").split("\n")):
            link = json.loads(line)
            technique = link["label_link"].partition("/techniques/")[2].strip("/").replace("/", ".")
            sentence = link["_context_left"] + link["mention"] + link["_context_right"]
            yield link["document"], sentence, technique or None


def _numbered_sentences(path: Path) -> Iterator[tuple[str, Sentence]]:
    number = 0
    for sentence in read_sentences(path, "\t"):
        if sentence[0][0] == "<DOCSTART>":
            number += 1
        else:
            yield f"{path.stem}-{number}", sentence


def _as_published(sentence: Sentence, lines: dict[str, str]) -> str:
    joined = join_tokens(sentence, " ")
    has_spaced_token = len(joined.split()) != len(sentence) or joined != " ".join(joined.split())
    line = lines.get(_squeeze(joined), joined)
    return joined if has_spaced_token or not all(token in line for token, _ in sentence) else line


def annoctr(folder: Path, split: Split) -> list[Example]:
    """Tokens joined by spaces; two training sentences in three keep the report's own spacing."""
    techniques = defaultdict(set)
    for _, text, technique in _technique_links(folder, split):
        if technique:
            techniques[_squeeze(text)].add(technique)
    lines = _lines_as_published(folder) if split == "train" else {}
    examples = []
    path = folder / "AnnoCTR" / "ner_bio" / f"{split}.bio"
    for index, (document, sentence) in enumerate(_numbered_sentences(path)):
        text = _as_published(sentence, lines if index % 3 else {})
        labels = frozenset(techniques.get(_squeeze(text), ()))
        examples.append(replace(to_example(sentence, text, _ALL, document), labels=labels))
    return examples


def _with_names(example: Example, names: Mapping[str, str], pattern: re.Pattern[str]) -> Example:
    """A listed name outranks the corpus's own mark, which had no such type to choose."""
    added = [
        LabelledSpan(*match.span(), tuple(names[match[0]].split("/")))
        for match in pattern.finditer(example.text)
        if match[0] in names
    ]
    kept = [
        span
        for span in example.spans
        if not any(span.start < new.end and new.start < span.end for new in added)
    ]
    complete = example.complete_types | {"threat_actor", "malware", "tool"}
    return replace(example, spans=tuple(sorted(kept + added)), complete_types=complete)


def annoctr_extended(folder: Path, split: Split) -> list[Example]:
    """The further reports, whose threats' names are marked from our model-labelled lists."""
    if split != "train":
        return []
    lines, examples = _lines_as_published(folder), []
    for row in (OWN_DATA / "annoctr_names.tsv").read_text(encoding="utf-8").split("\n"):
        stem, *entries = row.split("\t")
        if not stem or stem.startswith(_HOLDS_CYNER_TEST_SENTENCES):
            continue
        names = dict(entry.rsplit("=", 1) for entry in entries)
        choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        # The first two choices step over addresses and paths.
        pattern = re.compile(rf"https?:\S+|\]\(\S+|(?<![\w./\\])(?:{choices})(?!\.?\w)")
        path = folder / "AnnoCTR" / "all" / "ner_bio" / f"{stem}.bio"
        for document, sentence in _numbered_sentences(path):
            example = to_example(sentence, _as_published(sentence, lines), _GENERAL, document)
            examples.append(_with_names(example, names, pattern))
    return examples


def annoctr_reports(folder: Path, split: Split) -> list[Example]:
    """Whole reports as published, each with all its techniques."""
    techniques: dict[str, set[str | None]] = defaultdict(set)
    for document, _, technique in _technique_links(folder, split):
        techniques[document].add(technique)
    texts = folder / "AnnoCTR" / "all" / "text"
    return [
        Example(
            text=(texts / f"{document}.txt").read_text(encoding="utf-8"),
            document=document,
            labels=frozenset(filter(None, found)),
        )
        for document, found in techniques.items()
    ]
