"""Our fictional passages, with their slots filled."""

import base64
import hashlib
import random
import re
import string
from collections.abc import Iterator

from threatweave_training.datasets.articles import (
    Article,
    ArticleLabels,
    LabelledIndicator,
    LabelledName,
)
from threatweave_training.datasets.examples import OWN_DATA

_SLOT = re.compile(r"\{(?:(bad|live|known|popular) )?(\w+)((?: \w+)*)\}")
_FILLINGS = 4
_HOSTS = {
    "known": ("www.microsoft.com", "www.instagram.com", "www.apple.com", "api.linkedin.com"),
    "popular": ("booking.com", "kraken.com", "lowes.com", "wetransfer.com", "ctrip.com"),
    "open": ("github.com", "pastebin.com", "www.dropbox.com", "bitbucket.org", "discord.com"),
}
# Each has the name of a made-up family in it, or leaves it out.
_OPENINGS = {
    "en": (
        "A new stealer{} reached its victims through malicious adverts.",
        "This report follows an attacker from the first exploit to the backdoor{}.",
        "We analysed a trojan{} and the loader that installs it. The threat actor began with "
        "phishing, and went on to ransomware. Each malware sample had its own payload and C2.",
    ),
    "zh": (
        "近期我们捕获了一批恶意样本{}。",
        "本文分析攻击者投放的木马{}及其加载器。",
        "该后门{}已感染多家企业。黑客以钓鱼邮件投递载荷，恶意样本回连后下发远控和挖矿病毒。",
    ),
}


def written_articles(seed: int) -> Iterator[Article]:
    """Each passage several times. Its fillings share their `path`."""
    rng = random.Random(seed)
    for language, openings in _OPENINGS.items():
        text = (OWN_DATA / "indicators" / f"written_{language}.txt").read_text(encoding="utf-8")
        for number, passage in enumerate(text.split("~~~~\n")[1:]):
            path = f"{language}-{number}"
            for filling in range(_FILLINGS):
                content, rows = _filled(passage.lstrip("!"), rng, is_defanged=filling % 2 == 0)
                family = _word(rng).title()
                if not passage.startswith("!"):
                    opening = rng.choice(openings).format(rng.choice(("", f" {family}")))
                    content = f"{opening}\n\n{content}"
                names = (LabelledName(family, ("malware",), (family,)),)
                labels = ArticleLabels(f"{path}-{filling}", language, path, names, indicators=rows)
                yield Article({"id": labels.id, "content": content}, labels, "written")


def _filled(
    passage: str, rng: random.Random, *, is_defanged: bool
) -> tuple[str, tuple[LabelledIndicator, ...]]:
    rows = []

    def fill(slot: re.Match[str]) -> str:
        manner, kind, roles = slot.groups()
        value = _made_up(kind, _HOSTS.get(kind) or _HOSTS.get(manner), rng)
        rows.append(LabelledIndicator(value, manner == "bad", tuple(roles.split())))
        if not is_defanged or manner == "live":
            return value
        return value.replace("http", "hxxp").replace(".", "[.]", 1)

    return _SLOT.sub(fill, passage), tuple(rows)


def _word(rng: random.Random) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(7, 11)))


def _made_up(kind: str, hosts: tuple[str, ...] | None, rng: random.Random) -> str:
    if kind == "hash":
        return rng.randbytes(rng.choice((16, 20, 32))).hex()
    if kind == "version":
        return ".".join(str(rng.randint(1, 12)) for _ in range(4))
    if kind == "ip":
        rest = (str(rng.randint(20, 250)) for _ in range(3))
        return ".".join((rng.choice(("45", "91", "185", "194")), *rest))
    if kind == "onion":
        key = rng.randbytes(32)
        checksum = hashlib.sha3_256(b".onion checksum" + key + b"\3").digest()[:2]
        return base64.b32encode(key + checksum + b"\3").decode().lower() + ".onion"
    suffix = rng.choice(("com", "com", "net", "org", "info", "top", "cn"))
    host = rng.choice(hosts) if hosts else f"{_word(rng)}.{suffix}"
    url = f"https://{host}/{_word(rng)}"
    return {"domain": host, "url": url, "open": url, "email": f"{_word(rng)}@{host}"}[kind]
