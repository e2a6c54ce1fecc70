"""The name that an identifier spells, and how alike two such names are."""

import re

from threatweave.domain.entities import HANDLE_TYPES, Finding

_NAMED_TYPES = frozenset((*HANDLE_TYPES, "email", "jabber"))
_NOT_A_LETTER = re.compile(r"[\W\d_]+")
_SHORTEST_NAME = 5

Trigrams = frozenset[str]


def handle_letters(mention: Finding) -> str:
    """Of a handle, or of a mailbox without its host. Other values name nobody."""
    named = mention.type in _NAMED_TYPES
    return _NOT_A_LETTER.sub("", mention.value.partition("@")[0]) if named else ""


def host_letters(host: str) -> list[str]:
    """Of each label but the last."""
    return [_NOT_A_LETTER.sub("", label) for label in host.split(".")[:-1]]


def mail_host_letters(mention: Finding) -> list[str]:
    return host_letters(mention.value.partition("@")[2])


def is_one_name(one: str, other: str) -> bool:
    """As `heron` and `heronteam` are."""
    return min(len(one), len(other)) >= _SHORTEST_NAME and (one in other or other in one)


def trigrams(word: str) -> Trigrams:
    return frozenset(word[index : index + 3] for index in range(len(word) - 2))


def overlap(one: Trigrams, other: Trigrams) -> float:
    return 0 if one.isdisjoint(other) else len(one & other) / max(2, min(len(one), len(other)))
