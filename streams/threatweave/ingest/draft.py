"""A text that is written line by line, with the places of its links and asides."""

from collections.abc import Iterable

from threatweave.domain.documents import ParsedText, Span
from threatweave.ingest.limits import MAX_TEXT_CHARACTERS, refuse_long_text


class Address(str):
    """Where a link leads. It is written as ` <address>`, after the link's text."""


class Draft:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self.length = 0
        self.links: list[Span] = []
        self.asides: list[Span] = []

    def add_line(self, parts: Iterable[str], *, is_aside: bool = False) -> Span:
        """A line with nothing in it is left out."""
        start = self.length + bool(self.length)
        for part in filter(None, parts):
            if self.length < start:
                self._append("\n")
            if isinstance(part, Address):
                self._append(f" <{part}>" if self.length > start else f"<{part}>")
                self.links.append(Span(self.length - len(part) - 1, self.length - 1))
            else:
                self._append(part)
        line = Span(min(start, self.length), self.length)
        if is_aside and line.end > line.start:
            self.asides.append(line)
        return line

    def add_row(self, cells: Iterable[str]) -> None:
        """Empty cells keep their tabs, except at the end."""
        self.add_line(["\t".join(" ".join(cell.split()) for cell in cells).rstrip("\t")])

    def add_gap(self) -> None:
        """An empty line, which ends a table or a part."""
        if self._parts and self._parts[-1] != "\n":
            self._append("\n")

    def add_document(self, parsed: ParsedText) -> None:
        start = self.add_line([parsed.text]).start
        for own, added in ((self.links, parsed.links), (self.asides, parsed.asides)):
            own += (Span(start + span.start, start + span.end) for span in added)

    def result(self, title: str | None = None) -> ParsedText:
        text = "".join(self._parts)
        if self._parts and self._parts[-1] == "\n":
            text = text[:-1]
        return ParsedText(text, (), tuple(self.links), title, tuple(sorted(self.asides)))

    def _append(self, text: str) -> None:
        self._parts.append(text)
        self.length += len(text)
        if self.length > MAX_TEXT_CHARACTERS:
            refuse_long_text(self.length)
