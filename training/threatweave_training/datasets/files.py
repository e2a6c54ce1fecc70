"""A user's own BIO and JSON Lines files."""

import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from threatweave.domain.errors import BadInputError, SetupError
from threatweave.ingest.decoding import decode_text
from threatweave_training.datasets.bio import Sentence, to_example
from threatweave_training.datasets.examples import Example, LabelledSpan, Split, sentences_of

OWN_SCHEME = "own"
_DEV_EVERY = 8
_TAG = re.compile(r"([BIESLUM])[-_](.+)|O", re.IGNORECASE)
_UNSPACED = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")


class _Span(Struct):
    start: int
    end: int
    label: str


class _Line(Struct):
    text: str
    spans: list[_Span] | None = None
    labels: list[str] | None = None


def _from_json(line: str) -> Example:
    row = msgspec.json.decode(line, type=_Line)
    if row.spans is None and row.labels is None:
        raise ValueError("it has neither `spans` nor `labels`")
    spans = sorted(LabelledSpan(span.start, span.end, (span.label,)) for span in row.spans or ())
    if not all(0 <= start < end <= len(row.text) for start, end, _ in spans):
        raise ValueError("a span is empty or lies outside the text")
    if any(earlier.end > later.start for earlier, later in pairwise(spans)):
        raise ValueError("two spans overlap")
    labels = None if row.labels is None else frozenset(row.labels)
    return Example(text=row.text, spans=tuple(spans), scheme=OWN_SCHEME, labels=labels)


def _tagged_token(line: str) -> tuple[str, str]:
    *columns, tag = line.split("\t" if "\t" in line.strip() else None)
    if not (match := _TAG.fullmatch(tag.strip())):
        raise ValueError("its last column is not a tag such as B-NAME, I-NAME or O")
    # BIOES and BILOU say the same with more letters.
    position = "B" if (match[1] or "").upper() in "BSU" else "I"
    return columns[0] if columns else " ", f"{position}-{match[2]}" if match[2] else "O"


def _from_tokens(sentence: Sentence) -> Example:
    tokens = [token for token, _ in sentence]
    by_character = all(len(token) == 1 for token in tokens) and _UNSPACED.search("".join(tokens))
    text = tokens[0] + "".join(
        token if by_character or _UNSPACED.search(before[-1] + token[0]) else f" {token}"
        for before, token in pairwise(tokens)
    )
    return to_example(sentence, text, {tag[2:]: (tag[2:],) for _, tag in sentence if tag != "O"})


def read_lines(path: Path) -> list[str]:
    try:
        return re.split(r"\r\n?|\n", decode_text(path.read_bytes()))
    except (OSError, BadInputError) as error:
        raise SetupError(f"cannot read {path}: {error}") from error


def _examples(path: Path) -> Iterator[Example]:
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    sentence: Sentence = []
    for number, line in enumerate([*read_lines(path), ""], 1):
        try:
            if not line.strip() or line.startswith("-DOCSTART-"):
                yield from [_from_tokens(sentence)] if sentence else ()
                sentence = []
            elif is_json:
                yield _from_json(line)
            else:
                sentence.append(_tagged_token(line))
        except (ValueError, msgspec.DecodeError) as error:
            raise SetupError(f"{path}:{number}: {error}") from error


def marked_types(examples: Sequence[Example]) -> list[str]:
    return sorted({name for example in examples for span in example.spans for name in span.types})


def own_file(path: Path, split: Split) -> list[Example]:
    """An eighth of the texts is dev, and the rest train. As a test, the file counts whole."""
    examples = list(_examples(path))
    if not examples:
        raise SetupError(f"{path} holds no labelled text")
    complete = frozenset(marked_types(examples))
    examples = [
        replace(example, complete_types=complete)
        for example in examples
        if split == "test"
        or (split == "dev") == (zlib.crc32(example.text.encode()) % _DEV_EVERY == 0)
    ]
    return (
        [part for row in examples for part in sentences_of(row)] if split == "train" else examples
    )
