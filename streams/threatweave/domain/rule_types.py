"""The registry of the types that rules find: how each is normalised, hidden, shown and exported.

A new type is its recogniser in `extract/` and one entry in `RULE_TYPES`.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

Family = Literal["artefact", "hash", "fingerprint", "catalogue", "contact", "wallet", "handle"]
"""The last three have an owner. A hash names one file; a fingerprint fits many files or clients."""

Syntax = Literal["plain", "ip", "host", "url", "mailbox", "path", "registry", "number"]
"""How a value is built, which decides how it is defanged and how logs spell it."""

Placeholder = Literal[
    "data",
    "URL",
    "domain",
    "IP",
    "hash",
    "path",
    "registry",
    "CVE",
    "email",
    "phone",
    "wallet",
    "account",
    "key",
]
"""What the models read in place of a value. Bundles depend on this list and on its order."""


class Target(NamedTuple):
    """A kind of object in another format, and the field in it that holds the value."""

    type: str
    field: str | None = None


class RuleType(NamedTuple):
    family: Family
    normalise: Callable[[str], str]
    """From a refanged value to its normal form."""
    placeholder: Placeholder | None
    syntax: Syntax = "plain"
    ecs: Target | None = None
    """`threat.indicator.type`, and the field under `threat.indicator`."""
    stix: Target | None = None
    """The observable's type, and the object path that a pattern compares."""
    misp: str | None = None
    """The attribute type."""

    @property
    def is_address(self) -> bool:
        """Whether a click could reach it, so that it is shown defanged."""
        return self.syntax in ("ip", "host", "url", "mailbox")


_AS_WRITTEN = str


def _colon_pairs(address: str) -> str:
    return ":".join(re.findall("[0-9a-f]{2}", address.lower()))


def _ip(stix_type: str, ecs_field: str | None) -> RuleType:
    ecs, stix = Target(stix_type, ecs_field), Target(stix_type, "value")
    return RuleType("artefact", str.lower, "IP", "ip", ecs, stix, "ip-dst")


def _host(misp: str) -> RuleType:
    ecs, stix = Target("domain-name", "url.domain"), Target("domain-name", "value")
    return RuleType("artefact", str.lower, "domain", "host", ecs, stix, misp)


def _hash(
    name: str, stix_name: str, family: Family = "hash", case: Callable[[str], str] = str.lower
) -> RuleType:
    ecs, stix = Target("file", f"file.hash.{name}"), Target("file", f"hashes.'{stix_name}'")
    return RuleType(family, case, "hash", ecs=ecs, stix=stix, misp=name)


def _software(placeholder: Placeholder | None, misp: str) -> RuleType:
    ecs, stix = Target("software"), Target("software", "name")
    return RuleType("artefact", _AS_WRITTEN, placeholder, ecs=ecs, stix=stix, misp=misp)


def _wallet(misp: str = "text", case: Callable[[str], str] = _AS_WRITTEN) -> RuleType:
    return RuleType("wallet", case, "wallet", stix=_WALLET, misp=misp)


def _account(family: Family, misp: str = "text") -> RuleType:
    return RuleType(family, str.lower, "account", stix=_ACCOUNT, misp=misp)


_ACCOUNT = Target("user-account", "account_login")
_WALLET = Target("cryptocurrency-wallet", "value")

