"""Ties each line to the other lines that speak of it: its section, its list's lead, its stanza."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from threatweave.domain.entities import HASH_TYPES
from threatweave.stages.verdicts.cues import ACCUSING, Sense, cues_in, senses_in
from threatweave.stages.verdicts.lines import MaskedLine, Passage, passage
from threatweave.stages.verdicts.phrases import FILE_MARK, VALUE_MARK, Words, reading_length
from threatweave.stages.verdicts.sections import SectionKind, section_opened_by
from threatweave.text.sentences import split_sentences

# A heading without markup may be an entry in a table of contents, so its section also ends where
# this many characters pass without a value.
LONGEST_PAUSE: dict[SectionKind, int] = {"indicators": 1500, "references": 400, "footer": 600}
_RULE_START = re.compile(
    r"\s*(?:private |global )?rule \w+|\s*(?:strings|detection|logsource):\s*$"
)
_RULE_LINE = re.compile(r"[\s\0]*(?:\$\w* *=|alert (?:tcp|udp|http|dns|tls|ip) |\| *where )")
_LONGEST_HEADING = 14
_LONGEST_STANZA = 20
_MOST_LEADS = 3
_BARE = {Sense.INVENTORY, Sense.DIGEST, Sense.FILE, Sense.CONJUNCTION, Sense.COLON, Sense.STOP}


def draw_outline(text: str, lines: Sequence[MaskedLine]) -> None:
    """Fills the lines' remaining fields. `text` is the masked one."""
    _mark_sections(lines)
    _mark_rules(text, lines)
    _mark_headers(lines)
    notes = _mark_stanzas(lines)
    _mark_leads(text, [line for line in lines if line not in notes])


def is_bare(words: Words) -> bool:
    """Whether a label only says which type of value follows, as "SHA-256:" does."""
    return sum(end - start for sense, start, end in cues_in(words) if sense in _BARE) == len(words)


def _mark_sections(lines: Sequence[MaskedLine]) -> None:
    section: SectionKind = "other"
    opener: MaskedLine | None = None
    headings: list[MaskedLine] = []
    last_seen, has_list, is_interrupted = 0, False, False
    for line in lines:
        kind = _opened_by(line)
        if line.level:
            headings = [line, *(each for each in headings if (each.level or 0) < line.level)]
        is_within = bool(opener and opener.level and (line.level or 7) > opener.level)
        if kind or (line.level and opener and opener.level and not is_within):
            section, opener = kind or "other", opener if is_within else line
            last_seen, has_list, is_interrupted = line.passage.end, False, False
        elif line.level and is_within and opener:
            section = _opened_by(opener) or "other"
        is_marked = section == "indicators" and opener and opener.level
        if not is_marked and line.passage.start - last_seen > LONGEST_PAUSE.get(section, 0):
            section = "other"
        senses = senses_in(line.words) if section == "indicators" else set()
        if line.is_prose and not line.types and line.words[-1] != ":":
            is_interrupted |= has_list and Sense.POINTER not in senses
        elif (
            line.is_defanged
            or line.types.intersection(HASH_TYPES)
            or senses & ACCUSING
            or (not line.types and Sense.INVENTORY in senses)
        ):
            is_interrupted = False
        line.section, line.is_interrupted = section, is_interrupted
        line.headings = tuple(each.passage for each in headings[:_MOST_LEADS])
        if line.types:
            last_seen, has_list = line.passage.end, True


def _opened_by(line: MaskedLine) -> SectionKind | None:
    # Of a table's heading row, only the first cell is read.
    words = line.cells[0].words if line.cells else line.words
    if len(words) > 2 * _LONGEST_HEADING or reading_length(words) > _LONGEST_HEADING:
        return None
    kind = section_opened_by(words)
    if line.cells:
        return kind if kind == "indicators" and not line.types else None
    return None if kind == "indicators" and (line.is_prose and words[-1] != ":") else kind


def _mark_rules(text: str, lines: Sequence[MaskedLine]) -> None:
    is_open = False
    for before, line in zip([None, *lines], lines, strict=False):
        start, end, _ = line.passage
        gap = text[before.passage.end : start] if before else ""
        if "}" in gap or line.level or (line.is_after_gap and not (line.indent or line.key)):
            is_open = False
        is_open |= bool(_RULE_START.match(text, start, end))
        line.is_in_rule = is_open or bool(_RULE_LINE.match(text, start, end))


def _mark_headers(lines: Sequence[MaskedLine]) -> None:
    header: Sequence[Passage] = ()
    has_rows = False
    for line in lines:
        if len(line.cells) < 2:
            # A wrapped row leaves a short line in the table.
            header = () if line.is_after_gap or line.is_prose or line.level else header
        elif line.types:
            line.header, has_rows = (header if len(header) == len(line.cells) else ()), True
        elif not header or (has_rows and (line.is_after_gap or len(header) != len(line.cells))):
            header, has_rows = line.cells, False


