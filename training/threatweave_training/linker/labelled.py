"""Real pages, one a line of JSON, with the owner of each identifier."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from threatweave.domain.documents import ContentType
from threatweave.domain.entities import OWNED_TYPES, Identifier
from threatweave.domain.errors import SetupError
from threatweave_training.datasets.files import read_lines
from threatweave_training.linker.pages import FilledPage

_CONTENT_TYPES: dict[str, ContentType] = {
    "html": "text/html",
    "markdown": "text/markdown",
    "text": "text/plain",
}


class _Label(Struct):
    type: str
    value: str
    owner: str | int

    def __post_init__(self) -> None:
        if self.type not in OWNED_TYPES:
            raise ValueError(f"{self.type!r} is no identifier type")


class LabelledPage(Struct):
    content: str
    identifiers: list[_Label]
    format: Literal["html", "text", "markdown"] = "text"
    hard: bool = False

    @property
    def filled(self) -> FilledPage:
        owners = {Identifier(row.type, row.value): str(row.owner) for row in self.identifiers}
        return FilledPage(self.content, _CONTENT_TYPES[self.format], owners, is_real=True)


def read_labelled(path: Path) -> list[LabelledPage]:
    pages = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                pages.append(msgspec.json.decode(line, type=LabelledPage))
        except ValueError as error:
            raise SetupError(f"{path}, line {number}: {error}") from error
    return pages
