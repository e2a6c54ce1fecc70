"""Package URLs, such as `pkg:npm/name@1.0`: as written, or from a package's page or name."""

import re
from urllib.parse import quote, unquote

from threatweave.extract.hits import Hit
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.refang import Refanged

ECOSYSTEMS = ("npm", "pypi", "gem", "cargo", "nuget", "composer")
"""Those that a text may name in words. Each is a list of the lexicon of captions."""

_PART = r"[A-Za-z0-9](?:[A-Za-z0-9_]|[-.]+(?=[A-Za-z0-9])){0,100}+"
PACKAGE_NAME = rf"(?:@?{_PART}/)?{_PART}"

# A word of a registry's host, and the path of a package's page there.
_PAGES = {
    "npmjs": ("npm", "package"),
    "pypi": ("pypi", "project"),
    "rubygems": ("gem", "gems"),
    "crates": ("cargo", "crates"),
    "nuget": ("nuget", "packages"),
}
_PAGE = re.compile(rf"/([a-z]+)/((?:@{_PART}/)?{_PART})(?:(?:/v|/versions)?/([0-9][\w.-]*))?")
_APP_STORE = "play.google.com"
_STORE_PAGE = re.compile(r"/store/apps/details\?(?:[^&]*&){0,3}?id=([A-Za-z][\w.]*\.\w+)")


def package_url(ecosystem: str, name: str, version: str | None) -> str | None:
    """None for a name that the ecosystem does not allow."""
    needs_owner = ecosystem == "composer" or (ecosystem == "npm" and name.startswith("@"))
    if needs_owner != ("/" in name) or (name.startswith("@") and ecosystem != "npm"):
        return None
    return _canonical(ecosystem, name, version if version != "latest" else None)


def _canonical(ecosystem: str, name: str, version: str | None) -> str:
    if ecosystem == "pypi":
        name = name.lower().replace("_", "-")
    return f"pkg:{ecosystem}/{quote(name, safe='/:')}" + (f"@{version}" if version else "")


def _registry(host: str) -> tuple[str, str] | None:
    return _PAGES.get(host.removeprefix("www.").partition(".")[0])


def has_package_pages(host: str) -> bool:
    return host == _APP_STORE or _registry(host) is not None


def read_package_page(host: Hit, rest: str) -> list[Hit]:
    """The package or the Android app that a URL is the page of. `rest` follows the host."""
    if host.value == _APP_STORE and (app := _STORE_PAGE.match(rest)):
        return [Hit("android_package", app[1], host.end + app.start(1), host.end + app.end(1))]
    registry = _registry(host.value)
    page = registry and _PAGE.match(rest)
    if not registry or not page or page[1] != registry[1]:
        return []
    value = _canonical(registry[0], page[2], page[3])
    return [Hit("package", value, host.end + page.start(2), host.end + page.end())]


def _read_purl(_: Refanged, match: re.Match[str]) -> list[Hit]:
    written = match[0].rstrip(".:")
    ecosystem, _slash, rest = written[len("pkg:") :].lstrip("/").partition("/")
    path, qualifiers = re.split("(?=[?#])|$", rest, maxsplit=1)
    name, at, version = path[1:].partition("@")
    value = _canonical(ecosystem.lower(), unquote(path[:1] + name), version if at else None)
    return [Hit("package", value + qualifiers, match.start(), match.start() + len(written))]


PURL = Recogniser(
    "pkg:",
    r"pkg:/{0,2}[A-Za-z][A-Za-z0-9]{1,15}/[A-Za-z0-9@%][A-Za-z0-9@%._~+:/?=&#-]{0,400}+",
    _read_purl,
)
