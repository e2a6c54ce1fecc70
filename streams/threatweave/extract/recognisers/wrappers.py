"""The address inside a link that a mail gateway or a site has wrapped in one of its own."""

import base64
import binascii
import re
import string
from collections.abc import Callable
from urllib.parse import unquote

from threatweave.extract.wording import any_of
from threatweave.lexicons import lexicon

_WRAPPER_HOST = re.compile(rf"(?:.*\.)?{any_of(lexicon('value_contexts')['link_wrapper'])}")
_ADDRESS = re.compile(r"(?i)(?:h[tx]{2}ps?|ftp)\[?:\]?//|[\w-]+(?:\[?\.\]?[\w-]+)+(?:[/?]|\Z)")
_PARAMETER = re.compile(r"[?&](?:amp;)?(?:url|u|a|to|target|domain|d|q(?==h[tx]))=([^&]+)")
_URL_DEFENSE_2 = re.compile(r"/v2/url\?u=([^&]+)")
_URL_DEFENSE_3 = re.compile(r"/v3/__(.+?)(?:__;([\w-]*)(?:!.*)?|__|\Z)\Z")
_CHECK_POINT = re.compile(r"/v2/(?:r[0-9]+/)?___(.+)___\.[^/]*\Z")
# Cisco's gateway, Google's AMP cache, and sites that take the address as the whole query.
_IN_PATH = re.compile(r"/[\w-]{20,}/(https?%3A.+)|/amp/s/(.+)|/\?(https?://.+)")
_RUN_LENGTHS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"


def _from_base64(encoded: str) -> str:
    try:
        return base64.urlsafe_b64decode(encoded + "==").decode()
    except (binascii.Error, ValueError):
        return ""


def _url_defense_2(match: re.Match[str]) -> str:
    return unquote(match[1].translate(str.maketrans("-_", "%/")))


def _url_defense_3(match: re.Match[str]) -> str:
    """A star stands for the next character of the Base64 part, and `**A` for a run of two."""
    hidden = list(_from_base64(match[2] or ""))

    def restored(star: re.Match[str]) -> str:
        count = _RUN_LENGTHS.index(star[1]) + 2 if star[1] else 1
        run, hidden[:count] = "".join(hidden[:count]), []
        return run or star[0]

    address = re.sub(r"\*(?:\*([A-Za-z0-9_-]))?", restored, match[1])
    return re.sub(r"\A(\w+:/)(?!/)", r"\1/", address)


def _in_path(match: re.Match[str]) -> str:
    return f"https://{match[2]}" if match[2] else match[3] or unquote(match[1])


_FORMS: tuple[tuple[re.Pattern[str], Callable[[re.Match[str]], str]], ...] = (
    (_URL_DEFENSE_2, _url_defense_2),
    (_URL_DEFENSE_3, _url_defense_3),
    (_CHECK_POINT, lambda match: match[1]),
    (_IN_PATH, _in_path),
)


def is_wrapper(host: str) -> bool:
    return _WRAPPER_HOST.fullmatch(host) is not None


def wrapped_address(rest: str) -> str | None:
    """For what follows the host of a known wrapper."""
    for pattern, decode in _FORMS:
        if match := pattern.match(rest):
            return decode(match)
    if rest.startswith(("/search", "/results")):
        return None
    # Sophos and Bing write the address in Base64. Some gateways give its domain as well.
    addresses = [
        address
        for value in _PARAMETER.findall(rest)
        for address in (unquote(value), _from_base64(unquote(value).removeprefix("a1")))
        if _ADDRESS.match(address)
    ]
    return max(addresses, key=len, default=None)
