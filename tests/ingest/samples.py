"""Made-up values and prose, the same for the same seed."""

import random

from threatweave.extract.rules import RuleExtractor

_SYLLABLES = ("vel", "mor", "qua", "dren", "tis", "kov", "lum", "zar", "pex", "nib")
_WORDS = (
    "the loader then writes a second file into this folder and waits until its operators send "
    "another command through their server while several victims had already opened that lure"
)


class Samples:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def name(self):
        return "".join(self.random.choices(_SYLLABLES, k=self.random.randint(2, 4)))

    def digest(self, length=64):
        return self.random.randbytes(length // 2).hex()

    def host(self):
        suffix = self.random.choice(("com", "net", "top", "info"))
        return f"{self.name()}.{self.name()}-{self.name()}{self.name()}.{suffix}"

    def url(self):
        end = self.random.choice((".php", ".zip", ".php?id=41&os=win"))
        return f"https://{self.name()}.top/{self.name()}/2026/03/{self.name()}_{self.name()}{end}"

    def sentence(self):
        words = self.random.choices(_WORDS.split(), k=self.random.randint(12, 30))
        return " ".join(words).capitalize() + "."


def defanged(value):
    host, slash, path = value.removeprefix("https://").partition("/")
    return ("hxxps://" if slash else "") + "[.]".join(host.rsplit(".", 1)) + slash + path


def values_in(text):
    """Hashes, URLs and hosts, without the hosts of those URLs."""
    found = RuleExtractor().find(text)
    urls = {finding.value for finding in found if finding.type == "url"}
    others = {f.value for f in found if f.type in ("md5", "sha1", "sha256", "domain", "ipv4")}
    return urls | others - {url.split("/")[2 if "://" in url else 0] for url in urls}
