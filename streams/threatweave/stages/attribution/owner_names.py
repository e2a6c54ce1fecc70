"""The names that a page or a ransom note gives to the owner of its identifiers."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache

from threatweave.domain.doc import Doc
from threatweave.domain.entities import OWNER_NAME_TYPES, Finding, Identifier, Indicated
from threatweave.stages.attribution.wordings import alternatives

_CONFIDENCE = 0.8
_REACH = 600
_MOST_SIGNATURES = 3
_NAME = r"@?([^\W\d_][\w-]{1,29}(?: (?-i:[A-Z\u0410-\u042f])[\w-]{1,29}){0,2})"


@cache
def _introduction() -> re.Pattern[str]:
    field = rf"^[ \t]*(?:{alternatives('name_fields')}) ?[:\uff1a\t][ \t]*"
    phrase = f"(?:{alternatives('introductions')}) ?"
    return re.compile(rf"(?:{field}|{phrase}){_NAME}(?= ?[^\w ]| *$)", re.IGNORECASE | re.MULTILINE)


def signatures(doc: Doc) -> list[Indicated]:
    """The gangs and families that a ransom note names."""
    names = {(name.type, name.value): name.confidence for name in doc.names}
    found = [
        Indicated(kind, value, round(min(confidence, _CONFIDENCE), 3))
        for (kind, value), confidence in names.items()
        if kind in OWNER_NAME_TYPES
    ]
    return found[:_MOST_SIGNATURES]


def introduced(doc: Doc, mentions: Sequence[Finding]) -> Iterator[tuple[Identifier, Indicated]]:
    """Each "Vendor: Heron" or "my name is Heron", with the first identifier after it."""
    starts = [mention.start for mention in mentions]
    following = {}
    for match in _introduction().finditer(doc.hidden_text):
        place = bisect_left(starts, match.end())
        if place < len(starts) and starts[place] - match.end() <= _REACH:
            following[place] = match[1]
    for place, name in following.items():
        mention = mentions[place]
        yield Identifier(mention.type, mention.value), Indicated("name", name, _CONFIDENCE)
