"""URLs, with or without a scheme. Each also gives its host, and the handle in a profile."""

import re

from threatweave.extract.recognisers.base import Hit, Recogniser
from threatweave.extract.recognisers.hosts import IPV4_SHAPE, host_type, normal_ipv4, normal_ipv6
from threatweave.extract.recognisers.profiles import read_profile
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import HAN, LETTER, LINE_BREAK, any_of
from threatweave.lexicons import lexicon

_SCHEME = (
    r"(?i:h[tx*_\[\]]{1,4}[pxt](?:s|\[s\]|\(s\))?|\[https?\]|meows?|[st]?f[tx]ps?|wss?|tcp|udp|tls|ssl|ssh|smb|git"
    r"|ldaps?|rmi|ircs?|rtsp|gopher|socks[45]h?|stratum[0-9]?\+(?:tcp|ssl|tls))"
)
_DEFANGED_SCHEME = re.compile(r"(?P<http>[h\[m].*?)(?P<secure>s?)[\])]?|fxps?")
_AUTHORITY = re.compile(
    r"(?P<user>[A-Za-z0-9._~%:+!$-]{1,128}+@)?"
    rf"(?P<host>\[[0-9A-Fa-f:.]{{2,45}}\]|(?:[{LETTER}{HAN}-]{{1,63}}+\.){{1,3}}"
    rf"{any_of(lexicon('value_contexts')['suffix'])}"
    rf"|(?:[{HAN}]{{1,20}}+\.(?=[a-z]))?[{LETTER}][{LETTER}_-]*+(?:\.[{LETTER}_-]+)*(?<!_))"
)
_PLAIN = rf"{LETTER}\-._~:/?#@!$+=%"
# A comma or a semicolon may also end a field of a log, or a shell command.
_SEPARATOR = (
    rf"&(?!&)|;(?=[\w-]{{1,40}}=|[0-9/])(?!{IPV4_SHAPE})"
    rf"|,(?<!\.[a-z]{{3}},)(?!{_SCHEME}:|\$|{IPV4_SHAPE}|20[0-9]{{2}}-|[\w.-]{{1,63}}\.(?:com|net|org)\b)"
)
# Brackets count only in pairs, and Chinese only as a whole folder or file name.
_TAIL = re.compile(
    rf"(?:[{_PLAIN}]++|{_SEPARATOR}|\([{_PLAIN},]*+\)|\[[{_PLAIN}]*+\]"
    rf"|\{{[{_PLAIN}]*+\}}|\*(?=[A-Za-z0-9])(?<!\*\*)"
    rf"|(?<=[/=])[{HAN}]{{1,40}}+(?=[/&]|[0-9x_-]{{0,20}}+\.[a-z]{{2,4}}(?![a-z.])))*+"
)
_PORT = re.compile(r"(?::[0-9]{1,5}(?![0-9]))?")
_NOT_A_PATH = re.compile(rf"/(?:{IPV4_SHAPE}|[0-9]{{1,5}}|(?i:tcp|udp))(?![A-Za-z0-9/_-]|\.\w)")
_NEXT_LINE = re.compile(rf"{LINE_BREAK}(?=[A-Za-z0-9%&?=_./-])")
_NEW_VALUE = re.compile(
    rf"{_SCHEME}:|{IPV4_SHAPE}|[\w.-]+@|[0-9a-fA-F]{{32,}}\Z|[-./0-9]+\Z|--|CVE-|/(?:etc|tmp|usr|var)/"
    r"|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}[:/]|[A-Za-z]+[.,:]?\Z|[A-Za-z]+/[A-Za-z]+[.,:]?\Z|[\w-]+:"
)
_FINISHED = re.compile(r"\.[A-Za-z0-9]{2,4}\Z|[.,;]\Z")
_PATH_LIKE = re.compile(r"[/=&%]|[a-z0-9]-[a-z0-9]+-[a-z0-9]")
_WRAPPED_LINE = 50
_LONGEST_PIECE = 250
_LONGEST_WRAPPED = 2000


