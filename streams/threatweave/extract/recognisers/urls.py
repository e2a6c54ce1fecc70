"""URLs, with or without a scheme. Each also gives its host, and the handle in a profile."""

import re
from functools import lru_cache

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import (
    IPV4_SHAPE,
    end_of_suffix,
    host_type,
    normal_ipv4,
    normal_ipv6,
)
from threatweave.extract.recognisers.profiles import has_profiles, read_profile
from threatweave.extract.recognisers.purls import has_package_pages, read_package_page
from threatweave.extract.recognisers.url_tails import SCHEME, end_of_port, read_tail
from threatweave.extract.recognisers.wrappers import is_wrapper, wrapped_address
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import HAN, LETTER

_DEFANGED_SCHEME = re.compile(r"(?P<http>[h\[m].*?)(?P<secure>s?)[\])]?|fxps?")
_AUTHORITY = re.compile(
    r"(?P<user>[A-Za-z0-9._~%:+!$-]{1,128}+@)?"
    rf"(?P<host>\[[0-9A-Fa-f:.]{{2,45}}\]|(?:[{LETTER}-]{{1,63}}+\.)?[{HAN}]{{1,20}}+(?=\.[{HAN}])"
    rf"|(?:[{HAN}]{{1,20}}+\.(?=[a-z]))?[{LETTER}][{LETTER}_-]*+(?:\.[{LETTER}_-]+)*(?<!_))"
)
_NOT_A_PATH = re.compile(rf"/(?:{IPV4_SHAPE}|[0-9]{{1,5}}|(?i:tcp|udp))(?![A-Za-z0-9/_-]|\.\w)")
# What a gateway adds holds marks that would end any other URL.
_WRAPPER_TAIL = re.compile(r"(?:[!#-&*-;=?-Z\\^_a-z|~]|\([!-'*-~]*+\))*(?<![.,:?|*])")
_START = re.compile(rf"(?P<scheme>{SCHEME}):(?://?|\\\\)")
_MOST_WRAPPERS = 4


def _read_url(source: Refanged, match: re.Match[str], depth: int = 0) -> list[Hit]:
    """`depth` counts the wrappers that the URL was taken out of."""
    text, start = source.text, match.start()
    authority = _AUTHORITY.match(text, match.end())
    if not authority:
        return []
    host_start, host_end = authority.span("host")
    if text.startswith(".", host_end):
        host_end = end_of_suffix(text, host_end)
    host = text[host_start:host_end].lower()
    if host[0] == "[":
        kind, value = "ipv6", normal_ipv6(host[1:-1]) or ""
        host = f"[{value}]"
        host_hit = Hit(kind, value, host_start + 1, host_end - 1)
    else:
        kind = host_type(host) or ""
        value = host = normal_ipv4(host) if kind == "ipv4" else host
        host_hit = Hit(kind, value, host_start, host_end)
    # Before the tail, which would be read again for each false start inside it.
    if not value:
        return []
    rest, end = read_tail(text, start, host_end)
    if not (kind or rest):
        return []
    if text[start - 1 : start] == "_" and rest.endswith("_"):
        rest, end = rest[:-1], end - 1
    scheme = written = match["scheme"].lower()
    if scheme not in ("https", "http") and (form := _DEFANGED_SCHEME.fullmatch(scheme)):
        scheme = f"http{form['secure']}" if form["http"] else scheme.replace("x", "t")
    host_hit.defanged = scheme != written
    user = authority["user"] or ""
    url = Hit("url", f"{scheme}://{user}{host}{rest}", start, end, host_hit.defanged)
    return _with_contents(source, url, host_hit, rest, depth) if kind else [url]


@lru_cache(maxsize=1024)
def _is_special(host: str) -> bool:
    return is_wrapper(host) or has_profiles(host) or has_package_pages(host)


def _with_contents(source: Refanged, url: Hit, host: Hit, rest: str, depth: int) -> list[Hit]:
    """A URL, its host and what it is the page of; or else those of the address that it wraps."""
    if not rest or not _is_special(host.value):
        return [url, host]
    may_wrap = depth < _MOST_WRAPPERS and is_wrapper(host.value)
    if may_wrap and (inner := _unwrapped(source, url, host, rest, depth)):
        return inner
    return [url, host, *(read_profile(source.text, host, rest) or read_package_page(host, rest))]


def _read_address(address: str, depth: int) -> list[Hit]:
    """The hits of an address that was taken out of a wrapper, with spans of no use."""
    source = Refanged(address.replace(" ", "%20"))
    if match := _START.match(source.text):
        hits = _read_url(source, match, depth)
    else:
        host = re.split("[/?#:]", source.text)[0].lower()
        kind = host_type(host)
        hits = read_schemeless(source, Hit(kind, host, 0, len(host)), depth) if kind else []
    for hit in hits:
        hit.defanged |= source.is_defanged(hit.start, hit.end)
    return hits


def _unwrapped(source: Refanged, url: Hit, host: Hit, rest: str, depth: int) -> list[Hit]:
    """The hits of the address in a wrapper. Each has the span of the whole link."""
    tail = _WRAPPER_TAIL.match(source.text, host.end)
    end = url.end
    if tail and tail.end() > end and source.text[end] in ";*|":
        rest, end = tail[0], tail.end()
    address = wrapped_address(rest)
    inner = _read_address(address, depth + 1) if address else []
    return [Hit(hit.type, hit.value, url.start, end, hit.defanged or url.defanged) for hit in inner]


def read_schemeless(source: Refanged, host: Hit, depth: int = 0) -> list[Hit]:
    """A bare host, after the URL that it starts if a path follows. A port alone makes no URL."""
    text = source.text
    if not text.startswith(("/", ":"), host.end):
        return [host]
    slash = end_of_port(text, host.end)
    if not text.startswith("/", slash) or (host.type == "ipv4" and _NOT_A_PATH.match(text, slash)):
        return [host]
    rest, end = read_tail(text, host.start, host.end)
    if rest.endswith("/") and rest.count("/") == 1:
        return [host]
    url = Hit("url", host.value + rest, host.start, end)
    return _with_contents(source, url, host, rest, depth)


URL = Recogniser(r":[/\\]", _START.pattern, _read_url, may_hide=True)
