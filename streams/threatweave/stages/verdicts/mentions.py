"""How a document presents each mention of a value: the passages around it, and what they say."""

import re
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Span
from threatweave.domain.entities import HASH_TYPES, Finding
from threatweave.stages.verdicts.cues import Sense, cues_in, senses_in
from threatweave.stages.verdicts.lines import (
    MaskedLine,
    Passage,
    is_file,
    passage,
)
from threatweave.stages.verdicts.phrases import FILE_MARK, VALUE_MARK, Words, reading_length
from threatweave.text.sentences import split_sentences

Zone = Literal["before", "after", "column", "row", "stanza", "lead", "closing", "heading"]
"""Where a passage stands to a value, from the nearest to the farthest."""

_ANCHOR_END = re.compile(r"[^\[\]\n]{0,3}\]\(")
_CONTEXT = 320
LONGEST_LABEL = 6
_GLUE = (Sense.COMMA, Sense.CONJUNCTION, Sense.DIGEST, Sense.COLON, Sense.ASIDE)
_CLAUSE_WORDS = (Sense.LINK, Sense.ACTION, Sense.TRAFFIC, Sense.COPULA, Sense.RELATIVE)


class Presentation(NamedTuple):
    finding: Finding
    line: MaskedLine
    zones: dict[Zone, list[Passage]]
    """Each has its nearest passage first."""
    is_listed: bool
    """It heads its line or stands in a table, as opposed to prose."""
    text: str
    """The document's."""
    wording: int
    """The same for mentions that read alike, as those of one list do."""

    @property
    def is_anchor(self) -> bool:
        """It ends the text of a Markdown link."""
        return bool(_ANCHOR_END.match(self.text, self.finding.end))

    @property
    def is_capitalised(self) -> bool:
        """As a firm's name is: "Hunt.io"."""
        start, end = self.finding.start, self.finding.end
        is_capital = self.text[start].isupper() and self.text[end - 1].islower()
        return self.finding.type == "domain" and is_capital

    @property
    def is_wildcard(self) -> bool:
        """It stands for all the names under it."""
        return self.text.endswith(("*.", "*[.]"), 0, self.finding.start)

    @property
    def is_shy(self) -> bool:
        """A mail address, spelled out as people do to keep spam away: "ann [at] example.org"."""
        finding = self.finding
        if finding.type != "email" or not finding.defanged:
            return False
        written = self.text[finding.start : finding.end]
        has_words = sum(map(str.isalpha, written)) > sum(map(str.isalpha, finding.value))
        return "[.]" not in written and (has_words or "#" in written)

    @property
    def list_start(self) -> int:
        """The same for the values under one lead, or else in one line."""
        leads = self.zones["lead"] if self.is_listed else []
        return leads[0].end if leads else self.line.passage.start

    def words(self, zone: Zone) -> Words:
        """Those of the zone's nearest passage."""
        return self.zones[zone][0].words if self.zones[zone] else ()


