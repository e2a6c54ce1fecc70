"""The title and the date of publication, where a document states them at its top."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from enum import IntEnum, auto
from functools import cache, cached_property
from itertools import islice

from threatweave.domain.documents import ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.article.lines import Line, with_newlines
from threatweave.ingest.article.markdown import text_lines
from threatweave.ingest.article.selection import title_places
from threatweave.ingest.banners import find_banners
from threatweave.ingest.dates import find_date, has_year, parse_date
from threatweave.lexicons import lexicon
from threatweave.text.front_matter import FRONT_MATTER

_CHARACTERS = 30_000
_HEADER_LINES = 40
_TITLE_LINES = 6
_MAX_LINE_CHARACTERS = 200
_PARAGRAPH_BYTES = 150
_SETTING = re.compile(r"^([\w-]+) *[:=] *(?:[>|][+-]?)?(.*(?:\n +[^\s-].*)*)", re.M)
_MARKS = re.compile(r"\A[\s#*_=\ufeff]+|[\s#*_=]+\Z|\*\*|\\(?=[\W_])")
_ADDRESS = re.compile(r"<https?://[^\s<>]*>")
_DAY_IN_URL = re.compile(r"/((?:19|20)\d\d)[/-]([01]\d)[/-]([0-3]\d)(?![\d])")


class _Doubt(IntEnum):
    """Of the dates in a text, the least doubtful is taken."""

    STATED = auto()
    BARE = auto()
    ELSEWHERE = auto()
    UPDATE = auto()
    MONTH = auto()


def is_generic_title(title: str) -> bool:
    return _words("titles", "generic").fullmatch(title) is not None


class FrontPage:
    """Reads the text only when it is asked for something that the metadata lacks."""

    def __init__(self, parsed: ParsedText) -> None:
        self._parsed = parsed
        top = with_newlines(parsed.text[:_CHARACTERS])
        # The addresses behind an author's name would hide that a line is a byline.
        self._text = _ADDRESS.sub(lambda address: " " * len(address[0]), top)

    def title(self, *, needs_heading: bool) -> str | None:
        """With `needs_heading`, a first line that is not marked as a heading is no title."""
        for title in self._titles(needs_heading):
            if title and not is_generic_title(title):
                return title
        return None

    def published_at(self, title: str | None, url: str | None) -> datetime | None:
        if self._parsed.published_at:
            return self._parsed.published_at
        for name, value in self._front_matter.items():
            if _words("dates", "published").fullmatch(name):
                with suppress(BadInputError):
                    return parse_date(value)
        datelines = list(self._datelines(title)) if has_year(self._text) else []
        if datelines and (best := min(datelines, key=lambda found: found[0]))[0] < _Doubt.MONTH:
            return best[1]
        if url and (day := _DAY_IN_URL.search(url)):
            with suppress(BadInputError):
                return parse_date("-".join(day.groups()))
        created = self._parsed.created_at
        month = next((moment for _, moment in datelines), None)
        if month and created and month == datetime(created.year, created.month, 1, tzinfo=UTC):
            return created
        return month or created

    @cached_property
    def _lines(self) -> list[Line]:
        return text_lines(self._text)

    @cached_property
    def _front_matter(self) -> dict[str, str]:
        """Its plain settings, from YAML or TOML."""
        block = FRONT_MATTER.match(self._text)
        settings = _SETTING.findall(block[2]) if block else []
        return {name.lower(): " ".join(value.split()).strip("\"'") for name, value in settings}

    def _titles(self, needs_heading: bool) -> Iterator[str | None]:
        yield self._parsed.title
        yield self._front_matter.get("title")
        block = FRONT_MATTER.match(self._text)
        top = [
            line
            for line in self._lines
            if line.start >= (block.end() if block else 0) and not self._is_aside(line)
        ]
        top = [
            line for line in top[:_TITLE_LINES] if len(_plain(line.shown)) < _MAX_LINE_CHARACTERS
        ]
        for line in top:
            label, colon, rest = line.shown.replace("：", ":", 1).partition(":")
            if colon and _words("titles", "label").fullmatch(_plain(label)):
                yield _plain(rest)
        top = [line for line in top if not _is_only_a_notice(line)]
        yield next((_plain(line.shown) for line in top if line.rank == 1), None)
        if top and (top[0].rank or (not needs_heading and self._is_title(top[0]))):
            yield _plain(top[0].shown)

    def _is_title(self, line: Line) -> bool:
        """A few words above the running text. A short post has no title."""
        before = (other for other in self._lines if other.start < line.start)
        return (
            line.shape in ("short", "prose")
            and not line.is_item
            and not line.ending.endswith((".", ":", ",", ";", "。", "：", "，"))
            and line.size > 10
            and not line.shown.lstrip().startswith(("{", "<"))
            and not any(other.size > _PARAGRAPH_BYTES for other in before)
            and not self._text[line.end + 1 : line.end + 2].islower()
            and any(other.shape == "prose" and other.start > line.start for other in self._lines)
        )

    def _is_aside(self, line: Line) -> bool:
        nearby = islice(self._parsed.asides, _HEADER_LINES)
        return any(aside.start <= line.start < aside.end for aside in nearby)

    def _datelines(self, title: str | None) -> Iterator[tuple[_Doubt, datetime]]:
        above, header, rest = self._parts(title or "")
        for line in header:
            if dateline := _dateline(line):
                yield dateline
        for line in above:
            if (dateline := _dateline(line)) and dateline[0] <= _Doubt.BARE:
                yield _Doubt.ELSEWHERE, dateline[1]
        # Several dates further down are those of teasers, comments or sources.
        stated = {found[1] for found in map(_dateline, rest) if found and found[0] == _Doubt.STATED}
        if len(stated) == 1:
            yield _Doubt.ELSEWHERE, stated.pop()

    def _parts(self, title: str) -> tuple[list[Line], list[Line], list[Line]]:
        """The line above the title, those from there to the second paragraph, and the rest.

        The menus further up may show today's date.
        """
        lines = self._lines
        paragraphs = (
            index
            for index, line in enumerate(lines)
            if line.shape == "prose" and line.size > _PARAGRAPH_BYTES and not self._is_aside(line)
        )
        end = max(islice(paragraphs, 2), default=len(lines))
        places = [index for index in title_places(lines, title) if index < end]
        start = max([index for index in places if index and lines[index].rank] or places or [0])
        if not any(map(self._is_aside, lines[:start])):
            start = 0
        header = [line for line in lines[start:end] if not title or title not in line.shown]
        if not start and len(header) > _HEADER_LINES and self._parsed.asides:
            header = header[-_HEADER_LINES // 4 :]
        return lines[max(start - 1, 0) : start], header[:_HEADER_LINES], lines[end:]


def _dateline(line: Line) -> tuple[_Doubt, datetime] | None:
    if not has_year(line.shown):
        return None
    text = " ".join(line.shown.replace("*", " ").split())
    if len(text) > _MAX_LINE_CHARACTERS or not (found := find_date(text)):
        return None
    before, after = text[: found.start], text[found.end :]
    if _words("dates", "event").search(before):
        return None
    if _words("dates", "updated").search(before):
        doubt = _Doubt.UPDATE
    elif label := _label(before):
        doubt = _Doubt.BARE if _words("dates", "any_date").fullmatch(label) else _Doubt.STATED
    elif _is_byline(line, before, _words("dates", "updated").split(after)[0]):
        doubt = _Doubt.BARE
    else:
        return None
    return doubt if found.has_day else _Doubt.MONTH, found.moment


def _plain(text: str) -> str:
    return " ".join(_MARKS.sub("", text).split())


def _is_only_a_notice(line: Line) -> bool:
    """A banner or a date with few other words."""
    if found := find_date(line.shown):
        return len(line.words) - (found.end - found.start) < 15
    return len(line.words) < 30 and bool(find_banners(line.shown))


def _label(words: str) -> str | None:
    """The first or last words, if they call what follows the date of publication."""
    parts = [part.strip(" *_-#\t") for part in re.split(r"[:：|·•,]", words)]
    parts = [part for part in parts if part]
    return next(filter(_words("dates", "published").fullmatch, parts[:1] + parts[-1:]), None)


def _is_byline(line: Line, before: str, after: str) -> bool:
    """Besides its date it has only names, numbers and a few small words."""
    words = re.findall(r"[^\W\d_]+", f"{before} {after}")
    if before.rstrip().endswith((":", "：")) or re.match(r"\s*(?:[:：，]|[-–—] .{30})", after):
        return False
    is_row = line.shown.strip().endswith("|") or "\t" in line.shown.strip()
    if line.ending.endswith("。") or is_row:
        return False
    running = [word for word in words if word.islower() or len(word.encode()) > 45]
    strange = [word for word in running if not _words("dates", "byline").fullmatch(word)]
    return len(strange) <= (1 if len(words) > len(running) or len(words) == 1 else 0)


@cache
def _words(subject: str, name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(lexicon(subject)[name])})(?![a-z])", re.I)
