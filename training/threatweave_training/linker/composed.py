"""Pages put together from single lines, in which owners take turns more often than in written ones.

A line's slot names a role, and after a dot a form: `wallet`, `name`, or `is` ("phone is …").
`me` is the speaker, `you` the one before, `peer` another by name, `him` the last outsider to be
brought up, `foe` the accused, `site` its staff, and `same` the owner of the last identifier.
"""

import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from threatweave.domain.entities import WALLET_TYPES
from threatweave_training.linker.pages import OWN_PAGES, WrittenPage

_LANGUAGE_SHARES = {"en": 0.55, "zh": 0.37, "ru": 0.08}
_ROLE = re.compile(r"\{(me|you|peer|him|foe|site|same)(?:\.(wallet|name|is))?\}")
_PREFIXES = {
    "telegram": ("@", "@", "https://t.me/"),
    "twitter": ("@", "x.com/"),
    "instagram": ("@", "instagram.com/"),
    "github": ("github.com/",),
    "facebook": ("facebook.com/",),
    "vk": ("vk.com/",),
}
_SPEAKERS, _OUTSIDERS, _FOE, _SITE = "ABCD", "EFGHIJKLMNOPQR", "X", "S"
_CHAT_LINES = ("[{time}] {name}: ", "{time} <{name}> ", "{name}: ", "{name} ({time}): ")
_HTML_POSTS = (
    '<div class="post"><div class="author">{head}</div><div class="body">{body}</div>{sign}</div>',
    '<article id="m{number}"><header>{head}</header>{body}{sign}</article>',
    '<li class="comment"><b>{head}</b>{body}{sign}</li>',
    '<table class="t"><tr><td class="u">{head}</td><td>{body}{sign}</td></tr></table>',
    "<div><h4>{head}</h4>{body}{sign}</div>",
    '<div class="msg"><span class="who">{name}</span>{body}<small>{time}</small></div>',
    "<section><dl><dt>{name}</dt><dd>★ {number}</dd></dl><div>{body}</div>{sign}</section>",
)
_HTML_SIGNATURES = ('<div class="signature">{}</div>', "<hr><small>{}</small>", "<p><i>{}</i></p>")
_HTML_ENDS = ("<footer>{}</footer>", '<div class="bottom">{}</div>', "<p><small>{}</small></p>")
_HTML_TOPS = ("<header>{}</header>", '<div class="top">{}</div>', "<nav>{}</nav>")


class _Phrases(msgspec.Struct):
    statement: str = msgspec.field(name="is")
    space: str
    labels: dict[str, list[str]]
    lines: dict[str, str]


class _Post(NamedTuple):
    speaker: str
    paragraphs: list[str]
    signature: str
    quoted: "_Post | None"


