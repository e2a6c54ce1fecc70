"""Handles that stand in a profile's URL, or carry their platform's own prefix."""

import re
from urllib.parse import unquote

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.phones import international
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import HAN, before
from threatweave.lexicons import lexicon

HANDLE_SHAPES = {
    "telegram": r"[A-Za-z][A-Za-z0-9_]{3,31}",
    "discord": r"[A-Za-z0-9_][A-Za-z0-9_.]{0,30}[A-Za-z0-9_](?:#[0-9]{4})?",
    "twitter": r"[A-Za-z0-9_]{2,20}",
    "github": r"[A-Za-z0-9](?:[A-Za-z0-9_-]{0,37}[A-Za-z0-9])?",
    "reddit": r"[A-Za-z0-9_][A-Za-z0-9_-]{2,23}",
    "facebook": r"[A-Za-z0-9][A-Za-z0-9._-]{1,73}[A-Za-z0-9]",
    "instagram": r"[A-Za-z0-9_][A-Za-z0-9_.]{0,28}[A-Za-z0-9_]",
    "linkedin": r"[A-Za-z0-9%][A-Za-z0-9%_-]{2,99}",
    "vk": r"[A-Za-z0-9_][A-Za-z0-9_.]{0,30}[A-Za-z0-9_]",
    "medium": r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,28}[A-Za-z0-9_]",
    "wechat": r"[A-Za-z_][A-Za-z0-9_-]{4,27}|1[3-9][0-9]{9}",
    "qq": r"[1-9][0-9]{4,11}",
}
HANDLE_END = r"(?![A-Za-z0-9_@]|[-.][A-Za-z0-9])"

# Type, hosts, and what stands between the host and the handle.
_PROFILES = (
    ("telegram", "t.me telegram.me telegram.dog", r"/(?:s/|@)?"),
    ("twitter", "twitter.com x.com", r"/(?:intent/(?:user|follow)\?screen_name=|#!/|@)?"),
    ("github", "github.com gist.github.com raw.githubusercontent.com", r"/(?:orgs/|sponsors/)?"),
    ("reddit", "reddit.com", r"/u(?:ser)?/"),
    ("facebook", "facebook.com fb.com fb.me m.me", r"/(?:profile\.php\?id=|people/[^/]+/)?"),
    ("instagram", "instagram.com instagr.am", r"/(?:stories/|_u/|@)?"),
    ("linkedin", "linkedin.com", r"/in/"),
    ("vk", "vk.com vk.ru vk.me vkontakte.ru", r"/"),
    ("medium", "medium.com", r"/@"),
    ("discord", "discord.com discordapp.com", r"/users/"),
    ("qq", "wpa.qq.com", r"/msgrd\?(?:[^&]*&){0,4}?uin="),
    ("qq", "user.qzone.qq.com", r"/"),
    ("phone", "wa.me", r"/\+?"),
    ("phone", "api.whatsapp.com", r"/send/?\?phone=(?:\+|%2B)?"),
)
_SHAPES = HANDLE_SHAPES | {"phone": "[0-9]{7,15}"}
_BY_HOST = {
    host: (kind, rf"(?>{prefix})({_SHAPES[kind]}){HANDLE_END}")
    for kind, hosts, prefix in _PROFILES
    for host in hosts.split()
}
_HOSTS = tuple(_BY_HOST)
_SITE_PREFIX = re.compile(r"(?:www|m|mobile|web|old|new|np|[a-z]{2}(?:-[a-z]{2})?)\.(?=.+\.)")
_PAGES = lexicon("site_pages")
_SITE_PAGES = {kind: {*pages, *_PAGES["all"]} for kind, pages in _PAGES.items()}
_NOT_A_PERSON = re.compile(
    r".*\.(?:php|html?|js|ico|txt|xml|png)|(?:wall|photo|video|topic|doc|album|app)-?[0-9_]+"
    r"|tr|v[0-9]+\.[0-9]+"
)
# An old link to a gist names no account.
_GIST_ID = re.compile(r"(?:[0-9]+|[0-9a-f]{20,32})(?:/|(?:[#?.]|/raw).*)?")
_CHAT_TIME = re.compile(
    r"[0-9]:[0-9]{2}:[0-9]{2} [^\n()]{1,40}\([0-9]+\)\r?\n|\) [0-9/ -]{0,11}[0-9]:[0-9]{2}:"
)
_CHINESE = re.compile(f"[{HAN}]")


def has_profiles(host: str) -> bool:
    return host.endswith(_HOSTS)


def read_profile(text: str, host: Hit, rest: str) -> list[Hit]:
    """The account that a URL names. `rest` is the part after its host."""
    prefix = _SITE_PREFIX.match(host.value)
    profile = _BY_HOST.get(host.value[prefix.end() :] if prefix else host.value)
    if not profile or not (match := re.match(profile[1], rest)):
        return []
    kind, handle = profile[0], unquote(match[1]).lower()
    if handle in _SITE_PAGES.get(kind, ()) or _NOT_A_PERSON.fullmatch(handle):
        return []
    if host.value.startswith("gist.") and _GIST_ID.fullmatch(rest, 1):
        return []
    value = international(f"+{handle}") if kind == "phone" else handle
    start = host.end + match.start(1)
    if not value or not text.startswith(match[1], start):
        return []
    return [Hit(kind, value, start, start + len(match[1]))]


def _prefixed(kind: str, trigger: str, prefix: str) -> Recogniser:
    group = f"{kind}_handle"

    def read(_: Refanged, match: re.Match[str]) -> list[Hit]:
        return [Hit(kind, match[group], *match.span(group))]

    return Recogniser(trigger, f"{prefix}(?P<{group}>{HANDLE_SHAPES[kind]}){HANDLE_END}", read)


def _read_speaker(source: Refanged, match: re.Match[str]) -> list[Hit]:
    """An exported QQ chat heads each message with a time and `name(number)`."""
    start, end = match.span()
    lead = before(source.text, start, 50) + match[0] + source.text[end : end + 24]
    if _CHAT_TIME.search(lead) and _CHINESE.search(lead):
        return [Hit("qq", match[0], start, end)]
    return []


PREFIXED_HANDLES = (
    _prefixed("telegram", r":[/\\]", r"tg:(?://)?resolve\?domain="),
    _prefixed("qq", r":[/\\]", r"(?:tencent|mqqwpa)://[\w/]{1,20}\?(?:[\w=.]{1,40}&){0,5}?uin="),
    _prefixed("reddit", r"\bu/", r"u(?<![\w.]/u)/"),
    _prefixed("wechat", "wxid_", r"(?=wxid_)"),
    Recogniser(r"\(\d{6}", r"[1-9](?<=\([1-9])[0-9]{5,10}(?=\))", _read_speaker),
)
