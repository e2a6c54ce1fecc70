"""A document's lines, with its values masked, and the shape of each: heading, row, field, prose."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.entities import Finding
from threatweave.domain.rule_types import rule_type
from threatweave.stages.verdicts.phrases import (
    FILE_MARK,
    PADDING,
    VALUE_MARK,
    Words,
    reading_length,
    words_of,
)
from threatweave.stages.verdicts.sections import SectionKind, is_ornament
from threatweave.text.placeholders import without
from threatweave.text.spacing import evenly_spaced

_MARKUP = re.compile(
    r"!\[[^\]\n]{0,200}+\]|(?<=\])\(\0[^)\n]{0,500}+\)|\*\*++|`++|\\(?=[\W_])|<br ?/?>|&lt;br&gt;"
)
_LINE = re.compile(r"^[ \0]*+[^ \0\n][^\n]*", re.MULTILINE)
_BULLET = re.compile(
    r"[\s>]*+(?:[-*+•·]+ |\0*+(?:\d{1,3}[.)] |[(（]?[\d一二三四五六七八九十]{1,2}[)）、](?!\d)))?"
)
_HEADING_MARK = re.compile(r"(#{1,6}|={1,6}) ")
_FIELD_OR_ROW = re.compile(r".{0,30}[:：]|.*[|\t]")
# A page's number, or an entry that the rules did not take for a value. It does not end a list.
_STRAY = re.compile(r"(?:[\w-]++(?:\.[\w-]++)++|\d++/\d++) *+", re.ASCII)
_CELL_BORDER = re.compile(r"\||\t|(?<=\S)  +(?=\S)")
_SURE_BORDER = re.compile(r"\t|(?<!\S)\||\|(?!\S)")
_FULL_STOP = re.compile(r"[.。!?！？][\s\0\"”’)*]*\Z")
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_LONGEST_KEY = 5
_LONGEST_LABEL = 12
_MOST_CELLS = 16
_MOST_WORDS = 600
_SHORT_LINE = 160
_REACH_DOWN = 400
_MOST_LABELS = 5


class Passage(NamedTuple):
    start: int
    end: int
    words: Words


@dataclass(slots=True, eq=False)
class MaskedLine:
    passage: Passage
    cells: list[Passage]
    """Empty unless it is a table's row."""
    key: Words
    """The words before the colon of `Size: 12 KB`, or the first of two cells."""
    values: slice
    """Which of the document's values stand in it."""
    types: set[str]
    """Of those values."""
    has_value: bool
    """Other than a file's name or path, which also stand in labels and notes."""
    level: int | None
    """Of a heading that has markup."""
    indent: int
    is_after_gap: bool
    is_prose: bool
    is_defanged: bool

    # The outline fills these.
    section: SectionKind = "other"
    is_in_rule: bool = False
    """Inside a YARA rule or the like."""
    is_interrupted: bool = False
    """Prose has come between the section's list and this line."""
    headings: tuple[Passage, ...] = ()
    leads: tuple[Passage, ...] = ()
    """What opens the list that it is in. Both have the nearest first."""
    header: Sequence[Passage] = ()
    stanza: list["MaskedLine"] = field(default_factory=list)
    """The lines that describe the same thing, itself among them."""
    closing: list[Passage] = field(default_factory=list)
    """The sentence after its list, if there is one."""

    @property
    def words(self) -> Words:
        return self.passage.words


def is_file(finding: Finding) -> bool:
    return finding.type == "file_name" or rule_type(finding.type).syntax in ("path", "registry")


def passage(text: str, start: int, end: int) -> Passage:
    """Of a very long one, only the words at its ends: many values may ask what it says."""
    words = words_of(text[start:end]) if start < end else ()
    is_long = len(words) > _MOST_WORDS
    return Passage(start, end, words[: _MOST_WORDS - 80] + words[-80:] if is_long else words)


def masked_text(doc: Doc, values: Sequence[Finding], links: Sequence[Finding]) -> str:
    """As long as the text, with a mark for each value, and without links, markup and asides."""
    text = without(evenly_spaced(doc.text), doc.asides)
    marks = {found: FILE_MARK if is_file(found) else VALUE_MARK for found in values}
    parts, position = [], 0
    for found in sorted([*values, *links], key=lambda each: each.start):
        mark = marks.get(found, PADDING).ljust(found.end - found.start, PADDING)
        parts += [text[position : found.start], mark]
        position = found.end
    text = "".join([*parts, text[position:]])
    return _MARKUP.sub(_padded, text)


def _padded(markup: re.Match[str]) -> str:
    has_value = VALUE_MARK in markup[0] or FILE_MARK in markup[0]
    return markup[0] if has_value else PADDING * len(markup[0])


