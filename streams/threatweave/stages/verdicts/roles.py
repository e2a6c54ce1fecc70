"""What a malicious address does, by the words nearest to it."""

from collections.abc import Iterable
from typing import get_args

from threatweave.domain.entities import Role
from threatweave.domain.rule_types import rule_type
from threatweave.lexicons import lexicon, per_lists
from threatweave.stages.verdicts.mentions import Presentation, Zone
from threatweave.stages.verdicts.phrases import VALUE_MARK, PhraseFinder, Words

ROLES: tuple[Role, ...] = get_args(Role)

_OF_A_MAILBOX = ("phishing", "exfiltration")
_LONGEST_LABEL = 16
_TITLE = 4


def possible_roles(entity_type: str) -> tuple[Role, ...]:
    if entity_type == "email":
        return tuple(role for role in ROLES if role in _OF_A_MAILBOX)
    return ROLES if rule_type(entity_type).syntax in ("ip", "host", "url") else ()


def role_words(mention: Presentation) -> dict[Zone, list[Role]]:
    """The roles that each zone names, the nearest to the value first."""
    found = {}
    for zone, passages in mention.zones.items():
        roles: list[Role] = []
        for each in passages:
            # Another value's cell or line has that value's role.
            if each.words and (zone not in ("row", "stanza") or VALUE_MARK not in each.words):
                named = named_roles(each.words)
                roles += named if zone in ("after", "row", "closing") else reversed(named)
        if roles:
            found[zone] = list(dict.fromkeys(roles))
    return found


def nearest_role(mention: Presentation, named: dict[Zone, list[Role]]) -> Role | None:
    """`named` is from `role_words`."""
    zones: list[Zone] = ["before"]
    if mention.is_listed:
        zones = ["before", "after", "column", "row", "stanza", "lead"]
    return next((named[zone][0] for zone in zones if zone in named), None)


def labelled_roles(mentions: Iterable[Presentation]) -> set[Role]:
    """Those of a value's label, column or list, as in "Scanner IP: X". No model may drop them."""
    found: set[Role] = set()
    for mention in mentions:
        before = mention.words("before")[0 if mention.is_listed else -_TITLE :]
        found.update(_of_label(mention.words("column") or before)[-1:])
        leads = mention.zones["lead"] if mention.is_listed else ()
        # "C2 and download servers" does not say which is which.
        named = set(next(filter(None, (_of_label(lead.words) for lead in leads)), ()))
        found.update(named if len(named) == 1 else ())
    return found


def _of_label(words: Words) -> tuple[Role, ...]:
    return named_roles(words) if len(words) <= _LONGEST_LABEL // 2 else ()


def roles_by_rule(entity_type: str, mentions: Iterable[Presentation]) -> tuple[Role, ...]:
    """A long lead does not count: prose names several steps of an attack at once."""
    found = {
        nearest_role(mention, role_words(mention))
        for mention in mentions
        if len(mention.words("lead")) <= _LONGEST_LABEL or not mention.is_listed
    }
    return tuple(role for role in possible_roles(entity_type) if role in found)


@per_lists
def named_roles(words: Words) -> tuple[Role, ...]:
    return tuple(hit.meaning for hit in _finder().find(words))


@per_lists
def _finder() -> PhraseFinder[Role]:
    return PhraseFinder({role: lexicon("roles")[role] for role in ROLES})
