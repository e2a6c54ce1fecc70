"""From rows of blocks to the text, with its links and asides."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from threatweave.domain.documents import ParsedText, Span
from threatweave.ingest.article import lines as article
from threatweave.ingest.article.selection import find_asides
from threatweave.ingest.draft import Address, Draft
from threatweave.ingest.html_inline import unshown_address
from threatweave.ingest.pdf.geometry import Block, Line, Row
from threatweave.ingest.pdf.values import broken_values
from threatweave.ingest.pdf.wraps import Hyphens, line_end
from threatweave.ingest.wrapped_hashes import named_lengths

_HEADING_SIZE = 1.15
_TITLE_SIZE = 1.3
"""Both are multiples of the size of the running text."""
_LONGEST_HEADING = 200
_TITLE_LINES = 30
_LONGEST_WORD = 500
_REST_OF_WORD = re.compile(r"[!-~]*[\w/=]", re.ASCII)


class _Run(NamedTuple):
    text: str
    link: str | None = None


class _Written(NamedTuple):
    """A paragraph or a table's row, which is one line of the text."""

    runs: list[_Run]
    size: float
    row: Row

    @property
    def text(self) -> str:
        return "".join(run.text for run in self.runs)


def write_text(
    rows: Sequence[Row],
    margins: Sequence[Line],
    body_size: float,
    title: str | None,
    *,
    is_web_page: bool,
) -> ParsedText:
    """The running headers and footers come last, once each."""
    written = list(_written(rows))
    title = title or _largest_heading(written[:_TITLE_LINES], body_size)
    draft = Draft()
    judged = [_write_line(draft, line, body_size) for line in written]
    main: list[article.Line] = []
    for is_sidebar, group in groupby(zip(written, judged, strict=True), _is_in_sidebar):
        lines = [line for _, line in group]
        if is_sidebar and (is_web_page or _is_menu(lines)):
            draft.asides += (_span(line) for line in lines if line.shape != "data")
        else:
            main += lines
    draft.asides = _merged([*draft.asides, *find_asides(main, title)])
    for margin in margins:
        runs = [run for piece in margin for run in (_Run("\t"), *_runs([piece]))]
        draft.add_line(_with_addresses(runs[1:]), is_aside=True)
    return draft.result(title)


def _written(rows: Sequence[Row]) -> Iterator[_Written]:
    hyphens = Hyphens(block for row in rows for block in row.blocks)
    headings: dict[int, str] = {}
    above = ""
    for row in rows:
        size = row.blocks[0][0].size
        if row.is_table:
            yield _Written(_table_row(row, headings, above, hyphens), size, row)
            continue
        headings.clear()
        block = row.blocks[0]
        broken = broken_values(block, is_cell=False, heading=above)
        for paragraph in _paragraphs(block, broken, hyphens):
            yield _Written(paragraph, size, row)
        above = block[-1].text if len(block) < 3 else ""


def _table_row(row: Row, headings: dict[int, str], caption: str, hyphens: Hyphens) -> list[_Run]:
    """A hash's name may stand in its row, at the head of its column or above the table."""
    texts = [" ".join(piece.text for block in cell for piece in block) for cell in row.cells]
    labels = {n: text for n, text in enumerate(texts) if len(text) < 40 and named_lengths(text)}
    runs: list[_Run] = []
    for column, cell in enumerate(row.cells):
        heading = headings.get(column, "") if len(labels) != 1 else next(iter(labels.values()))
        gap = "\t" if column else ""
        for block in cell:
            broken = broken_values(block, is_cell=True, heading=heading or caption)
            for paragraph in _paragraphs(block, broken, hyphens):
                runs += (_Run(gap), *paragraph)
                gap = " "
        runs += [] if cell else [_Run(gap)]
    headings.update(labels)
    return runs


def _paragraphs(block: Block, broken: set[int], hyphens: Hyphens) -> Iterator[list[_Run]]:
    runs = _runs(block[:1])
    for index in range(1, len(block)):
        gap = "" if index in broken else line_end(block, index)
        if gap == "\n":
            yield runs
            runs = []
        elif gap:
            runs.append(_Run(gap, runs[-1].link))
        elif index not in broken and hyphens.is_added(block[index - 1].text, block[index].text):
            runs[-1] = _Run(runs[-1].text[:-1], runs[-1].link)
        runs += _runs(block[index : index + 1])
    yield runs


def _runs(pieces: Block) -> list[_Run]:
    words = (word for piece in pieces for word in piece.words)
    by_link = groupby(words, lambda word: word.link)
    return [_Run("".join(word.text for word in same), link) for link, same in by_link]


def _with_addresses(runs: Sequence[_Run]) -> Iterator[str]:
    """A link may cover a part of a value, so its address waits for the end of the word."""
    text = "".join(run.text for run in runs)
    written = end = 0
    for link, same in groupby(runs, lambda run: run.link):
        start, end = end, end + sum(len(run.text) for run in same)
        if not link:
            continue
        anchor = text[start:end].rstrip(" .,;:)")
        rest = _REST_OF_WORD.match(text, start + len(anchor), end + _LONGEST_WORD)
        word_end = max(rest.end() if rest else start + len(anchor), written)
        word_start = text.rfind(" ", max(start - _LONGEST_WORD, 0), start + 1) + 1 or start
        if address := unshown_address(link, f"{text[word_start:word_end]} {anchor}"):
            yield text[written:word_end]
            yield Address(address)
            written = word_end
    yield text[written:]


def _write_line(draft: Draft, line: _Written, body_size: float) -> article.Line:
    span = draft.add_line(_with_addresses(line.runs))
    text = line.text
    unlinked = "".join(run.text for run in line.runs if not run.link)
    is_heading = line.size > _HEADING_SIZE * body_size and len(text) < _LONGEST_HEADING
    rank = (1 if line.size > 1.7 * body_size else 2) if is_heading else 0
    is_data = line.row.is_table and 2 * len(unlinked) > len(text)
    return article.read_line(span.start, span.end, text, unlinked, rank=rank, is_data=is_data)


def _largest_heading(top: Sequence[_Written], body_size: float) -> str | None:
    """A cover's title may run over several lines."""
    worded = [line for line in top if sum(map(str.isalpha, line.text)) > 3]
    largest = max((line.size for line in worded), default=0)
    for is_largest, lines in groupby(worded, lambda line: line.size > 0.98 * largest):
        if is_largest and largest > _TITLE_SIZE * body_size:
            title = " ".join(word for line in lines for word in line.text.split())
            return title if len(title) < _LONGEST_HEADING else None
    return None


def _is_in_sidebar(pair: tuple[_Written, article.Line]) -> bool:
    return pair[0].row.is_sidebar


def _is_menu(lines: Sequence[article.Line]) -> bool:
    """A typeset report has sidebars too, which state its key facts."""
    return any(line.shape in ("box", "closing") for line in lines) or (
        2 * sum(line.shape in ("link", "button") for line in lines) > len(lines)
    )


def _span(line: article.Line) -> Span:
    return Span(line.start, line.end)


def _merged(spans: Sequence[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end + 1:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.end > span.start:
            merged.append(span)
    return merged
