"""Fictional pages in the layouts of real ones: READMEs, team lists, notices, mail and footers.

A layout is a Jinja template that calls the methods of `_Scene`, under a header with its weight,
its form and its languages. A `part` is Markdown, and a page has several; a `footer` may close a
page that was turned into HTML; `html` and `text` are whole pages. The word lists are in a TOML
file for each language, and `en.toml` fills in for the others.
"""

import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from jinja2 import Environment, StrictUndefined, Template
from markdown_it import MarkdownIt

from threatweave_training.linker.made_up import Holder, Name
from threatweave_training.linker.pages import OWN_PAGES, FilledPage, coined_word

_FOLDER = OWN_PAGES / "layouts"
_LANGUAGE_SHARES = {"en": 0.62, "zh": 0.38}
_HEADER = re.compile(r"^=== ([\d.]+) (part|footer|html|text) ([a-z ]+)\n", re.MULTILINE)
_PROFILES = {
    "github": "https://github.com/",
    "twitter": "https://twitter.com/",
    "linkedin": "https://www.linkedin.com/in/",
    "telegram": "https://t.me/",
    "facebook": "https://www.facebook.com/",
    "instagram": "https://www.instagram.com/",
    "reddit": "https://www.reddit.com/user/",
    "medium": "https://medium.com/@",
}
_NEED_A_CAPTION = ("wechat", "qq", "pgp_fingerprint")
_MARKDOWN = MarkdownIt("commonmark", {"breaks": True}).enable("table")

_Option = TypeVar("_Option")


class _Layout(NamedTuple):
    weight: float
    form: str
    languages: tuple[str, ...]
    template: Template


class _Scene:
    """One page's holders and habits. `site` is the page's own, and may be its `author`."""

    def __init__(self, words: Mapping[str, list[str]], rng: random.Random) -> None:
        self._words, self._rng = words, rng
        self._habits: dict[object, int] = {}
        self.holders: list[Holder] = []
        self.organiser = self.organisation()
        self.team = self.people(2, 4)
        self.author = self.team[0]
        self.site = self.organiser if rng.random() < 0.7 else self.author

    def chance(self, share: float) -> bool:
        return self._rng.random() < share

    def vary(self, *options: _Option) -> _Option:
        return self._rng.choice(options)

    def pick(self, *options: _Option) -> _Option:
        """Like `vary`, but the same throughout a layout, as the rows of a list are alike."""
        return options[self._habits.setdefault(options, self._rng.randrange(len(options)))]

    def shuffled(self, items: Sequence[_Option]) -> list[_Option]:
        return self._rng.sample(items, len(items))

    def say(self, kind: str, holder: Holder | None = None) -> str:
        """A line of a word list. In it `{p.email}` is the holder's, and `{w}` is a new word."""
        return self.vary(*self._words[kind]).format(p=holder, w=coined_word(self._rng))

    def same(self, kind: str) -> str:
        return self.pick(*self._words[kind])

    def heading(self, kind: str) -> str:
        return self.same("heading_forms").format(self.say(kind))

    def _latin(self, kind: str) -> tuple[str, str]:
        """A name, and its letters in a handle, which a list gives after a slash if they differ."""
        word = self.say(kind)
        written, _, letters = word.partition("/")
        return written[0].upper() + written[1:], (letters or written).lower()

    def person(self, host: str = "") -> Holder:
        (given, first), (family, last) = self._latin("given"), self._latin("family")
        written, short = (
            self.vary(*self._words[form]).format(given=given, family=family)
            for form in ("full_name", "short_name")
        )
        name = Name(written, short, first, last)
        self.holders.append(Holder(name, self._words, self._rng, is_person=True, host=host))
        return self.holders[-1]

    def people(self, least: int, most: int) -> list[Holder]:
        """Often colleagues, with mailboxes at one host."""
        host = self.vary("", "", self.organiser.host)
        people = [self.person(host) for _ in range(self._rng.randint(least, most))]
        return list({person.short: person for person in people}.values())

    def organisation(self) -> Holder:
        first, second = self.vary(coined_word(self._rng), self.say("words")), ""
        if len(first) < 6 or self.chance(0.3):
            second = self.say("words")
        latin = self.vary("", " ").join((first.title(), second.title())).strip()
        written = self.vary(*self._words["organisation_name"]).format(latin)
        name = Name(written, latin, first, second)
        self.holders.append(Holder(name, self._words, self._rng, is_person=False))
        return self.holders[-1]

    def kinds(self, least: int, most: int, among: str = "kinds") -> list[str]:
        """Types of identifier. The first in the list are the commonest."""
        ranked = sorted(enumerate(self._words[among], 2), key=lambda k: k[0] * self._rng.random())
        return self.shuffled([kind for _, kind in ranked[: self._rng.randint(least, most)]])

    def some(self, kinds: Sequence[str]) -> list[str]:
        return [kind for kind in kinds if self.chance(0.85)] or [kinds[0]]

    def label(self, slot: str) -> str:
        kind = slot.rstrip("0123456789")
        return self.same(kind) if kind == slot else self.say(kind)

    def bare(self, holder: Holder, slot: str) -> str:
        """The value, or the profile's address."""
        return _PROFILES.get(slot, "") + str(getattr(holder, slot))

    def target(self, holder: Holder, slot: str) -> str:
        scheme = {"email": "mailto:", "phone": "tel:"}.get(slot.rstrip("0123456789"), "")
        return scheme + self.bare(holder, slot).replace(" ", "")

    def field(self, holder: Holder, slot: str, *styles: str) -> str:
        """One identifier, in one of the `styles` that the word lists have."""
        style = self.pick(*styles)
        is_link = slot in _PROFILES or slot.startswith("email")
        if slot.startswith(_NEED_A_CAPTION) or slot.startswith("phone"):
            style = "bare" if style == "bare" and slot.startswith("phone") else "caption"
        elif not is_link and style != "bare":
            style = "caption"
        elif style == "caption" and is_link:
            style = self.pick("caption", "caption", "caption_link")
        value = getattr(holder, slot)
        return self.same(f"{style}_forms").format(
            label=self.label(slot),
            name=holder.name,
            bare=self.bare(holder, slot),
            target=self.target(holder, slot),
            shown=f"@{value}" if slot in ("twitter", "telegram") else value,
        )

    def render(self, layout: _Layout) -> str:
        self._habits = {}
        public = {name: getattr(self, name) for name in dir(self) if name[0] != "_"}
        return layout.template.render(public)


