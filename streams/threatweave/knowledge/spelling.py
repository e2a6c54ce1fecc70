"""The forms under which names are compared."""

import re
import unicodedata
from collections.abc import Iterator

HAN = re.compile(r"[\u3400-\u9fff]")

_KEPT = b"abcdefghijklmnopqrstuvwxyz0123456789"
_FOLD = bytes(byte if byte in _KEPT else ord(" ") for byte in bytes(range(256)).lower())
_KIND_AT_END = re.compile(
    r"(?:[\s-]+(?:apt|backdoor|banker|banking|bot|botnet|campaign|crew|family|framework|gang|group"
    r"|hackers|infostealer|loader|malware|operators?|ransome?ware|rat|rootkit|spyware|stealer"
    r"|team|threat|actors?|tool|toolkit|trojan|virus|wiper|worm|v?\d\.\d|v\d)|['’]s"
    r"|(?:apt|黑客|攻击|黑产|勒索|远控|银行|挖矿)?(?:组织|組織|团伙|集团|小组|软件|病毒|木马|后门|蠕虫|工具|家族"
    r"|僵尸网络|恶意|行动|漏洞)|(?<=[\u3400-\u9fff])apt|(?<=[a-z])(?:勒索|远控)|\.exe|\s*\([^()]*\))$"
)
_KIND_AT_START = re.compile(r"^(?:the |operation |(?:backdoor|trojan|win32|osx)[./:])")


def fold(text: str) -> bytes:
    """One byte for each character: an ASCII letter in lower case, a digit, or else a space."""
    return text.encode("ascii", "replace").translate(_FOLD)


def name_key(name: str) -> str:
    """The same for `APT 28`, `apt-28` and `ＡＰＴ２８`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def shorter_keys(name: str) -> Iterator[str]:
    """The name's keys as words such as "group", "ransomware" and "组织" come off, one at a time."""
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
