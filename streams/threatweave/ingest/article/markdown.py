"""The lines of Markdown or plain text."""

import re

from threatweave.domain.documents import Span
from threatweave.ingest.article.lines import MAX_LINES, Line, read_line, with_newlines
from threatweave.ingest.article.selection import find_asides

_TARGET_MARK = "\0"
# A crawler may have cut the text in the middle of a target.
_TARGET = re.compile(r"\]\((?:[^()\n]++|\([^()\n]*+\))*+(?:\)|\Z)")
_IMAGE = re.compile(r"!\[(?:[^\[\]\0\n]++|\[[^\[\]\0\n]*+\])*+\0")
_LINK = re.compile(r"\[((?:[^\[\]\0]++|\[[^\[\]\0]*+\])*+)\0")
_HEADING = re.compile(r"(?:[*+-] +)?(#{1,6}) ")
_ITEM = re.compile(r"(?:[*+•-]|\d{1,3}[.)]) ")
_FENCES = ("```", "~~~")


def text_asides(text: str, title: str | None = None) -> tuple[Span, ...]:
    """The asides of Markdown, or of plain text such as a web page that was printed to PDF."""
    text = with_newlines(text)
    return find_asides(text_lines(text), title) if text.count("\n") <= MAX_LINES else ()


def text_lines(text: str) -> list[Line]:
    # These steps keep every line break, so the three texts have the same lines.
    marked = _TARGET.sub(_TARGET_MARK, text.replace(_TARGET_MARK, " "))
    parts = _LINK.split(_IMAGE.sub("", marked))
    visible = "".join(parts)
    parts[1::2] = ["\n" * anchor.count("\n") for anchor in parts[1::2]]
    lines, end, is_code = [], -1, False
    for source, seen, unlinked in zip(
        text.split("\n"), visible.split("\n"), "".join(parts).split("\n"), strict=True
    ):
        start, end = end + 1, end + 1 + len(source)
        opening = seen.lstrip()
        if opening.startswith(_FENCES) and opening.count(opening[:3]) == 1:
            is_code = not is_code
        if not opening:
            continue
        heading = None if is_code else _HEADING.match(opening)
        is_data = is_code or opening.startswith(("|", *_FENCES))
        rank = len(heading[1]) if heading else 0
        is_item = _ITEM.match(opening) is not None
        line = read_line(start, end, seen, unlinked, rank=rank, is_data=is_data, is_item=is_item)
        if line.words or is_data:
            lines.append(line)
    return lines