class _Composer:
    def __init__(self, phrases: _Phrases, rng: random.Random) -> None:
        self._phrases, self._rng = phrases, rng
        self._roles = {"foe": _FOE, "site": _SITE}
        self._outsiders = iter(_OUTSIDERS)
        self._slots: Counter[tuple[str, str]] = Counter()
        self._subject = rng.choice(("own", "own", "other", "other", "foe", "foe"))
        self._is_raised = False

    def _line(self, kind: str) -> str:
        line = self._rng.choice(self._phrases.lines[kind].strip().split("\n"))
        return _ROLE.sub(self._slot, line)

    def _slot(self, match: re.Match[str]) -> str:
        rng, owner, form = self._rng, self._roles[match[1]], match[2]
        if form == "name":
            return _name(owner)
        self._roles["same"] = owner
        labels = self._phrases.labels
        kinds = [kind for kind in labels if (kind in WALLET_TYPES) == (form == "wallet")]
        # The first types are the commonest, and few people have two of a kind.
        weights = [0.2 ** self._slots[owner, kind] / (2 + n) for n, kind in enumerate(kinds)]
        (kind,) = rng.choices(kinds, weights)
        self._slots[owner, kind] += 1
        value = f"{{{{{owner}.{kind}{self._slots[owner, kind]}}}}}"
        value, label = rng.choice(_PREFIXES.get(kind, ("",))) + value, rng.choice(labels[kind])
        if form == "is":
            return self._phrases.statement.format(label=label, value=value)
        return value if rng.random() < 0.55 else f"{label} {value}"

    def _statement(self, others: list[str]) -> str:
        rng = self._rng
        weights = {"own": 5.0, "staff": 0.15, "peer": 0.5 * bool(others)}
        weights["reply"] = 0.4 * ("you" in self._roles)
        weights[self._subject] = 5.0
        (kind,) = rng.choices(list(weights), list(weights.values()))
        if kind == "peer":
            self._roles["peer"] = rng.choice(others)
        elif kind in ("other", "foe"):
            if self._is_raised and (kind == "foe" or rng.random() < 0.7):
                kind += "_again"
            elif kind == "other":
                self._roles["him"] = next(self._outsiders)
            self._is_raised = True
        line = self._line(kind)
        return line + self._phrases.space + self._line("more") if rng.random() < 0.15 else line

    def _post(self, speaker: str, cast: str, earlier: list[_Post], statements: int) -> _Post:
        rng = self._rng
        self._roles["me"] = speaker
        self._roles.pop("you", None)
        if earlier and earlier[-1].speaker != speaker:
            self._roles["you"] = earlier[-1].speaker
        others = [letter for letter in cast if letter != speaker]
        lines = [self._line("filler")] * (not statements)
        for _ in range(statements):
            lines += [self._line("filler") for _ in range(rng.choice((0, 0, 1, 1, 2)))]
            lines.append(self._statement(others))
        paragraphs = lines[:1]
        for line in lines[1:]:
            if rng.random() < 0.25:
                paragraphs.append(line)
            else:
                paragraphs[-1] += self._phrases.space + line
        signature = self._line("signature") if rng.random() < 0.2 else ""
        quoted = rng.choice(earlier) if earlier and rng.random() < 0.15 else None
        return _Post(speaker, paragraphs, signature, quoted)

    def _heading(self, pattern: str, post: _Post, **more: str) -> str:
        rng = self._rng
        time = f"{rng.randint(10, 23)}:{rng.randint(10, 59)}"
        return pattern.format(
            name=_name(post.speaker), number=rng.randint(1, 28), time=time, **more
        )

    def page(self) -> tuple[bool, str]:
        """Whether it is HTML, and its body."""
        rng = self._rng
        layout = rng.choice(("html", "html", "html", "text", "chat", "notice", "notice"))
        is_html = layout == "html" or (layout == "notice" and rng.random() < 0.5)
        posts: list[_Post] = []
        if layout == "notice":
            posts.append(self._post("A", "A", posts, rng.randint(3, 5)))
            parts = [f"<p>{p}</p>" if is_html else p for p in posts[0].paragraphs]
        else:
            cast = _SPEAKERS[: rng.randint(2, 4)]
            for _ in range(rng.randint(4, 7) if layout == "chat" else rng.randint(2, 5)):
                statements = rng.choice((0, 1, 1, 1) if layout == "chat" else (0, 1, 1, 2, 2))
                posts.append(self._post(rng.choice(cast), cast, posts, statements))
            parts = {"html": self._html, "text": self._text, "chat": self._chat}[layout](posts)
        title = self._line("title")
        parts.insert(0, f"<h1>{title}</h1>" if is_html else title)
        if layout != "chat":
            if rng.random() < 0.12:
                parts.insert(
                    0, rng.choice(_HTML_TOPS if is_html else ["{}"]).format(self._line("site"))
                )
            if rng.random() < 0.25:
                parts.append(
                    rng.choice(_HTML_ENDS if is_html else ["-----\n{}"]).format(self._line("site"))
                )
        return is_html, ("\n" if is_html or layout == "chat" else "\n\n").join(parts)

    def _chat(self, posts: list[_Post]) -> list[str]:
        pattern = self._rng.choice((*_CHAT_LINES, "{name} {time}\n"))
        return [self._heading(pattern, post) + line for post in posts for line in post.paragraphs]

    def _text(self, posts: list[_Post]) -> list[str]:
        pattern, parts = self._line("header"), []
        rule = self._rng.choice(("", "", "----------\n"))
        for post in posts:
            lines = [rule + self._heading(pattern, post)]
            if post.quoted:
                lines.append(f"> {self._heading(self._line('quote'), post.quoted)}")
                lines.append(f"> {post.quoted.paragraphs[-1]}")
            lines += [*post.paragraphs, *(["--", post.signature] if post.signature else [])]
            parts.append("\n".join(lines))
        return parts

    def _html(self, posts: list[_Post]) -> list[str]:
        frame, sign = self._rng.choice(_HTML_POSTS), self._rng.choice(_HTML_SIGNATURES)
        pattern, parts = self._line("header"), []
        for post in posts:
            body = "".join(f"<p>{paragraph}</p>" for paragraph in post.paragraphs)
            if post.quoted:
                cited = self._heading(self._line("quote"), post.quoted)
                body = (
                    f"<blockquote><div>{cited}</div>{post.quoted.paragraphs[-1]}</blockquote>{body}"
                )
            signature = post.signature and sign.format(post.signature)
            head = self._heading(pattern, post)
            parts.append(self._heading(frame, post, head=head, body=body, sign=signature))
        return parts


def _name(owner: str) -> str:
    return f"{{{{{owner}.name}}}}"


def composed_pages(count: int, rng: random.Random) -> Iterator[WrittenPage]:
    phrases = {
        path.stem: msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), _Phrases)
        for path in (OWN_PAGES / "phrases").glob("*.toml")
    }
    for language in rng.choices(list(_LANGUAGE_SHARES), list(_LANGUAGE_SHARES.values()), k=count):
        yield WrittenPage(
            "composed", "composed", language, *_Composer(phrases[language], rng).page()
        )
