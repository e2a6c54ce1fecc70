"""Our fictional passages, with their slots filled."""

import base64
import hashlib
import random
import re
import string
from collections.abc import Iterator

from threatweave_training.datasets.articles import Article, ArticleLabels, LabelledIndicator
from threatweave_training.datasets.examples import OWN_DATA

_SLOT = re.compile(r"\{(bad |live )?(hash|domain|ip|url|email|onion)(?: (\w+))?\}")
_FILLINGS = 4
_OPENINGS = {
    "en": (
        "A new stealer reached its victims through malicious adverts.",
        "This report follows an attacker from the first exploit to the backdoor.",
        "We analysed a trojan and the loader that installs it.",
    ),
    "zh": (
        "近期我们捕获了一批恶意样本。",
        "本文分析攻击者投放的木马及其加载器。",
        "该后门已感染多家企业。",
    ),
}


def written_articles(seed: int) -> Iterator[Article]:
    """Each passage several times. Its fillings share their `path`."""
    rng = random.Random(seed)
    for language, openings in _OPENINGS.items():
        text = (OWN_DATA / "indicators" / f"written_{language}.txt").read_text(encoding="utf-8")
        for number, passage in enumerate(text.split("~~~~\n")[1:]):
            name = f"{language}-{number}"
            for filling in range(_FILLINGS):
                content, rows = _filled(passage, rng, is_defanged=filling % 2 == 0)
                labels = ArticleLabels(f"{name}-{filling}", language, name, indicators=rows)
                message = {"id": labels.id, "content": f"{rng.choice(openings)}\n\n{content}"}
                yield Article(message, labels, "written")


def _filled(
    passage: str, rng: random.Random, *, is_defanged: bool
) -> tuple[str, tuple[LabelledIndicator, ...]]:
    rows = []

    def fill(slot: re.Match[str]) -> str:
        value = _made_up(slot[2], rng)
        rows.append(LabelledIndicator(value, slot[1] == "bad ", (slot[3],) if slot[3] else ()))
        if not is_defanged or slot[1] == "live ":
            return value
        return value.replace("http", "hxxp").replace(".", "[.]", 1)

    return _SLOT.sub(fill, passage), tuple(rows)


def _made_up(kind: str, rng: random.Random) -> str:
    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(7, 11)))

    if kind == "hash":
        return rng.randbytes(rng.choice((16, 20, 32))).hex()
    if kind == "ip":
        rest = (str(rng.randint(20, 250)) for _ in range(3))
        return ".".join((rng.choice(("45", "91", "185", "194")), *rest))
    if kind == "onion":
        key = rng.randbytes(32)
        checksum = hashlib.sha3_256(b".onion checksum" + key + b"\3").digest()[:2]
        return base64.b32encode(key + checksum + b"\3").decode().lower() + ".onion"
    host = f"{word()}.{rng.choice(('com', 'com', 'net', 'org', 'info', 'top', 'cn'))}"
    return {"domain": host, "url": f"https://{host}/{word()}", "email": f"{word()}@{host}"}[kind]
