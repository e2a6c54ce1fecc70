"""The text of a CSV file: a line of tab-separated cells for each row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice

from threatweave.domain.documents import ParsedText
from threatweave.ingest.draft import Draft
from threatweave.ingest.limits import MAX_TEXT_CHARACTERS, refuse_long_text

_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_ROWS = 200
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.I)  # Excel's own first line.
_FORCED_TEXT = re.compile(r'="([^"]*)"')  # How exports keep Excel from reading a number.


def parse_csv(content: str) -> ParsedText:
    refuse_long_text(len(content))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_CHARACTERS))
    content = content.lstrip("\ufeff")
    if stated := _STATED_DELIMITER.match(content):
        content = content[stated.end() :]
    is_stated = stated and stated[1] in _DELIMITERS
    delimiter = stated[1] if stated and is_stated else _delimiter(content[:_SAMPLE_CHARACTERS])
    draft = Draft()
    for row in _rows(content, delimiter):
        draft.add_row(_FORCED_TEXT.sub(r"\1", cell) if cell[:1] == "=" else cell for cell in row)
    return draft.result()


def _rows(content: str, delimiter: str) -> Iterator[list[str]]:
    """A quote that is never closed would swallow the rows below, so those are read one by one."""
    lines = io.StringIO(content, newline="")
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    position = 0
    try:
        for row in read(lines, strict=True):
            position = lines.tell()
            yield row
    except csv.Error:
        lines.seek(position)
        yield from (row for line in lines for row in read([line]))


def _delimiter(sample: str) -> str:
    """The one that gives most rows the same number of cells.

    A file of one column has none, so the commas of its URLs part nothing.
    """
    scores = {}
    for delimiter in _DELIMITERS:
        rows = (row for row in _rows(sample, delimiter) if row and not row[0].startswith("#"))
        widths = Counter(map(len, islice(rows, _SAMPLE_ROWS)))
        single = widths.pop(1, 0)
        if widths and widths.total() >= single:
            scores[delimiter] = max((count, width) for width, count in widths.items())
    return max(scores, key=scores.__getitem__, default="\t")