def nested(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Each outermost finding, followed by those inside it."""
    groups: list[list[Finding]] = []
    for finding in sorted(findings, key=lambda finding: (finding.start, -finding.end)):
        if groups and finding.start < groups[-1][0].end:
            groups[-1].append(finding)
        else:
            groups.append([finding])
    return groups


def is_within(spans: Sequence[Span], finding: Finding) -> bool:
    """`spans` are in order."""
    place = bisect_right(spans, finding.start, key=lambda span: span.start) - 1
    return place >= 0 and finding.start < spans[place].end


def read_mentions(
    doc: Doc, text: str, lines: Iterable[MaskedLine], values: Sequence[Finding]
) -> Iterator[Presentation]:
    """`text` is masked, and `lines` have their outline."""
    wordings: dict[Hashable, int] = {}
    for line in lines:
        is_listed, sentences = None, _sentences_of(text, line)
        for run in _runs(text, line, values[line.values]):
            whole = Span(run[0].start, run[-1].end)
            zones = _zones(text, line, sentences, whole)
            is_listed = _is_listed(line, zones, is_listed)
            # A remark in brackets is on the last value alone, or on a file with its hashes.
            is_shared = zones["after"][0].words[:1] != ("(",)
            is_shared |= sum(map(is_file, run)) == 1
            for finding in run:
                own = zones if is_shared or finding.end == whole.end else zones | {"after": []}
                own = own if _stanza_describes(finding, line) else own | {"stanza": []}
                wording = (
                    *(finding.type, finding.defanged, is_listed, id(line.header)),
                    *[tuple([each.words for each in zone]) for zone in own.values()],
                )
                number = wordings.setdefault(wording, len(wordings))
                yield Presentation(finding, line, own, is_listed, doc.text, number)


def _sentences_of(text: str, line: MaskedLine) -> list[Span]:
    """With their parts on the lines around. A row has none, and nor has a list's entry."""
    start, end, _ = line.passage
    may_go_on = text[start].islower()
    if line.cells or not (line.is_prose or may_go_on):
        return []
    start = max(0, start - _CONTEXT * may_go_on)
    # As capitals, the marks can begin a sentence.
    part = text[start : end + _CONTEXT].replace(VALUE_MARK, "V").replace(FILE_MARK, "F")
    return [Span(start + each.start, start + each.end) for each in split_sentences(part)]


def _stanza_describes(finding: Finding, line: MaskedLine) -> bool:
    """A stanza with a field for a hash is about that file, and not about the addresses in it."""
    fields = (each for each in line.stanza if not each.is_prose)
    is_on_a_file = any(each.types.intersection(HASH_TYPES) for each in fields)
    return finding.type in HASH_TYPES or is_file(finding) or not is_on_a_file


def _runs(text: str, line: MaskedLine, values: Sequence[Finding]) -> Iterator[list[Finding]]:
    """The values of "A, B and C" share the words before and after them, as do "F (MD5: H)"."""

    def cell(value: Finding) -> int:
        return bisect_right(line.cells, value.start, key=lambda each: each.start)

    run: list[Finding] = []
    for value in values:
        if run and not (cell(run[-1]) == cell(value) and _is_glue(text, run[-1], value)):
            yield run
            run = []
        run.append(value)
    if run:
        yield run


def _is_glue(text: str, first: Finding, second: Finding) -> bool:
    words = passage(text, first.end, second.start).words
    glue = sum(end - start for sense, start, end in cues_in(words) if sense in _GLUE)
    is_pair = {is_file(first), is_file(second)} == {True, False}
    return glue + sum(map(str.isdigit, words)) >= len(words) and (is_pair or "-" not in words)


def _zones(
    text: str, line: MaskedLine, sentences: Sequence[Span], run: Span
) -> dict[Zone, list[Passage]]:
    column, row, leads, closing = [], [], list(line.leads), line.closing
    start, end, _ = line.passage
    if line.cells:
        place = bisect_right(line.cells, run.start, key=lambda cell: cell.start) - 1
        start, end, _ = line.cells[place]
        column = list(line.header[place : place + 1])
        row = line.cells[:place] + line.cells[place + 1 :]
    elif sentences:
        first, last = (
            bisect_right(sentences, position, key=lambda span: span.start) - 1
            for position in (run.start, run.end - 1)
        )
        is_wrapped = "\n" in text[max(sentences[first].start, start - _CONTEXT) : start]
        if is_wrapped:
            start = sentences[first].start
        if line.is_prose and not (line.key and run.start - start < _CONTEXT / 8):
            if sentences[last].end < end and (following := sentences[last + 1 : last + 2]):
                position = following[0].start
                closing = [passage(text, position, min(following[0].end, position + _CONTEXT))]
            if sentences[first].start > start and first:
                earlier = sentences[first - 1]
                leads = [passage(text, max(earlier.start, earlier.end - _CONTEXT), earlier.end)]
            start, end = max(start, sentences[first].start), sentences[last].end
    return {
        "before": [passage(text, max(start, run.start - _CONTEXT), run.start)],
        "after": [passage(text, run.end, max(run.end, min(end, run.end + _CONTEXT)))],
        "column": column,
        "row": row,
        "stanza": [each.passage for each in line.stanza if each is not line],
        "lead": leads,
        "closing": closing,
        "heading": list(line.headings),
    }


def _is_listed(line: MaskedLine, zones: dict[Zone, list[Passage]], earlier: bool | None) -> bool:
    """`earlier` is the answer for the run before it in its line."""
    before, after = zones["before"][0].words, zones["after"][0].words
    if line.cells:
        return True
    if earlier is not None:
        return earlier and not line.is_prose
    is_label = before[-1:] in ((":",), ("-",)) and reading_length(before) <= 2 * LONGEST_LABEL
    is_label &= not line.is_prose or before.count("(") == before.count(")")
    if not is_label and (
        reading_length(before) > LONGEST_LABEL / 2 or senses_in(before).intersection(_CLAUSE_WORDS)
    ):
        return False
    return is_label or not (line.is_prose and after and after[0].isalpha())