RULE_TYPES: dict[str, RuleType] = {
    "ipv4": _ip("ipv4-addr", "ip"),
    "ipv6": _ip("ipv6-addr", "ip"),
    # Elasticsearch rejects a whole event whose `ip` field holds a range.
    "cidr": _ip("ipv4-addr", None),
    "domain": _host("domain"),
    # No `url.domain`: a domain rule would then match all of a shared host.
    "url": RuleType(
        "artefact",
        _AS_WRITTEN,
        "URL",
        "url",
        ecs=Target("url", "url.full"),
        stix=Target("url", "value"),
        misp="url",
    ),
    "onion": _host("domain"),
    "asn": RuleType(
        "artefact",
        str.upper,
        None,
        "number",
        ecs=Target("autonomous-system", "as.number"),
        stix=Target("autonomous-system", "number"),
        misp="AS",
    ),
    "mac": RuleType(
        "artefact",
        _colon_pairs,
        "IP",
        ecs=Target("mac-addr"),
        stix=Target("mac-addr", "value"),
        misp="mac-address",
    ),
    "user_agent": RuleType(
        "artefact",
        _AS_WRITTEN,
        "data",
        stix=Target("network-traffic", "extensions.'http-request-ext'.request_header.'User-Agent'"),
        misp="user-agent",
    ),
    "md5": _hash("md5", "MD5"),
    "sha1": _hash("sha1", "SHA-1"),
    "sha256": _hash("sha256", "SHA-256"),
    "sha512": _hash("sha512", "SHA-512"),
    "ssdeep": _hash("ssdeep", "SSDEEP", "fingerprint", _AS_WRITTEN),
    "tlsh": _hash("tlsh", "TLSH", "fingerprint", str.upper),
    "imphash": RuleType(
        "fingerprint",
        str.lower,
        "hash",
        ecs=Target("file", "file.pe.imphash"),
        stix=Target("file", "extensions.'windows-pebinary-ext'.imphash"),
        misp="imphash",
    ),
    "ja3": RuleType("fingerprint", str.lower, "hash", misp="ja3-fingerprint-md5"),
    "ja4": RuleType("fingerprint", str.lower, "hash", misp="text"),
    "cve": RuleType("catalogue", str.upper, "CVE", misp="vulnerability"),
    "cwe": RuleType("catalogue", str.upper, "CVE", misp="weakness"),
    "attack_technique": RuleType("catalogue", str.upper, None),
    "registry_key": RuleType(
        "artefact",
        _AS_WRITTEN,
        "registry",
        "registry",
        ecs=Target("windows-registry-key", "registry.path"),
        stix=Target("windows-registry-key", "key"),
        misp="regkey",
    ),
    "file_path": RuleType(
        "artefact",
        _AS_WRITTEN,
        "path",
        "path",
        ecs=Target("file", "file.path"),
        stix=Target("file", "name"),
        misp="filename",
    ),
    "file_name": RuleType(
        "artefact",
        _AS_WRITTEN,
        None,
        ecs=Target("file", "file.name"),
        stix=Target("file", "name"),
        misp="filename",
    ),
    "mutex": RuleType(
        "artefact",
        _AS_WRITTEN,
        "data",
        ecs=Target("mutex"),
        stix=Target("mutex", "name"),
        misp="mutex",
    ),
    "extension_id": _software("hash", "chrome-extension-id"),
    "android_package": _software("path", "mobile-application-id"),
    # The models read a package's name, which is often the malware's too.
    "package": _software(None, "text"),
    "email": RuleType(
        "contact",
        str.lower,
        "email",
        "mailbox",
        ecs=Target("email-addr", "email.address"),
        stix=Target("email-addr", "value"),
        misp="email-src",
    ),
    "phone": RuleType(
        "contact", _AS_WRITTEN, "phone", stix=Target("phone-number", "value"), misp="phone-number"
    ),
    "jabber": _account("contact", "jabber-id")._replace(syntax="mailbox"),
    "tox": _account("contact"),
    "session": _account("contact"),
    "qq": _account("contact"),
    "pgp_fingerprint": _account("contact")._replace(placeholder="key"),
    "bitcoin": _wallet("btc"),
    "ethereum": _wallet(case=str.lower),
    "monero": _wallet("xmr"),
    "litecoin": _wallet(),
    "tron": _wallet(),
    "xrp": _wallet(),
    "solana": _wallet(),
    "telegram": _account("handle"),
    "discord": _account("handle"),
    "twitter": _account("handle", "twitter-id"),
    "github": _account("handle", "github-username"),
    "reddit": _account("handle"),
    "facebook": _account("handle"),
    "instagram": _account("handle"),
    "linkedin": _account("handle"),
    "vk": _account("handle"),
    "medium": _account("handle"),
    "wechat": _account("handle"),
}

_UNLISTED = RuleType("artefact", _AS_WRITTEN, None)


def rule_type(name: str) -> RuleType:
    """Any other type, such as a user's own, is plain text that no format has a place for."""
    return RULE_TYPES.get(name, _UNLISTED)


def types_of(*families: Family) -> tuple[str, ...]:
    return tuple(name for name, entry in RULE_TYPES.items() if entry.family in families)
