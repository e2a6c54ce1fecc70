"""Pages whose layout gives the owners: team lists, tables, directories, footers and signatures.

In a language's file, `labels` has the captions of each type. Of `lines`, `people`, `credits`,
`groups`, `own` and `donate` are headings; `ours` and `theirs` give a mailbox of the page's owner or
of a stranger; the others fill the gaps.
"""

import html
import random
import re
from collections.abc import Callable, Iterator, Sequence

import msgspec

from threatweave_training.linker.made_up import Holder
from threatweave_training.linker.pages import OWN_PAGES, FilledPage, coined_word

_LANGUAGE_SHARES = {"en": 0.65, "zh": 0.35}
_NEED_A_CAPTION = ("wechat", "qq")
_LINK = re.compile(r"\[([^\]]*)\]\(([^)]*)\)")


class _RosterWords(msgspec.Struct):
    colon: str
    comma: str
    name_pattern: str
    given: str
    family: str
    labels: dict[str, list[str]]
    lines: dict[str, list[str]]


class _Roster:
    """Writes each section as Markdown lines. An HTML page is made from those."""

    def __init__(self, words: _RosterWords, rng: random.Random) -> None:
        self._words, self._rng = words, rng
        self._holders: list[Holder] = []
        self._labels = {kind: rng.choice(labels) for kind, labels in words.labels.items()}
        self._is_html = rng.random() < 0.3
        self._bullet = rng.choice(("- ", "- ", "* ", ""))
        self._heading_form = (
            "## {}" if self._is_html else rng.choice(("## {}", "**{}**", "{}:", "{}"))
        )
        self._site = self._organisation() if rng.random() < 0.7 else self._person()

    def _line(self, kind: str) -> str:
        return self._rng.choice(self._words.lines[kind])

    def _heading(self, kind: str) -> list[str]:
        return [self._heading_form.format(self._line(kind)), *[""] * self._rng.randint(0, 1)]

    def _person(self, host: str | None = None, *, short: bool = False) -> Holder:
        rng, words = self._rng, self._words
        given, family = rng.choice(words.given.split()), rng.choice(words.family.split())
        name = words.name_pattern.format(given=given, family=family)
        self._holders.append(Holder(given if short and given.isascii() else name, host, rng))
        return self._holders[-1]

    def _people(self) -> list[Holder]:
        rng = self._rng
        host = f"{coined_word(rng)}.example.org" if rng.random() < 0.35 else None
        short = rng.random() < 0.3
        people = [self._person(host, short=short) for _ in range(rng.randint(2, 4))]
        return list({person.name: person for person in people}.values())

    def _organisation(self) -> Holder:
        word = coined_word(self._rng)
        holder = Holder(word.capitalize(), f"{word}.example.org", self._rng)
        holder.has_role_mailboxes = True
        self._holders.append(holder)
        return holder

    def _kinds(self, least: int, most: int) -> list[str]:
        """The first types of a language are its commonest."""
        kinds = list(self._labels)
        kinds.sort(key=lambda kind: self._rng.random() * (2 + list(self._labels).index(kind)))
        return kinds[: self._rng.randint(least, most)]

    def _some(self, kinds: Sequence[str]) -> list[str]:
        return [kind for kind in kinds if self._rng.random() < 0.88] or [kinds[0]]

    def _field(self, holder: Holder, kind: str, style: str) -> str:
        value, label = holder.new(kind), self._labels[kind]
        target = f"mailto:{value}" if kind == "email" else value
        if style == "caption" or kind in _NEED_A_CAPTION:
            return f"{label}{self._words.colon}{value}"
        if style == "link" and ":" in target:
            return f"[{label}]({target})"
        return self._rng.choice(("<{}>", "({})")).format(value) if style == "enclosed" else value

    def _style(self) -> str:
        return self._rng.choice(("caption", "bare", "bare", "link", "enclosed"))

    def _one_line_each(self, people: Sequence[Holder], kinds: Sequence[str]) -> list[str]:
        rng, styles = self._rng, {kind: self._style() for kind in kinds}
        glue = rng.choice((" ", " ", self._words.comma, " - ", " / "))
        place, has_roles = rng.choice((0, 0, 0, 0, 1)), rng.random() < 0.3
        after_name = rng.choice((glue, self._words.colon)) if place == 0 else glue
        gap, lines = [""] * (rng.random() < 0.25), []
        for person in people:
            fields = [self._field(person, kind, styles[kind]) + glue for kind in self._some(kinds)]
            name = f"{person.name} ({self._line('role')})" if has_roles else person.name
            fields.insert(place, name + after_name)
            lines += [self._bullet + "".join(fields).removesuffix(glue), *gap]
        return lines

    def _table(self, people: Sequence[Holder], kinds: Sequence[str]) -> list[str]:
        roles = self._rng.random() < 0.5
        rows = [[self._line("name"), *["-"] * roles, *(self._labels[kind] for kind in kinds)]]
        for person in people:
            given = self._some(kinds)
            values = (person.new(kind) if kind in given else "" for kind in kinds)
            rows.append([person.name, *[self._line("role")] * roles, *values])
        if self._is_html:
            cells = ("".join(f"<td>{cell}</td>" for cell in row) for row in rows)
            return ["<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"]
        rows.insert(1, ["---"] * len(rows[0]))
        return [f"| {' | '.join(row)} |" for row in rows]

    def _listed(self, people: Sequence[Holder], kinds: Sequence[str]) -> list[str]:
        return self._rng.choice((self._one_line_each, self._one_line_each, self._table))(
            people, kinds
        )

    def _blocks(self, holders: Sequence[Holder], kinds: Sequence[str], about: int) -> list[str]:
        rng, lines = self._rng, []
        titles = ("{}", "{}", "### {}", "**{}**", self._line("name") + self._words.colon + "{}")
        title, style = rng.choice(titles), rng.choice(("caption", "caption", "caption", "bare"))
        spacing, has_site = rng.choice((0, 0, 0, 1)), about and rng.random() < 0.6
        for holder in holders:
            block = [title.format(holder.name), *(self._line("about") for _ in range(about))]
            if has_site:
                block.append(f"Web{self._words.colon}https://{coined_word(rng)}.example.org/")
            for kind in self._some(kinds):
                self._labels[kind] = rng.choice(self._words.labels[kind])
                block.append(self._bullet + self._field(holder, kind, style))
            lines += [part for line in block for part in (line, *[""] * spacing)]
            lines += [""] * (not spacing and rng.random() < 0.9)
        return lines

    def _team(self) -> list[str]:
        people, kinds = self._people(), self._kinds(2, 3)
        if self._rng.random() < 0.15:
            kinds = [self._rng.choice(("phone", "phone", "email"))] * 2
        if self._rng.random() < 0.3:
            return self._heading("people") + self._blocks(people, kinds, 0)
        return self._heading("people") + self._listed(people, kinds)

    def _split_team(self) -> list[str]:
        """A list for each type. Only the names, or the handles made from them, tie the lists."""
        rng, people = self._rng, self._people()
        lines: list[str] = []
        are_named = rng.random() < 0.7 or not people[0].name.isascii()
        for kind in (
            self._kinds(2, 2) if are_named else rng.sample(("github", "twitter", "email"), 2)
        ):
            title = self._labels[kind] if lines else self._line("people")
            lines += [self._heading_form.format(title), ""]
            for person in () if are_named else people:
                person.name_handles()
                lines.append(self._bullet + person.new(kind))
            lines += [*(self._listed(people, [kind]) if are_named else ()), ""]
            people = rng.sample(people, len(people)) if rng.random() < 0.7 else people
        return lines

    def _credits(self) -> list[str]:
        return self._heading("credits") + self._listed(self._people(), self._kinds(1, 1))

    def _directory(self) -> list[str]:
        rng = self._rng
        kinds = ["ethereum"] * rng.randint(1, 3) if rng.random() < 0.6 else self._kinds(1, 3)
        holders = [self._organisation() for _ in range(rng.randint(2, 4))]
        return self._heading("groups") + self._blocks(holders, kinds, rng.randint(0, 2))

    def _own_contacts(self) -> list[str]:
        style = self._rng.choice(("caption", "caption", "link"))
        fields = [self._bullet + self._field(self._site, kind, style) for kind in self._kinds(1, 4)]
        if self._rng.random() < 0.4:
            site = f"{self._bullet}Blog{self._words.colon}https://blog.example.org/"
            fields.insert(self._rng.randint(0, len(fields)), site)
        return self._heading("own") + fields

    def _donations(self) -> list[str]:
        labels = self._rng.sample(self._words.labels["ethereum"], self._rng.randint(1, 2))
        wallets = (f"{label}{self._words.colon}{self._site.new('ethereum')}" for label in labels)
        return [*self._heading("donate"), *wallets]

    def _mailboxes(self) -> list[str]:
        lines = []
        for kind in self._rng.sample(("ours", "ours", "theirs", "theirs"), 2):
            holder = self._site if kind == "ours" else self._organisation()
            lines += self._heading("own" if kind == "ours" else "donate") * self._rng.randint(0, 1)
            lines += [self._line(kind).format(holder.new("email"), name=holder.name), ""]
        return lines

    def _mail(self) -> list[str]:
        rng, lines = self._rng, []
        for sender in self._people()[:2]:
            if rng.random() < 0.6:
                lines.append(self._line("wrote").format(sender.new("email"), name=sender.name))
            lines += [self._line("reply"), "", self._line("closing"), sender.name]
            lines += [self._organisation().name, self._line("role"), ""][: rng.randint(0, 3)]
            for label in rng.sample(self._words.labels["phone"], rng.randint(1, 3)):
                lines.append(f"{label}{self._words.colon}{sender.new('phone')}")
            lines += [self._field(sender, kind, "caption") for kind in self._kinds(0, 1)] + [""]
        return [f"<pre>{html.escape(chr(10).join(lines))}</pre>"] if self._is_html else lines

    def _footer(self) -> str:
        rng, site = self._rng, self._site
        kinds = rng.sample(("twitter", "github", "facebook", "telegram"), rng.randint(1, 3))
        label = rng.choice(("", "", self._line("own")))
        icons = "".join(f'<a href="{site.new(kind)}"><i class="icon"></i></a> ' for kind in kinds)
        mail = site.new("email")
        parts = [f"© 2024 {site.name}", icons, f'<a href="mailto:{mail}">{label or mail}</a>']
        tag = rng.choice(("div", "p", "li"))
        body = "".join(f"<{tag}>{part}</{tag}>" for part in rng.sample(parts, 3))
        return rng.choice(("<footer>{}</footer>", '<div class="footer">{}</div>')).format(body)

    def page(self) -> FilledPage:
        rng = self._rng
        weights: dict[Callable[[], list[str]], float] = {
            self._team: 4,
            self._split_team: 2.5,
            self._credits: 1,
            self._directory: 2,
            self._own_contacts: 3,
            self._donations: 1,
            self._mailboxes: 2,
        }
        sections = rng.choices(list(weights), list(weights.values()), k=rng.choice((1, 1, 2)))
        has_footer = self._is_html and rng.random() < 0.5
        if rng.random() < 0.1:
            sections = [self._mail]
        elif has_footer and rng.random() < 0.4:
            sections = []
        lines = [f"# {self._site.name}", ""]
        for section in dict.fromkeys(sections):
            lines += [*[self._line("filler"), ""] * rng.randint(0, 1), *section(), ""]
        content = "\n".join(map(_as_html, lines) if self._is_html else lines)
        content += self._footer() if has_footer else ""
        owners = {each: str(n) for n, one in enumerate(self._holders) for each in one.identifiers}
        return FilledPage(
            content, "text/html" if self._is_html else "text/markdown", owners, is_real=True
        )


def _as_html(line: str) -> str:
    if not line or line.startswith(("<table", "<pre")):
        return line
    tag = "h2" if line.startswith(("#", "**")) else "li" if line.startswith(("- ", "* ")) else "div"
    text = _LINK.sub(r'<a href="\2">\1</a>', html.escape(line.strip("#*- ")))
    return f"<{tag}>{text}</{tag}>"


def roster_pages(count: int, rng: random.Random) -> Iterator[FilledPage]:
    words = {
        path.stem: msgspec.toml.decode(path.read_bytes(), type=_RosterWords)
        for path in (OWN_PAGES / "rosters").glob("*.toml")
    }
    for language in rng.choices(list(_LANGUAGE_SHARES), list(_LANGUAGE_SHARES.values()), k=count):
        yield _Roster(words[language], rng).page()
