"""Whether the text at a place is a value of the type that a cue asks for."""

import re

from threatweave.domain.entities import IDENTIFIER_TYPES
from threatweave.extract.hits import Hit, HitIndex
from threatweave.extract.recognisers.phones import read_national
from threatweave.extract.recognisers.profiles import HANDLE_END, HANDLE_SHAPES
from threatweave.extract.wording import any_of
from threatweave.lexicons import lexicon

RETYPED = {
    "jabber": ("email", "jabber"),
    "email": ("email", "jabber"),
    "pgp_fingerprint": ("sha1", "ethereum"),
    "tox": ("sha256",),
}
"""The types that a cue gives to a value that was recognised by its shape, and from which."""

_WORDS = lexicon("handles")
_HANDLES = {
    kind: re.compile(rf"(?:@|/?u/|(?<= )/)?({shape}){HANDLE_END}(?![/\\(=%]\w|\(\))")
    for kind, shape in HANDLE_SHAPES.items()
}
_DISTINCTIVE = re.compile(r"_|[A-Za-z].*[0-9]|[0-9].*[A-Za-z]{3}")
_NOT_A_HANDLE = re.compile(
    rf"(?i){any_of(_WORDS['numbered'])}[-_]?[0-9][0-9._-]*"
    r"|[0-9]+[a-z]{1,2}|[0-9._-]+|[0-9a-f-]{16,}"
    r"|[a-z]?[0-9]+[a-z]?"
)
_ORDINARY = frozenset(_WORDS["ordinary"])


def is_distinctive(handle: str) -> bool:
    """Whether a word looks like a handle wherever it stands."""
    return _DISTINCTIVE.search(handle) is not None


class Claims:
    """The values that cues have claimed in a text. The first claim on a place holds."""

    def __init__(self, text: str, known: HitIndex) -> None:
        self.text = text
        self.by_start: dict[int, Hit] = {}
        self.known = known
        self.listed_to = 0
        """Where the last list of contacts ended, so that none is read twice."""

    def has_contact_near(self, word: Hit) -> bool:
        earlier = self.known.starting_in(word.start - 200, word.start + 1)
        later = self.known.starting_in(word.start + 1, word.end + 120)
        return any(
            hit.type in IDENTIFIER_TYPES and word.start - 80 < hit.end < word.end + 120
            for hit in earlier[-1:] + later[:1]
        )

    def read(self, kind: str, position: int, *, plain: bool) -> Hit | None:
        """The value at a position. With `plain`, a word of letters alone may be a handle."""
        known = self.known.at(position + self.text.startswith("@", position))
        if kind in RETYPED:
            if not known or known.type not in RETYPED[kind]:
                return None
            value = known.value[2:] if known.type == "ethereum" else known.value
            return Hit(kind, value, known.start, known.end)
        if kind == "phone":
            return None if known else read_national(self.text, position)
        if not (match := _HANDLES[kind].match(self.text, position)):
            return None
        handle, is_marked = match[1], match[0][0] == "@"
        # Some handles hold dots, and so pass for a domain.
        if known and not (
            known.type == "domain"
            and (plain or is_marked)
            and not known.value.endswith((".com", ".org", ".net", ".gg", ".me"))
        ):
            return None
        if handle.isdigit():
            is_valid = kind in ("qq", "wechat") or (kind == "discord" and len(handle) >= 17)
        else:
            is_valid = is_marked or (
                not _NOT_A_HANDLE.fullmatch(handle)
                and (
                    is_distinctive(handle)
                    or (plain and len(handle) > 2 and handle.lower() not in _ORDINARY)
                )
            )
        return Hit(kind, handle, position, match.end()) if is_valid else None

    def add(self, hit: Hit) -> None:
        self.by_start.setdefault(hit.start, hit)
