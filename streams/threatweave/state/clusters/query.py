"""An identifier as an analyst types it: with a type or none, defanged, or as an address."""

from typing import NamedTuple

from threatweave.domain.entities import HANDLE_TYPES, OWNED_TYPES, Finding
from threatweave.domain.errors import BadInputError
from threatweave.domain.rule_types import RULE_TYPES
from threatweave.extract.rules import RuleExtractor
from threatweave.stages.attribution.onions import service_of
from threatweave.state.clusters.page_evidence import is_storable
from threatweave.state.forgetting import ANY_TYPE

_SHORTEST_PHONE = 7


class Query(NamedTuple):
    value: str
    type: str | None
    """None if it was not said, so that any type matches."""
    likely_type: str | None = None

    @property
    def pattern(self) -> str:
        return f"{self.type or ANY_TYPE}:{self.value}"

    def names(self) -> list[str]:
        """The spellings that the evidence could have."""
        types = [self.type] if self.type else OWNED_TYPES
        return sorted({f"{t}:{value}" for t in types for value in (self.value, self.value.lower())})

    def matches(self, name: str) -> bool:
        kind, _, value = name.partition(":")
        return self.type in (None, kind) and value.lower() == self.value.lower()

    def may_mean(self, name: str) -> bool:
        """Whether this is that phone number, written without its + or its country code."""
        digits = self.value.lstrip("0")
        is_number = self.type is None and digits.isdigit() and len(digits) >= _SHORTEST_PHONE
        return is_number and name.startswith("phone:+") and name.endswith(digits)


def parse_query(text: str) -> Query:
    text = text.strip()
    kind, _, rest = text.partition(":")
    if (kind := kind.strip().lower()) in OWNED_TYPES:
        value = _typed_value(kind, rest.strip())
        if kind == "phone" and not value.startswith("+"):
            raise BadInputError("Write a phone number with + and its country code.")
        query = Query(value, kind, kind)
    elif found := _identifiers_in(text):
        first = found[0]
        # A profile's address names its service. An address with an @ can be mail or Jabber.
        query = Query(first.value, first.type if first.type in HANDLE_TYPES else None, first.type)
    else:
        query = Query(text.removeprefix("@"), None)
    is_plain = query.value.isprintable() and not set(query.value) & set(' :/[]()<>",;')
    if not (query.value and is_plain and is_storable(query.pattern)):
        raise BadInputError(
            "That is not an identifier. Write it as TYPE:VALUE, with one of these types: "
            + ", ".join(OWNED_TYPES)
        )
    return query


def _typed_value(kind: str, written: str) -> str:
    for text in (written, f"{kind}: {written}"):
        for finding in _identifiers_in(text):
            if finding.type == kind or (kind, finding.type) == ("jabber", "email"):
                return finding.value
    return RULE_TYPES[kind].normalise(written.removeprefix("@"))


def _identifiers_in(text: str) -> list[Finding]:
    found = [
        Finding("onion", service, finding.start, finding.end) if service else finding
        for finding in RuleExtractor().find(text)
        if (service := finding.type in ("onion", "domain") and service_of(finding.value))
        or finding.type in OWNED_TYPES
    ]
    if len({finding.value for finding in found}) > 1:
        raise BadInputError("That is several identifiers: give one.")
    return found
