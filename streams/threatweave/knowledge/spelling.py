"""The forms under which names are compared."""

import re
import unicodedata
from collections.abc import Iterator

from threatweave.lexicons import lexicon

HAN = re.compile(r"[\u3400-\u9fff]")

_KEPT = b"abcdefghijklmnopqrstuvwxyz0123456789"
_FOLD = bytes(byte if byte in _KEPT else ord(" ") for byte in bytes(range(256)).lower())
_KIND_AT_END = re.compile(f"(?:{'|'.join(lexicon('names')['kinds_at_end'])})$")
_KIND_AT_START = re.compile(f"^(?:{'|'.join(lexicon('names')['kinds_at_start'])})")


def fold(text: str) -> bytes:
    """One byte for each character: an ASCII letter in lower case, a digit, or else a space."""
    return text.encode("ascii", "replace").translate(_FOLD)


def name_key(name: str) -> str:
    """The same for `APT 28`, `apt-28` and `ＡＰＴ２８`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def shorter_keys(name: str) -> Iterator[str]:
    """The name's keys as words such as "group" and "ransomware" come off, one at a time."""
    name = unicodedata.normalize("NFKC", name).casefold()
    while True:
        name = name.strip(" \t\r\n\"'“”‘’「」《》.,")
        shorter = _KIND_AT_END.sub("", name)
        if shorter == name:
            shorter = _KIND_AT_START.sub("", name)
        if shorter == name or not name_key(shorter):
            return
        name = shorter
        yield name_key(name)
