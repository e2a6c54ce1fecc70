"""Values in the form that logs hold them in, which is what a SIEM compares."""

import re
from datetime import UTC, datetime

import idna

from threatweave.domain.rule_types import Target, rule_type

MOST_FORMS = 2
"""The most spellings that `logged_forms` gives."""

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_HIVES = {
    "HKLM": "HKEY_LOCAL_MACHINE",
    "HKCU": "HKEY_CURRENT_USER",
    "HKCR": "HKEY_CLASSES_ROOT",
    "HKU": "HKEY_USERS",
    "HKCC": "HKEY_CURRENT_CONFIG",
}
_SHORT_HIVES = {long: short for short, long in _HIVES.items()}


def timestamp(moment: datetime) -> str:
    return in_utc(moment).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def logged_forms(kind: str, value: str, *, short_hive: bool = False) -> list[str | int]:
    """Each way in which logs spell a value."""
    match rule_type(kind).syntax:
        case "url":
            return [*full_urls(value)]
        case "host":
            return [ascii_host(value)]
        case "registry":
            return [registry_path(value, short=short_hive)]
        case "number":
            return [int(value.removeprefix("AS"))]
    return [value]


def object_type(target: Target, value: str) -> str:
    """ECS and STIX have no type for a range: it takes the type of its addresses."""
    return "ipv6-addr" if target.type == "ipv4-addr" and ":" in value else target.type


def full_urls(url: str) -> list[str]:
    """A URL that was written without a scheme can be requested with either of the web's two."""
    return [url] if _SCHEME.match(url) else [f"http://{url}", f"https://{url}"]


def ascii_host(host: str) -> str:
    """The name that DNS is asked for, where the host has one."""
    try:
        return host if host.isascii() else idna.encode(host, uts46=True).decode()
    except UnicodeError:
        return host


def registry_path(key: str, *, short: bool) -> str:
    """ECS wants the hive's short name, STIX its long one."""
    hive, separator, rest = key.partition("\\")
    hive = hive.upper().removesuffix(":")
    if hive not in _HIVES and hive not in _SHORT_HIVES:
        return key
    return (_SHORT_HIVES if short else _HIVES).get(hive, hive) + separator + rest
