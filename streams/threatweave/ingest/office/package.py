"""What .docx and .xlsx files share: XML parts in a zip, their links and their properties."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from msgspec.structs import replace

from threatweave.domain.documents import ParsedText
from threatweave.domain.errors import BadInputError
from threatweave.ingest.archives import Archive
from threatweave.ingest.dates import parse_date
from threatweave.ingest.limits import MAX_FIELD_CHARACTERS, MAX_XML_DEPTH, too_large

_CHUNK_BYTES = 2**16


class PartLink(NamedTuple):
    kind: str
    """Such as `header`, `worksheet` or `hyperlink`."""
    target: str
    """The name of a part, or an address."""


class _Names(dict[str, str]):
    """Names without their prefix, which producers choose freely."""

    def __missing__(self, name: str) -> str:
        self[name] = local = name.rpartition(":")[2]
        return local


class _Tree:
    """Builds elements, and hands out those of one name instead of keeping them."""

    def __init__(self, streamed: str | None) -> None:
        self.builder = TreeBuilder()
        self.finished: list[Element] = []
        self._streamed = streamed
        self._open: list[Element] = []
        self._names = _Names()

    def start(self, name: str, attributes: dict[str, str]) -> None:
        names = self._names
        if attributes:
            attributes = {names[key]: value for key, value in attributes.items()}
        self._open.append(self.builder.start(names[name], attributes))
        if len(self._open) > MAX_XML_DEPTH:
            raise too_large(MAX_XML_DEPTH, what="the XML nesting", unit="levels")

    def end(self, name: str) -> None:
        element = self.builder.end(self._open.pop().tag)
        if element.tag == self._streamed or not self._open:
            self.finished.append(element)
            if self._open:
                del self._open[-1][-1]


def _refuse_doctype(*_: object) -> None:
    raise BadInputError("the file declares XML entities, which Word and Excel never write")


class Package:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def part(self, name: str) -> Element:
        """Empty where the package has no such part."""
        return next(self.elements(name, None), Element(""))

    def elements(self, name: str, tag: str | None) -> Iterator[Element]:
        """Each element with this tag as soon as it is read, and then the root without them."""
        if name not in self._archive:
            return
        data, tree, parser = self._archive.read(name), _Tree(tag), expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = _refuse_doctype
        parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
        parser.CharacterDataHandler = tree.builder.data
        # Expat reads an unfinished tag again with each chunk, so the chunks grow until one ends.
        start, size = 0, _CHUNK_BYTES
        while start < len(data):
            try:
                parser.Parse(data[start : start + size], start + size >= len(data))
            except (expat.ExpatError, LookupError, ValueError):
                raise BadInputError("the Word or Excel file is damaged") from None
            start, size = start + size, _CHUNK_BYTES if tree.finished else 2 * size
            yield from tree.finished
            tree.finished.clear()

    def main_part(self, usual: str) -> str:
        name = next(iter(self.related("", "officeDocument")), usual)
        if name not in self._archive:
            raise BadInputError("the Word or Excel file is damaged")
        return name

    def relations(self, name: str) -> dict[str, PartLink]:
        """By the id under which the part refers to each."""
        folder, file = posixpath.split(name)
        relations = {}
        for entry in self.part(posixpath.join(folder, "_rels", f"{file}.rels")):
            target = entry.get("Target", "")
            if entry.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join(folder, unquote(target))).lstrip("/")
            kind = entry.get("Type", "").rpartition("/")[2]
            relations[entry.get("Id", "")] = PartLink(kind, target)
        return relations

    def related(self, name: str, *kinds: str) -> list[str]:
        targets = (each.target for each in self.relations(name).values() if each.kind in kinds)
        return list(dict.fromkeys(targets))

    def described(self, parsed: ParsedText) -> ParsedText:
        """Adds the title and the date, and the properties in which a TLP label may be kept."""
        core = {each.tag: each.text or "" for each in self.part("docProps/core.xml")}
        custom = ("".join(each.itertext()) for each in self.part("docProps/custom.xml"))
        labels = (core.get(name, "") for name in ("subject", "keywords", "category"))
        created_at = None
        with suppress(BadInputError):
            created_at = parse_date(core.get("created", ""))
        return replace(
            parsed,
            title=core.get("title", "").strip()[:MAX_FIELD_CHARACTERS] or parsed.title,
            created_at=created_at,
            markings=(*parsed.markings, *labels, *custom),
        )
