"""Teasers, adverts, comments and authors' boxes, found by the words that open them."""

from collections.abc import Iterator, Sequence

from threatweave.ingest.article.lines import ARTICLE_BYTES, Line

_CUT_SHORT = ("...", "…", "…]", "...]")
_HEADLINE_CHARACTERS = 20


def find_boxes(lines: Sequence[Line]) -> Iterator[range]:
    """The places of each box's lines."""
    total = sum(line.size for line in lines if line.shape == "prose")
    index = before = 0
    while index < len(lines):
        line, end = lines[index], index + 1
        if line.shape == "prose":
            before += line.size
        elif line.shape == "box":
            end = _teasers_end(lines, index, share_before=before / max(total, 1))
            # A report may have a section of that name, with paragraphs of its own.
            if end > index + 1 or not line.rank:
                yield range(index, end)
        elif line.shape == "closing":
            # Above the article, "3 comments" is a part of the byline.
            if (before and line.rank) or before >= max(total / 4, min(ARTICLE_BYTES, total / 2)):
                end = _section_end(lines, index)
            yield range(index, end)
        index = end


def _ends_section(line: Line, opener: Line) -> bool:
    return line.shape == "short" and 0 < line.rank <= (opener.rank or 6)


def _section_end(lines: Sequence[Line], opener: int) -> int:
    """The next heading of the opener's rank, or the line above a list of values."""
    for index in range(opener + 1, len(lines)):
        if _ends_section(lines[index], lines[opener]):
            return index
        if [line.shape for line in lines[index : index + 3]] == ["short", "data", "data"]:
            return index
        if lines[index].shape == "short" and lines[index].rank and _is_data(lines, index + 1):
            return index
    return len(lines)


def _is_data(lines: Sequence[Line], index: int) -> bool:
    return index < len(lines) and lines[index].shape == "data"


def _teasers_end(lines: Sequence[Line], opener: int, *, share_before: float) -> int:
    """A box holds headlines, each with at most one paragraph. Then the article may go on."""
    headlines = 0
    has_summaries = has_links = False
    for index in range(opener + 1, len(lines)):
        line = lines[index]
        if _ends_section(line, lines[opener]) or line.shape in ("box", "closing"):
            return index
        if line.shape == "data":
            return _above(lines, opener, index)
        if line.shape != "prose" or line.is_item or line.ending.endswith(_CUT_SHORT):
            headlines += line.shape != "button" and len(line.words) > _HEADLINE_CHARACTERS
            has_links |= line.shape == "link"
            continue
        following = lines[index + 1].shape if index + 1 < len(lines) else None
        # Without a heading, one link and one paragraph are an advert and the article's next words.
        is_summary = headlines == 1 and (lines[opener].rank > 0 or following == "link")
        # A weekly digest is itself made of headlines and summaries, under "Top news".
        is_digest = share_before == 0 or (share_before < 0.5 and not has_links)
        if following in ("prose", "data") or is_digest or not (is_summary or has_summaries):
            return _above(lines, opener, index) if lines[index - 1].rank else index
        has_summaries = True
    return len(lines)


def _above(lines: Sequence[Line], opener: int, index: int) -> int:
    """The article goes on with the line that heads this one, if there is one."""
    return index - (index - 1 > opener and lines[index - 1].shape == "short")
