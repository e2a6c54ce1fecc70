"""Written pages with slots for identifiers, and a seeded way to fill them."""

import random
import re
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from threatweave.domain.doc import Doc
from threatweave.domain.documents import ContentType, Document
from threatweave.domain.entities import HANDLE_TYPES, IDENTIFIER_TYPES, Identifier
from threatweave.domain.errors import SetupError
from threatweave.ingest.text import open_doc
from threatweave_training.datasets.examples import OWN_DATA

OWN_PAGES = OWN_DATA / "pages"
_HELD_OUT_EVERY = 8
_HEADER = re.compile(r"^=== (\w+) (\S+) (html|text)\s*\n", re.MULTILINE)
_SLOT = re.compile(r"\{\{([A-Z])\.([a-z_]+)(\d*)\}\}")
_SYLLABLES = re.findall(
    r"\w+",
    "ar bel bro cal cor dan dex el fen fox gal gri hal ix jor kai kel lan lum mar mir nor nyx "
    "ol ost pel pix quin ras rov sel sha tor ul van vex wen wolf yar zed zin ka mi to ra li",
)
_GIVEN_NAMES = re.findall(
    r"\w+",
    "Anna Ben Carla Dev Elena Farid Greta Hugo Ines Jonas Kim Leo Maya Nina Omar Priya Rosa Sam "
    "Tom Uma Victor Wendy Yuri Zoe Alex Chris Dana Eric Fiona Ivan Julia Mark Nora Paul Rita",
)
_CHINESE_NAMES = "小老阿大青白夜风", "王李张陈刘杨黄周林何鱼猫山云木雨狐星"
_RUSSIAN_NAMES = ("Иван", "Ольга", "Сергей", "Марина", "Дима", "Катя", "Павел", "Артём", "Лена")
_HOSTS = ("example.com", "example.org", "example.net", "mail.example.com", "post.example.org")


class WrittenPage(NamedTuple):
    source: str
    genre: str
    language: str
    is_html: bool
    body: str


class FilledPage(NamedTuple):
    content: str
    content_type: ContentType
    owners: dict[Identifier, str]
    is_real: bool = False
    """Its values are real, and in normal form in `owners`, so the rules must find them."""


def open_page(page: FilledPage) -> Doc:
    return open_doc(
        Document(id="", kind="page", content=page.content, content_type=page.content_type)
    )


def read_page_file(path: Path) -> Iterator[WrittenPage]:
    try:
        _, *parts = _HEADER.split(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8") from error
    for first in range(0, len(parts), 4):
        genre, language, form, body = parts[first : first + 4]
        if unknown := {slot[1] for slot in _SLOT.findall(body)} - {"name", *IDENTIFIER_TYPES}:
            raise SetupError(f"{path}, page {first // 4 + 1}: unknown slot {min(unknown)}")
        yield WrittenPage(path.stem, genre, language, form == "html", body.strip())


def read_pages(folder: Path) -> Iterator[WrittenPage]:
    for path in sorted(folder.glob("*.txt")):
        yield from read_page_file(path)


def split_by_source(pages: Sequence[WrittenPage]) -> tuple[list[WrittenPage], list[WrittenPage]]:
    """Pages to train on, and those of every eighth file, starting with the second."""
    sources = list(dict.fromkeys(page.source for page in pages))
    if len(sources) < 2:
        raise SetupError("two page files or more are needed: one is held out")
    held_out = set(sources[1::_HELD_OUT_EVERY])
    return (
        [page for page in pages if page.source not in held_out],
        [page for page in pages if page.source in held_out],
    )


def coined_word(rng: random.Random) -> str:
    return "".join(rng.sample(_SYLLABLES, rng.randint(2, 3)))


class _MadeUpOwner:
    """Some owners use one name everywhere; others never twice."""

    def __init__(self, language: str, rng: random.Random) -> None:
        self._rng = rng
        self.stem = self.name = coined_word(rng)
        self._habit = rng.choice((0.0, 0.0, 0.4, 0.8))
        self._host = rng.choice(_HOSTS)
        if language == "zh" and rng.random() < 0.7:
            self.name = "".join(map(rng.choice, _CHINESE_NAMES)) + rng.choice(
                ("", "哥", "子", "儿")
            )
        elif language == "ru" and rng.random() < 0.4:
            self.name = rng.choice(_RUSSIAN_NAMES)
        elif rng.random() < 0.35:
            self.name = rng.choice(_GIVEN_NAMES)
            self.stem = self.name.lower() + rng.choice(_SYLLABLES)
        elif rng.random() < 0.5:
            self.name = self.name.capitalize()

    def _characters(self, alphabet: str, length: int) -> str:
        return "".join(self._rng.choices(alphabet, k=length))

    def value(self, entity_type: str) -> str:
        """No checksum is needed: the model sees a placeholder, and only its length is real."""
        rng = self._rng
        handle = self.stem if rng.random() < self._habit else coined_word(rng)
        handle += rng.choice(("", "_", "_" + rng.choice(_SYLLABLES))) + str(rng.randint(10, 999))
        if entity_type in ("email", "jabber"):
            return f"{handle}@{self._host if rng.random() < 0.3 else rng.choice(_HOSTS)}"
        if entity_type in HANDLE_TYPES:
            return handle
        if entity_type in ("phone", "qq"):
            return ("+1" if entity_type == "phone" else "3") + self._characters(string.digits, 10)
        return "w" + self._characters(string.ascii_lowercase + string.digits, 39)


def fill(page: WrittenPage, rng: random.Random) -> FilledPage:
    letters = sorted({slot[0] for slot in _SLOT.findall(page.body)})
    owners = {letter: _MadeUpOwner(page.language, rng) for letter in letters}
    if len(letters) > 1 and rng.random() < (0.7 if "impos" in page.genre else 0.04):
        imitated, impostor = rng.sample(letters, 2)
        owners[impostor].stem = owners[imitated].stem
    values: dict[str, str] = {}
    identifiers = {}

    def value(slot: re.Match[str]) -> str:
        letter, entity_type, _ = slot.groups()
        if entity_type == "name":
            return owners[letter].name
        if slot[0] not in values:
            values[slot[0]] = owners[letter].value(entity_type)
            identifiers[Identifier(entity_type, values[slot[0]])] = letter
        return values[slot[0]]

    content_type: ContentType = "text/html" if page.is_html else "text/plain"
    return FilledPage(_SLOT.sub(value, page.body), content_type, identifiers)
