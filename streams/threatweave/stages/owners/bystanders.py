"""Identifiers that a page points at without offering them as anybody's contact.

A link to a repository, a post or a download names its owner only in passing, and a mailing list's
address belongs to none of those who post there.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.entities import HANDLE_TYPES, Finding
from threatweave.domain.readings import Ints
from threatweave.extract.wording import any_of
from threatweave.lexicons import lexicon
from threatweave.stages.owners.likeness import is_one_name

_WORDS = lexicon("citations")
_DEEPER_PATH = re.compile(rf"/(?!{any_of(_WORDS['profile_tab'])}/?(?![\w/.-]))\.?[\w%@~-]")
_LIST_ADDRESS = re.compile(
    rf"(?:.+[-+]{any_of(_WORDS['list_suffix'])}@.+|.+@{any_of(_WORDS['list_host'])})"
)
_SUBJECT_TAG = re.compile(r"\[([\w.-]{3,40})\] (?=[\w\[])")
_LINK_START = re.compile(r"(?:[.\])][a-z]{2,3}(?:/\w{1,8})?|/u|\bu)/@?\Z")


def _is_citation(text: str, mention: Finding) -> bool:
    """Whether the handle stands in a link that goes on, past the profile."""
    return (
        mention.type in HANDLE_TYPES
        and _LINK_START.search(text, max(0, mention.start - 16), mention.start) is not None
        and _DEEPER_PATH.match(text, mention.end) is not None
    )


def _is_list(mention: Finding, subject_tags: set[str]) -> bool:
    return mention.type == "email" and (
        _LIST_ADDRESS.fullmatch(mention.value) is not None
        or mention.value.partition("@")[0] in subject_tags
    )


def are_bystanders(text: str, mentions: Sequence[Finding]) -> list[bool]:
    tags = {tag.lower() for tag in _SUBJECT_TAG.findall(text)}
    return [_is_citation(text, each) or _is_list(each, tags) for each in mentions]


def may_share_owner(
    mentions: Sequence[Finding], names: Sequence[str], bystanders: Sequence[bool], pairs: Ints
) -> NDArray[np.bool_]:
    """For each pair. A cited account pairs only with its own name, and a list with nothing."""
    allowed: NDArray[np.bool_] = ~np.array(bystanders)[pairs].any(axis=1)
    for row in np.flatnonzero(~allowed):
        first, second = pairs[row]
        is_list = any(bystanders[at] and mentions[at].type == "email" for at in (first, second))
        is_elsewhere = mentions[first].type != mentions[second].type
        allowed[row] = is_elsewhere and not is_list and is_one_name(names[first], names[second])
    return allowed
