"""How a document presents each mention of a value: the passages around it, and what they say."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.documents import Span
from threatweave.domain.entities import HASH_TYPES, Finding
from threatweave.stages.verdicts.cues import Sense, cues_in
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

_CONTEXT = 320
_LONGEST_LABEL = 6
_GLUE = (Sense.COMMA, Sense.CONJUNCTION, Sense.DIGEST, Sense.COLON, Sense.ASIDE)
_CLAUSE_WORDS = (Sense.LINK, Sense.ACTION, Sense.TRAFFIC, Sense.COPULA, Sense.RELATIVE)


class Presentation(NamedTuple):
    finding: Finding
    inner: list[Finding]
    """The values inside it, such as a URL's host."""
    line: MaskedLine
    zones: dict[Zone, list[Passage]]
    """Each has its nearest passage first."""
    is_listed: bool
    """It heads its line or stands in a table, as opposed to prose."""
    is_anchor: bool
    """It is the text of a Markdown link."""
    is_spelled_out: bool
    """Its dots or its at sign are written as words, or as a hash sign."""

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
    doc: Doc, text: str, lines: Sequence[MaskedLine], groups: Sequence[list[Finding]]
) -> Iterator[Presentation]:
    """`text` is masked, `lines` have their outline, and `groups` are from `nested`."""
    # As capitals, the marks can begin a sentence.
    sentences = split_sentences(text.replace(VALUE_MARK, "V").replace(FILE_MARK, "F"))
    for line in lines:
        is_listed = None
        for run in _runs(text, line, groups[line.values]):
            whole = Span(run[0][0].start, run[-1][0].end)
            zones = _zones(text, line, sentences, whole)
            is_listed = _is_listed(line, zones, is_listed)
            # A remark in brackets is on the last value alone, or on a file with its hashes.
            is_shared = zones["after"][0].words[:1] != ("(",)
            is_shared |= sum(is_file(finding) for finding, *_ in run) == 1
            for finding, *inner in run:
                own = zones if is_shared or finding.end == whole.end else zones | {"after": []}
                own = own if _stanza_describes(finding, line) else own | {"stanza": []}
                is_anchor = doc.text.startswith("](", finding.end)
                is_spelled_out = finding.defanged and _is_spelled_out(doc.text, finding)
                yield Presentation(finding, inner, line, own, is_listed, is_anchor, is_spelled_out)


def _is_spelled_out(text: str, finding: Finding) -> bool:
    written = text[finding.start : finding.end]
    return "#" in written or sum(map(str.isalpha, written)) > sum(map(str.isalpha, finding.value))


def _stanza_describes(finding: Finding, line: MaskedLine) -> bool:
    """A stanza with a hash is about that file, and not about the addresses in it."""
    is_on_a_file = any(each.types.intersection(HASH_TYPES) for each in line.stanza)
    return finding.type in HASH_TYPES or is_file(finding) or not is_on_a_file


def _runs(
    text: str, line: MaskedLine, groups: Sequence[list[Finding]]
) -> Iterator[list[list[Finding]]]:
    """The values of "A, B and C" share the words before and after them, as do "F (MD5: H)"."""

    def cell(group: list[Finding]) -> int:
        return bisect_right(line.cells, group[0].start, key=lambda each: each.start)

    run: list[list[Finding]] = []
    for group in groups:
        if run and not (_is_glue(text, run[-1][0], group[0]) and cell(run[-1]) == cell(group)):
            yield run
            run = []
        run.append(group)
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
    column, row, closing = [], [], line.closing
    start, end, _ = line.passage
    if line.cells:
        place = bisect_right(line.cells, run.start, key=lambda cell: cell.start) - 1
        start, end, _ = line.cells[place]
        column = list(line.header[place : place + 1])
        row = line.cells[:place] + line.cells[place + 1 :]
    else:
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
            start, end = max(start, sentences[first].start), sentences[last].end
    return {
        "before": [passage(text, max(start, run.start - _CONTEXT), run.start)],
        "after": [passage(text, run.end, max(run.end, min(end, run.end + _CONTEXT)))],
        "column": column,
        "row": row,
        "stanza": [each.passage for each in line.stanza if each is not line],
        "lead": list(line.leads),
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
    is_label = before[-1:] in ((":",), ("-",)) and reading_length(before) <= 2 * _LONGEST_LABEL
    is_label &= not line.is_prose or before.count("(") == before.count(")")
    has_clause = any(cue.meaning in _CLAUSE_WORDS for cue in cues_in(before))
    if not is_label and (has_clause or reading_length(before) > _LONGEST_LABEL / 2):
        return False
    return is_label or not (line.is_prose and after and after[0].isalpha())