def _near(spans: list[tuple[int, int]], places: Sequence[int], reach: int) -> set[int]:
    """The numbers of the short lines within reach of a place, and of the paragraphs next to it."""
    near: set[int] = set()
    starts, done = [start for start, _ in spans], 0
    for place in places:
        line = bisect_right(starts, place) - 1
        first = max(done, bisect_left(starts, place - reach))
        done = bisect_left(starts, place + _REACH_DOWN)
        near.update(n for n in range(first, done) if spans[n][1] - spans[n][0] <= _SHORT_LINE)
        above = (n for n in range(line - 1, line - _MOST_LABELS, -1) if n not in near)
        near.update((next(above, line), line, line + 1))
    return near


def read_lines(
    doc: Doc, text: str, values: Sequence[Finding], places: Sequence[int], reach: int
) -> Iterator[MaskedLine]:
    """The masked text's headings and its lines around the places, but for those without words."""
    levels = {
        e.start: _HEADING_LEVELS[e.tag] for e in doc.parsed.elements if e.tag in _HEADING_LEVELS
    }
    starts, last_end = [found.start for found in values], 0
    spans = [match.span() for match in _LINE.finditer(text)]
    near = _near(spans, places, reach)
    for number, (start, end) in enumerate(spans):
        mark = _HEADING_MARK.match(text, start, end)
        if not (number in near or mark or start in levels):
            last_end = end
            continue
        bullet = _BULLET.match(text, start, end)
        assert bullet
        whole = _line_passage(text, (mark or bullet).end(), end)
        within = slice(bisect_left(starts, start), bisect_left(starts, end))
        held = values[within]
        if not (whole.words and (held or any(word[0].isalnum() for word in whole.words))):
            continue
        if not held and _STRAY.fullmatch(text, whole.start, end):
            last_end = end
            continue
        cells = _cells(text, whole)
        yield MaskedLine(
            passage=whole,
            cells=cells,
            key=_key(whole.words, cells),
            values=within,
            types={found.type for found in held},
            has_value=not all(map(is_file, held)),
            level=len(mark[1]) if mark and not held else levels.get(start),
            indent=len(bullet[0].rstrip("0123456789.) ") or bullet[0]),
            is_after_gap=text.count("\n", last_end, start) > 1,
            is_prose=not cells and _is_prose(whole.words, text[max(start, end - 40) : end]),
            is_defanged=any(found.defanged and found.type != "email" for found in held),
        )
        last_end = end


def _line_passage(text: str, start: int, end: int) -> Passage:
    """Of a paragraph, only the ends are needed: its sentences are read one by one."""
    if end - start < 3 * _SHORT_LINE or _FIELD_OR_ROW.match(text, start, end):
        return passage(text, start, end)
    ends = f"{text[start : start + _SHORT_LINE]} {text[end - _SHORT_LINE : end]}"
    words = words_of(ends)
    return (
        Passage(start, end, words) if len(words) > 2 * _LONGEST_LABEL else passage(text, start, end)
    )


def _cells(text: str, line: Passage) -> list[Passage]:
    written = text[line.start : line.end]
    if "|" not in written and "\t" not in written and "  " not in written:
        return []
    borders = list(_CELL_BORDER.finditer(text, line.start, line.end))
    # Prose has double spaces too, and bars in the strings that it quotes.
    if reading_length(line.words) > _LONGEST_LABEL and not _SURE_BORDER.search(written):
        return []
    borders = [border for border in borders if border[0] in "|\t"] or borders
    if not 0 < len(borders) <= _MOST_CELLS:
        return []
    starts = [line.start, *(border.end() for border in borders)]
    ends = [*(border.start() for border in borders), line.end]
    cells = [passage(text, start, end) for start, end in zip(starts, ends, strict=True)]
    if borders[0][0] == "|":
        cells = cells[not cells[0].words : None if cells[-1].words else -1]
    return cells


def _key(words: Words, cells: list[Passage]) -> Words:
    if cells:
        key = cells[0].words if len(cells) == 2 and cells[1].words else ()
    else:
        key = words[: words.index(":")] if ":" in words[:-1] else ()
    is_key = key and reading_length(key) <= _LONGEST_KEY and VALUE_MARK not in key
    return key if is_key and not is_ornament(key) else ()


def _is_prose(words: Words, ending: str) -> bool:
    length = reading_length(list(filter(str.isalnum, words))) - sum(map(str.isdigit, words))
    return length > _LONGEST_LABEL or (length > 3 and bool(_FULL_STOP.search(ending)))