def _continues(text: str, end: int, path: str, piece: str) -> bool:
    """Whether the first word of the next line is more of this URL, as in text from a PDF."""
    if _NEW_VALUE.match(piece):
        return path.endswith("-") and piece.rstrip(".,").isalpha() and piece.islower()
    if not piece or host_type(piece.lower().rstrip(".,")) == "domain":
        return False
    if path[-1] in "-_=&?%":
        return True
    if (
        end < _WRAPPED_LINE
        or "\n" in text[end - _WRAPPED_LINE : end]
        or _FINISHED.search(path[-6:])
    ):
        return False
    return bool(_PATH_LIKE.search(piece) or (path[-1] == "/" and _FINISHED.search(piece)))


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start


def _read_rest(text: str, start: int) -> tuple[str, int]:
    """What follows the host, and where it ends."""
    path_start = _end_of(_PORT, text, start) if text.startswith(":", start) else start
    if not text.startswith(("/", "?", "#"), path_start):
        return text[start:path_start], path_start
    end = _end_of(_TAIL, text, path_start)
    rest, last = text[start:end], 0
    while len(rest) < _LONGEST_WRAPPED and (line := _NEXT_LINE.match(text, end)):
        piece = text[line.end() : _end_of(_TAIL, text, line.end())]
        if len(piece) > _LONGEST_PIECE:
            break
        if not _continues(text, end, rest, piece):
            break
        last = len(rest)
        rest, end = rest + piece, line.end() + len(piece)
    kept = max(len(rest.rstrip(".,;:!?")), last and last + 1)
    return rest[:kept], end - len(rest) + kept


def _read_url(source: Refanged, match: re.Match[str]) -> list[Hit]:
    text, (start, end) = source.text, match.span()
    authority = _AUTHORITY.match(text, end)
    if not authority:
        return []
    user, host = authority.groups("")
    host = host.lower()
    if host[0] == "[":
        kind, value = "ipv6", normal_ipv6(host[1:-1]) or ""
        host = f"[{value}]"
        host_hit = Hit(kind, value, authority.start("host") + 1, authority.end() - 1)
    else:
        kind = host_type(host) or ""
        value = host = normal_ipv4(host) if kind == "ipv4" else host
        host_hit = Hit(kind, value, *authority.span("host"))
    if not value:
        return []
    rest, end = _read_rest(text, authority.end())
    if not kind and not rest:
        return []
    if text[start - 1 : start] == "_" and rest.endswith("_"):
        rest, end = rest[:-1], end - 1
    scheme = written = match["scheme"].lower()
    if scheme not in ("https", "http") and (form := _DEFANGED_SCHEME.fullmatch(scheme)):
        scheme = f"http{form['secure']}" if form["http"] else scheme.replace("x", "t")
    host_hit.defanged = scheme != written
    url = Hit("url", f"{scheme}://{user}{host}{rest}", start, end, host_hit.defanged)
    return [url, host_hit, *read_profile(text, host_hit, rest)] if kind else [url]


def read_schemeless(text: str, host: Hit) -> list[Hit]:
    """A bare host, after the URL that it starts if a path follows. A port alone makes no URL."""
    slash = _end_of(_PORT, text, host.end) if text.startswith(":", host.end) else host.end
    if not text.startswith("/", slash) or (host.type == "ipv4" and _NOT_A_PATH.match(text, slash)):
        return [host]
    rest, end = _read_rest(text, host.end)
    if rest.endswith("/") and rest.count("/") == 1:
        return [host]
    return [Hit("url", host.value + rest, host.start, end), host, *read_profile(text, host, rest)]


URL = Recogniser(r":[/\\]", rf"(?P<scheme>{_SCHEME}):(?://?|\\\\)", _read_url, may_hide=True)
