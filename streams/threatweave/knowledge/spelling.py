"""The forms under which names are compared."""

import re
import unicodedata
from collections.abc import Iterator

from threatweave.lexicons import lexicon, per_lists

HAN = re.compile(r"[\u3400-\u9fff]")

_KEPT = b"abcdefghijklmnopqrstuvwxyz0123456789"
_FOLD = bytes(byte if byte in _KEPT else ord(" ") for byte in bytes(range(256)).lower())


@per_lists
def words_pattern(name: str, template: str, flags: int) -> re.Pattern[str]:
    """The template, with any entry of that list of `names.toml` in place of its `%s`."""
    return re.compile(template % "|".join(lexicon("names")[name]), flags)


def fold(text: str) -> bytes:
    """One byte for each character: an ASCII letter in lower case, a digit, or else a space."""
    return text.encode("ascii", "replace").translate(_FOLD)


def name_key(name: str) -> str:
    """The same for `APT 28`, `apt-28` and `ＡＰＴ２８`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def shorter_keys(name: str) -> Iterator[str]:
    """The name's keys as words such as "group" and "ransomware" come off, one at a time."""
    name = unicodedata.normalize("NFKC", name).casefold()
    at_end = words_pattern("kinds_at_end", "(?:%s)$", re.NOFLAG)
    at_start = words_pattern("kinds_at_start", "^(?:%s)", re.NOFLAG)
    while True:
        name = name.strip(" \t\r\n\"'“”‘’「」《》.,")
        shorter = at_end.sub("", name)
        if shorter == name:
            shorter = at_start.sub("", name)
        if shorter == name or not name_key(shorter):
            return
        name = shorter
        yield name_key(name)