def _mark_stanzas(lines: Sequence[MaskedLine]) -> set[MaskedLine]:
    """Returns the lines that are only notes on another line's value."""
    stanzas: list[list[MaskedLine]] = []
    do_notes_follow = False
    for line, following in zip_longest(lines, lines[1:]):
        if line.level or line.is_prose:
            do_notes_follow &= not line.level and bool(stanzas and stanzas[-1][-1].types)
        elif len(line.words) <= 2 and senses_in(line.words) == {Sense.NOTES_HEADING}:
            do_notes_follow = True
        stanza = stanzas[-1] if stanzas else []
        if not _continues(stanza, line, following, do_notes_follow):
            stanzas.append([line])
        elif line.has_value and not stanza[0].key and line.types & stanza[0].types:
            # The fields between the two values open the second one's stanza.
            stanzas[-1:] = [stanza[:1], [*stanza[1:], line]]
        else:
            stanza.append(line)
    notes: set[MaskedLine] = set()
    for stanza in stanzas:
        for line in stanza:
            line.stanza = stanza
        if any(line.has_value for line in stanza) or stanza[0].types:
            notes.update(line for line in stanza if not line.types)
    return notes


def _continues(
    stanza: list[MaskedLine], line: MaskedLine, following: MaskedLine | None, do_notes_follow: bool
) -> bool:
    if not 0 < len(stanza) < _LONGEST_STANZA or line.level or line.section != stanza[0].section:
        return False
    first = stanza[0]
    if not (first.key or (first.types and not first.is_prose)):
        return False
    if line.key:
        # Some pages leave a blank line after every line.
        is_loose = len(stanza) == 1 or stanza[1].is_after_gap
        is_new = all(line.key != each.key for each in stanza)
        return is_new and (is_loose or not line.is_after_gap)
    if line.has_value or line.cells or line.words[-1] == ":" or is_bare(line.words):
        return False
    if do_notes_follow:
        return True
    is_closing = not line.is_prose and (following is None or following.is_after_gap)
    is_nested = line.indent > first.indent or line.words[0] in ("(", "-")
    return not line.is_after_gap and not line.types and (is_nested or is_closing)


def _mark_leads(text: str, lines: Sequence[MaskedLine]) -> None:
    leads: tuple[Passage, ...] = ()
    pending: list[MaskedLine | Passage] = []
    """A line stands for its last sentence, which is found only if it does lead to a value."""
    closing: list[Passage] = []
    is_tight = False
    for line, following in zip_longest(lines, lines[1:]):
        if line.types:
            if pending:
                found = [p if isinstance(p, Passage) else _sentence(text, p, -1) for p in pending]
                leads, is_tight, closing = _joined(found, leads), not line.is_after_gap, []
            elif is_tight and line.is_after_gap and not line.key:
                leads, closing = (), []
            line.leads, line.closing, pending = leads, closing, []
            if _opens_a_list(line, following):
                kept = [] if line.is_prose else [p for p in leads if FILE_MARK not in p.words]
                pending = [line, *kept]
            elif line.is_prose and not line.key and line.words[0] != VALUE_MARK:
                leads, closing = (), []
            continue
        if not pending and not closing and not line.level:
            closing.append(_sentence(text, line, 0))
        above = [] if line.level else pending
        if line.is_prose:
            # Among indicators, a caution may stand between a list and its label.
            labels = (p for p in above[:1] if isinstance(p, MaskedLine) and not p.is_prose)
            above = [*labels] if line.section == "indicators" else []
        pending = [line, *above[: _MOST_LEADS - 1]]


def _joined(pending: list[Passage], earlier: tuple[Passage, ...]) -> tuple[Passage, ...]:
    """A bare label takes the place of its like: "SHA-1" after "MD5" stays under their heading."""
    if earlier and is_bare(earlier[0].words) and all(is_bare(each.words) for each in pending):
        is_new_file = any(FILE_MARK in each.words for each in pending)
        kept = (each for each in earlier if not (is_new_file and FILE_MARK in each.words))
        pending = [pending[0], *(each for each in kept if not is_bare(each.words))]
    return tuple(pending[:_MOST_LEADS])


def _opens_a_list(line: MaskedLine, following: MaskedLine | None) -> bool:
    """A line with a value may be a lead too, as a file's name over its hashes is."""
    if line.words[-1] == ":":
        return True
    is_over_hash = bool(following and following.types and following.types.issubset(HASH_TYPES))
    return is_over_hash and not line.has_value and FILE_MARK in line.words and not line.key


def _sentence(text: str, line: MaskedLine, place: int) -> Passage:
    start, end, words = line.passage
    sentences = split_sentences(text[start:end]) if line.is_prose else []
    if sentences:
        start, end, words = passage(
            text, start + sentences[place].start, start + sentences[place].end
        )
    return Passage(start, end, words[-80:] if place else words[:80])
