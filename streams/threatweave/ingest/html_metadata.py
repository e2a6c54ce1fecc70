"""What a page says outside its visible text: in its head, and in the JSON of its scripts."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import chain, islice

from selectolax.lexbor import LexborHTMLParser

from threatweave.domain.errors import BadInputError
from threatweave.ingest.dates import parse_date
from threatweave.ingest.decoding import without_surrogates
from threatweave.ingest.limits import MAX_FIELD_CHARACTERS

_DATE_NAMES = (
    *("article:published_time", "og:published_time", "datepublished", "dcterms.issued"),
    *("dc.date.issued", "citation_publication_date", "citation_date", "parsely-pub-date"),
    *("pubdate", "publishdate", "publish_date", "publish-date", "publication_date"),
    *("dc.date", "dcterms.date", "dcterms.created", "date"),
)
_DATE_ELEMENTS = "[itemprop=datePublished], time[pubdate], time.published, article header time"
_BODY_KEY = re.compile(
    r"(?:article|post|story|rich)?_?(?:body|content|text|html|markdown)_?(?:html|text|markdown)?"
    r"|rendered|blocks|paragraphs",
    re.I,
)
_TEXT_KEY = re.compile(rf"value|children|{_BODY_KEY.pattern}", re.I)
_ASIDE_KEY = re.compile(r"comment|related|recommend|trending|popular|footer|menu|sidebar", re.I)
_ASSIGNMENT = re.compile(r"=\s*(?:JSON\.parse\(\s*(?=\")|(?=[{\[]\s*[\"{]))")
_ASSIGNMENTS_TRIED = 5
_DECODER = json.JSONDecoder(strict=False)


class Metadata:
    def __init__(self, tree: LexborHTMLParser) -> None:
        self._tree = tree
        self._meta: dict[str, str] = {}
        for node in tree.css("meta[content]"):
            attributes = node.attributes
            name = (
                attributes.get("property") or attributes.get("name") or attributes.get("itemprop")
            )
            self._meta.setdefault((name or "").lower(), attributes["content"] or "")

    def title(self) -> str | None:
        for title in self._titles():
            if words := " ".join(title.split()):
                return words[:MAX_FIELD_CHARACTERS]
        return None

    def published_at(self) -> datetime | None:
        for written in self._dates():
            with suppress(BadInputError):
                # Publishing systems write the year 1 or 1970 for an empty date.
                if written and (moment := parse_date(written)).year > 1970:
                    return moment
        return None

    def markings(self) -> tuple[str, ...]:
        named = (f"TLP:{value}" for name, value in self._meta.items() if name == "tlp")
        pictures = (node.attributes["alt"] or "" for node in self._tree.css("img[alt^=tlp i]"))
        return (*named, *pictures, self._meta.get("classification", ""))

    def declared_body(self) -> str:
        """The article according to JSON-LD, as text or HTML."""
        return max(self._linked("articleBody"), key=len, default="")

    def scripted_body(self) -> str:
        """The longest text that a script holds under a name such as `content`."""
        bodies = (
            _joined(value)
            for data in chain(self._linked_data, self._script_data())
            for key, value in _entries(data, enters_bodies=False)
            if _BODY_KEY.fullmatch(key)
        )
        return without_surrogates(max(bodies, key=len, default=""))

    def _titles(self) -> Iterator[str]:
        if node := self._tree.css_first("title:not(svg title)"):
            yield node.text()
        yield self._meta.get("og:title", "")
        yield from self._linked("headline")
        if node := self._tree.css_first("h1"):
            yield node.text()

    def _dates(self) -> Iterator[str | None]:
        yield self._meta.get(_DATE_NAMES[0])
        yield from self._linked("datePublished")
        yield from map(self._meta.get, _DATE_NAMES[1:])
        if node := self._tree.css_first(_DATE_ELEMENTS):
            yield node.attributes.get("datetime") or node.attributes.get("content") or node.text()

    def _linked(self, name: str) -> Iterator[str]:
        for key, value in _entries(self._linked_data):
            if key == name and isinstance(value, str):
                yield without_surrogates(value)

    @cached_property
    def _linked_data(self) -> list[object]:
        scripts = (node.text() for node in self._tree.css("script[type*='ld+json' i]"))
        return [
            _json_at(script, start.start())
            for script in scripts
            if (start := re.search("[{[]", script))
        ]

    def _script_data(self) -> Iterator[object]:
        for node in self._tree.css("script:not([src]):not([type*='ld+json' i])"):
            script = node.text().strip()
            if script.startswith(("{", "[")):
                yield _json_at(script, 0)
                continue
            for assignment in islice(_ASSIGNMENT.finditer(script), _ASSIGNMENTS_TRIED):
                data = _json_at(script, assignment.end())
                yield _json_at(data, 0) if isinstance(data, str) else data


def _json_at(script: str, start: int) -> object:
    """None for what is no JSON: the visible page is still worth reading."""
    try:
        return _DECODER.raw_decode(script, start)[0]
    except (ValueError, RecursionError):
        return None


def _entries(data: object, *, enters_bodies: bool = True) -> Iterator[tuple[str, object]]:
    """Every key and value, outermost first, but for those of comments and teasers."""
    values = [data]
    for value in values:
        if isinstance(value, list):
            values += value
        elif isinstance(value, dict):
            for key, child in value.items():
                if not _ASIDE_KEY.search(key):
                    yield key, child
                    if enters_bodies or not _BODY_KEY.fullmatch(key):
                        values.append(child)


def _joined(body: object) -> str:
    """An editor stores a body as a tree of blocks, with the words in its leaves."""
    parts, stack = [], [(body, True)]
    while stack:
        value, is_text = stack.pop()
        if isinstance(value, str) and is_text:
            parts.append(value)
        elif isinstance(value, list):
            stack += [(item, is_text) for item in reversed(value)]
        elif isinstance(value, dict):
            stack += [
                (child, _TEXT_KEY.fullmatch(key) is not None)
                for key, child in reversed(value.items())
                if not _ASIDE_KEY.search(key)
            ]
    return "\n".join(parts)
