"""Makes addresses harmless to show, to copy and to paste into a chat or a ticket."""

import re
from collections.abc import Container

from threatweave.domain.rule_types import rule_type

_WEB_SCHEME = re.compile(r"(h)tt(ps?(?=://))|(f)t(ps?(?=://))", re.IGNORECASE)
# Not \w: Chinese runs into an address with no space between them.
_LABEL = "[a-z0-9_\u00c0-\u052f-]"
_HOST = re.compile(
    rf"(?:(://|%2f%2f|@)|(?<!{_LABEL}))({_LABEL}++(?:\.{_LABEL}++)++)", re.IGNORECASE
)
_BARE_DOT = re.compile(r"(?<![\[({])\.(?![\])}])")
_AUTHORITY = re.compile(r"(?:[^/]*//)?[^/]*")
# Controls, and the marks that reverse text: one of those turns "fdp.exe" into "exe.pdf".
_HIDDEN = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def defang_value(kind: str, value: str) -> str:
    """A found value, or a mention of it, however much of it its author defanged."""
    entry = rule_type(kind)
    if entry.syntax == "ip" and ":" in value:
        value = value if "[:]" in value else value.replace(":", "[:]")
    elif entry.is_address:
        value = _AUTHORITY.sub(lambda match: _BARE_DOT.sub("[.]", match[0]), value, count=1)
    return defang_text(value)


def defang_text(text: str, hosts: Container[str] = ()) -> str:
    """Running text: whatever is plainly an address, and the given hosts wherever they stand."""

    def defang_host(match: re.Match[str]) -> str:
        host = match[2].lower()
        is_address = match[1] or host.startswith("www.") or host in hosts
        return match[0].replace(".", "[.]") if is_address else match[0]

    text = _HOST.sub(defang_host, text)
    if "://" in text:
        text = _WEB_SCHEME.sub(lambda m: f"hxx{m[2]}" if m[1] else f"fx{m[4]}", text)
    return _HIDDEN.sub(lambda match: f"⟨U+{ord(match[0]):04X}⟩", text)
