"""What users can change about the rules: their own patterns, the types, and allow-lists."""

import re
from typing import Self

import re2
from pydantic import BaseModel, ConfigDict, Field, IPvAnyNetwork, field_validator, model_validator

from threatweave.domain.rule_types import RULE_TYPES


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class UserPattern(_Options):
    """An RE2 pattern, run on refanged text. A group named `value` narrows what is reported."""

    type: str = Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")
    pattern: str

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        quiet = re2.Options()
        quiet.log_errors = False
        try:
            compiled = re2.compile(pattern, quiet)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise ValueError(f"not RE2, which has no look-around or \\1: {cause}") from None
        if compiled.search(""):
            raise ValueError("the pattern matches the empty text")
        return pattern


class AllowList(_Options):
    """What is never reported."""

    values: tuple[str, ...] = ()
    """Values of any type, in their normal form; case is ignored."""
    domains: tuple[str, ...] = ()
    """With their subdomains, and the URLs and mailboxes on them."""
    networks: tuple[IPvAnyNetwork, ...] = ()
    """With the addresses, smaller networks and URLs in them."""

    @field_validator("domains")
    @classmethod
    def _normalise(cls, domains: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.lower().replace("[.]", ".").strip("*. ") for name in domains)
        if not all(re.fullmatch(r"[\w.-]+", name) for name in names):
            raise ValueError("each entry must be a domain, such as example.com")
        return names


class RuleOptions(_Options):
    patterns: tuple[UserPattern, ...] = ()
    types: tuple[str, ...] | None = None
    """The rule types to report; all of them when left out."""
    exclude_types: tuple[str, ...] = ()
    allow: AllowList = AllowList()

    @model_validator(mode="after")
    def _types_exist(self) -> Self:
        known = self._known_types()
        if unknown := {*(self.types or ()), *self.exclude_types} - known:
            raise ValueError(
                f"unknown rule types: {', '.join(sorted(unknown))};"
                f" choose from {', '.join(sorted(known))}"
            )
        return self

    def _known_types(self) -> frozenset[str]:
        return frozenset((*RULE_TYPES, *(pattern.type for pattern in self.patterns)))

    def reported_types(self) -> frozenset[str]:
        chosen = self._known_types() if self.types is None else frozenset(self.types)
        return chosen - set(self.exclude_types)
