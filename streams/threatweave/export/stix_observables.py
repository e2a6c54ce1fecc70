"""Found values as STIX observables and patterns."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import idna

from threatweave.domain.rule_types import Syntax, rule_type
from threatweave.export.stix_core import Maker, StixObject
from threatweave.export.values import ascii_host, logged_forms, object_type

_OPENCTI_TYPES = ("phone-number", "cryptocurrency-wallet")
_OPENCTI_EXTENSION = "extension-definition--ea279b3e-5c71-4632-ac08-831c66a786ba"
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_SHORT_HIVE = re.compile(r"HK(LM|CC|CR|CU|U)", re.IGNORECASE)
_ASCII_MAILBOX = re.compile(r"[\w.+-]+@[a-z0-9-]+(\.[a-z0-9-]+)+", re.ASCII)


class Observation(NamedTuple):
    """One way in which a value shows in logs."""

    type: str
    terms: Mapping[str, str | int]
    """Object paths, and the values that a pattern compares them with."""
    properties: StixObject | None
    """The observable's. None where STIX has no valid and faithful observable for the value."""

    @property
    def pattern(self) -> str:
        terms = (f"{self.type}:{path} = {_literal(value)}" for path, value in self.terms.items())
        return f"[{' AND '.join(terms)}]"

    def observable(self, maker: Maker) -> StixObject | None:
        if self.properties is None:
            return None
        observable = maker.observable(self.type, **self.properties)
        if self.type in _OPENCTI_TYPES:
            observable["extensions"] = {_OPENCTI_EXTENSION: {"extension_type": "new-sco"}}
        return observable


def observations(kind: str, value: str) -> list[Observation]:
    entry = rule_type(kind)
    if entry.stix is None or entry.stix.field is None:
        return []
    if entry.stix.type == "user-account":
        return [account(kind, value)]
    stix_type, path = object_type(entry.stix, value), entry.stix.field
    forms = logged_forms(kind, value)
    match entry.syntax:
        case "url":
            return [_url(str(url)) for url in forms]
        case "path":
            return [_path(value)]
        case "mailbox":
            mailbox, _, host = value.rpartition("@")
            forms = [f"{mailbox}@{ascii_host(host)}"]
    return [
        Observation(stix_type, {path: form}, _properties(path, form))
        if _is_valid(entry.syntax, str(form))
        else Observation(stix_type, {path: form}, None)
        for form in forms
    ]


def _properties(path: str, value: str | int) -> StixObject | None:
    """None for a value in an extension, which is valid only beside facts that we don't have."""
    name, _, key = path.partition(".")
    if name == "extensions":
        return None
    if key == "'TLSH'":
        # STIX knows only the form without the version prefix.
        value = str(value).removeprefix("T1")
    return {name: {key.strip("'"): value} if key else value}


def _is_valid(syntax: Syntax, value: str) -> bool:
    match syntax:
        case "host":
            return _is_hostname(value)
        case "mailbox":
            return bool(_ASCII_MAILBOX.fullmatch(value))
        case "registry":
            return not _SHORT_HIVE.search(value)
    return True


def account(kind: str, value: str) -> Observation:
    terms = {"account_type": kind.replace("_", "-"), "account_login": value}
    return Observation("user-account", terms, dict(terms))


def as_uri(url: str) -> str | None:
    """The URL with what RFC 3986 forbids percent-encoded; None if that can't make it a URI."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return None
    if not parts.scheme or not host:
        return None
    user, at, address = parts.netloc.rpartition("@")
    if not address.startswith("["):
        name, colon, port = address.partition(":")
        address = _encoded(ascii_host(name)) + colon + port
    rest, mark, fragment = url.partition(parts.netloc)[2].partition("#")
    user = _encoded(user).replace("@", "%40")
    return f"{parts.scheme}://{user}{at}{address}{_encoded(rest)}{mark}{_encoded(fragment)}"


def _encoded(text: str) -> str:
    return quote(_STRAY_PERCENT.sub("%25", text), safe="%/?:@!$&'()*+,;=")


def _url(url: str) -> Observation:
    uri = as_uri(url)
    return Observation("url", {"value": url}, {"value": uri} if uri else None)


def _path(path: str) -> Observation:
    """No observable: readers key a file by its name, and would flag every svchost.exe."""
    cut = max(path.rfind("/"), path.rfind("\\"))
    folder, name = path[: max(cut, 1)], path[cut + 1 :]
    if cut < 0:
        return Observation("file", {"name": name}, None)
    if not name:
        return Observation("directory", {"path": folder}, None)
    return Observation("file", {"name": name, "parent_directory_ref.path": folder}, None)


def _is_hostname(host: str) -> bool:
    try:
        return bool(idna.encode(host))
    except UnicodeError:
        return False


def _literal(value: str | int) -> str:
    if isinstance(value, int):
        return str(value)
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
