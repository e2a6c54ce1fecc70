"""How a document presents each mention of a value."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from threatweave.domain.documents import ParsedText
from threatweave.domain.entities import Finding
from threatweave.stages.verdicts.cues import Cue, cue_after, cue_before
from threatweave.stages.verdicts.sections import Kind, Sections

_CONTEXT = 240
_SENTENCE_END = re.compile(
    r"[。！？.!?](?:(?<=[。！？])|(?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)[\"”’*)]*\s)"
)
# A line break ends a sentence unless the line was only wrapped.
_HARD_BREAK = re.compile(r"\n\s*\n|\n(?=\W*[A-ZА-Я\u3400-\u9fff])")
_LIST_GLUE = re.compile(r"(?:[\W\d_]|\b(?:and|or|port)\b|[和及或与]|以及|端口)*")
_SMALL_WORD = "(?i:at|on|in|from|to|the|see|visit|our|and|of|by|via|is|are|was|with|for)"
_FEW_WORDS = rf"(?:\b(?!{_SMALL_WORD}\b)[A-Za-z][\w&/-]{{0,15}}+ ?){{1,3}}"
_LABEL = re.compile(
    rf"[\W\d]*+(?:[^\n:：]{{1,24}}[:：]|[\u3400-\u9fff]{{1,4}}|{_FEW_WORDS})?[\W_]*+"
)
_WRAPPED = re.compile(rf"\b{_SMALL_WORD} *\Z")
_SPELLED_OUT = re.compile(r"\b(?:at|dot)\b|[#＃艾]", re.I)
_CLICKABLE = ("url", "domain", "email")
_LONGEST_ROW = 200
_LONGEST_HEADING = 40


class Presentation(NamedTuple):
    finding: Finding
    section: Kind
    cue: Cue | None
    is_listed: bool
    """It heads its line or stands in a table, as opposed to prose."""
    is_spelled_out: bool
    """Written as "name [at] example [dot] org", which people also do to keep spam away."""
    is_link: bool
    """It is the live target of an HTML or Markdown link."""
    within: Finding | None
    """The longer value that it is part of, as a host is of a URL."""

    @property
    def is_defanged(self) -> bool:
        return self.finding.defanged or bool(self.within and self.within.defanged)


def read_mentions(parsed: ParsedText, findings: Sequence[Finding]) -> Iterator[Presentation]:
    """Cues are read only between values, so a word in a URL's path is never one."""
    text, sections = parsed.text, Sections(parsed)
    link_starts = [link.start for link in parsed.links]
    groups = _nested(findings)
    previous: Presentation | None = None
    carried: Cue | None = None
    for place, (outer, *inner) in enumerate(groups):
        gap_start = previous.finding.end if previous else 0
        gap_end = groups[place + 1][0].start if place + 1 < len(groups) else len(text)
        before = text[max(gap_start, outer.start - _CONTEXT) : outer.start]
        after = text[outer.end : min(gap_end, outer.end + _CONTEXT)]
        is_listed = _is_listed(before, after, previous)
        section = sections.enter(outer.start, outer.end)
        if previous and section != previous.section:
            carried = None
        carried = _lead_in(outer, before, is_listed, previous, carried)
        link = bisect_right(link_starts, outer.start) - 1
        is_link = before.endswith("](") or (link >= 0 and outer.start < parsed.links[link].end)
        previous = Presentation(
            finding=outer,
            section=section,
            cue=cue_after(after) or carried,
            is_listed=is_listed,
            is_spelled_out=outer.defanged
            and bool(_SPELLED_OUT.search(text, outer.start, outer.end)),
            is_link=is_link,
            within=None,
        )
        yield previous
        for finding in inner:
            yield previous._replace(finding=finding, within=outer)


def _nested(findings: Sequence[Finding]) -> list[list[Finding]]:
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=lambda finding: (finding.start, -finding.end)):
        if groups and finding.start < groups[-1][0].end:
            groups[-1].append(finding)
        else:
            groups.append([finding])
    return groups


def _is_listed(before: str, after: str, previous: Presentation | None) -> bool:
    above, newline, line = before.rpartition("\n")
    if "\t" in line or "|" in line:
        return True
    if previous and not newline:
        return previous.is_listed and len(line) <= 40
    if not _LABEL.fullmatch(line) or (not line and _WRAPPED.search(above[-10:])):
        return False
    rest = after.partition("\n")[0]
    if line.rstrip()[-1:].isalpha() and (rest.startswith("[") or rest.lstrip()[:1].islower()):
        return False  # "The X is...", as opposed to "MD5 X"
    return len(rest) <= 60 or not rest.lstrip()[:1].isalpha()


def _lead_in(
    finding: Finding,
    before: str,
    is_listed: bool,
    previous: Presentation | None,
    carried: Cue | None,
) -> Cue | None:
    """The cue before a value: in its own sentence, or the one that opened its list."""
    if previous and len(before) < _CONTEXT and _LIST_GLUE.fullmatch(before):
        is_new = _SENTENCE_END.search(before) or (carried is Cue.BENIGN and ":" in before)
        return carried if is_listed or not is_new else None
    read = partial(cue_before, is_clickable=finding.type in _CLICKABLE and not finding.defanged)
    if not is_listed:
        return read(_last_part(_HARD_BREAK, _last_part(_SENTENCE_END, before)))
    above, newline, line = before.rpartition("\n")
    own = read(line)
    if own not in (None, Cue.TRAFFIC):
        return own
    if previous and previous.is_listed and len(before) < _LONGEST_ROW:
        above = above.partition("\n")[2]  # The rest of the last row is about that row.
        if not above.strip():
            return own if carried is None or (carried is Cue.BENIGN and newline) else carried
    return read(_last_part(_SENTENCE_END, _introduction(above))) or own


def _introduction(above: str) -> str:
    """The last two lines, as far as they are headings, heading rows or end in a colon."""
    lines = [line for line in above.split("\n") if line.strip(" \t*|-:=`")][-2:]
    kept: list[str] = []
    for line in reversed(lines):
        words = line.strip(" *")
        is_heading = len(words) <= _LONGEST_HEADING and ": " not in words and words[-1] not in ".。"
        if not (is_heading or words[-1] in ":：|" or "\t" in words):
            break
        kept.insert(0, words)
    return " ".join(kept)


def _last_part(boundary: re.Pattern[str], text: str) -> str:
    return boundary.split(text)[-1]