def _read_layouts() -> Iterator[_Layout]:
    jinja = Environment(line_statement_prefix="%", undefined=StrictUndefined)
    for path in sorted(_FOLDER.glob("*.jinja")):
        _, *parts = _HEADER.split(path.read_text(encoding="utf-8"))
        for first in range(0, len(parts), 4):
            weight, form, languages, body = parts[first : first + 4]
            yield _Layout(float(weight), form, (*languages.split(),), jinja.from_string(body))


def _page(scene: _Scene, layouts: Sequence[_Layout], rng: random.Random) -> FilledPage:
    def draw(*forms: str) -> _Layout:
        among = [layout for layout in layouts if layout.form in forms]
        return rng.choices(among, [layout.weight for layout in among])[0]

    first = draw("part", "html", "text")
    if first.form == "part":
        parts = [first, *(draw("part") for _ in range(rng.choice((0, 0, 1, 1, 2))))]
        blocks = [scene.say("title", scene.site)]
        for part in dict.fromkeys(parts):
            blocks += [scene.say("filler") for _ in range(rng.choice((0, 0, 1, 2, 5)))]
            blocks.append(scene.render(part))
        blocks += [scene.say("filler") for _ in range(rng.choice((0, 1, 3)))]
        content, is_html = "\n\n".join(blocks), rng.random() < 0.22
        if is_html:
            content = _MARKDOWN.render(content)
            content += scene.render(draw("footer")) if rng.random() < 0.5 else ""
    else:
        content, is_html = scene.render(first), first.form == "html"
    claims = [(each, str(n)) for n, one in enumerate(scene.holders) for each in one.identifiers]
    counts = Counter(identifier for identifier, _ in claims)
    owners = {identifier: owner for identifier, owner in claims if counts[identifier] == 1}
    return FilledPage(content, "text/html" if is_html else "text/markdown", owners, is_real=True)


def layout_pages(count: int, rng: random.Random) -> Iterator[FilledPage]:
    words = {
        language: tomllib.loads((_FOLDER / f"{language}.toml").read_text(encoding="utf-8"))
        for language in _LANGUAGE_SHARES
    }
    layouts = list(_read_layouts())
    for language in rng.choices(list(_LANGUAGE_SHARES), list(_LANGUAGE_SHARES.values()), k=count):
        lists = {
            name: entries.split() if isinstance(entries, str) else entries
            for name, entries in (words["en"] | words[language]).items()
        }
        fitting = [layout for layout in layouts if language in layout.languages]
        yield _page(_Scene(lists, rng), fitting, rng)
