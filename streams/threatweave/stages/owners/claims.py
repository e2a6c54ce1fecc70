"""Whose each identifier is, by the words around it: the writer's own, or someone else's."""

import re
from collections.abc import Iterator, Sequence, Set
from enum import IntEnum, auto
from typing import NamedTuple

from threatweave.domain.entities import Finding
from threatweave.stages.owners.patterns import OwnerPatterns
from threatweave.stages.owners.places import PageMap, Place
from threatweave.stages.owners.posts import Post, Posts


class Party(IntEnum):
    """Whom the words give an identifier to. The later ones are the more hostile."""

    UNSAID = 0
    WRITER = auto()
    READER = auto()
    PUBLISHER = auto()
    """The site's staff, or an article's author."""
    OUTSIDER = auto()
    CHEAT = auto()
    ATTACKER = auto()
    """In the words of a threat report."""


_LOOK_BACK = 400
# In UTF-8 bytes, since a Chinese character says more than a letter.
_LONGEST_LABEL = 36
_LONGEST_PREDICATE = 48
_SPACES = re.compile("  +")
_CLAUSE_END = re.compile(r"[,;，；]")
_QUOTE_MARK = re.compile('["“”「」«»]')
_QUOTING_TAGS = ("blockquote", "pre")


class Attribution(NamedTuple):
    """What the words around one mention say of its owner."""

    post: Post
    party: Party
    in_sentence: bool
    """The words that tell the party stand in the mention's own sentence."""
    in_clause: bool
    named: str
    """The author of another post, if the sentence names one."""
    is_quoted: bool
    harshest: Party
    """The worst that the page has called anyone so far."""

    @property
    def owner(self) -> str:
        """A key that two mentions share if the words alone would give them to one owner."""
        if self.named and self.party is not Party.WRITER:
            return self.named
        if self.party in (Party.UNSAID, Party.WRITER):
            return f">{self.post.start}" if self.is_quoted else self.post.author
        return f"#{min(self.party, Party.CHEAT)}"


def _named(sentence: str, names: Set[str], patterns: OwnerPatterns) -> str:
    """The last of the names that the sentence holds."""
    found = ""
    for match in patterns.name.finditer(sentence) if names else ():
        forms = [match[1][:length] for length in (4, 3, 2)] if match[1] else [match[0]]
        found = next((form for form in forms if form in names), found)
    return found


def _lapses(party: Party, since: str, is_stated: bool, patterns: OwnerPatterns) -> bool:
    """Whether the words that named a party are too far back to be about this mention.

    "The scammer uses" covers the rest of its line, and values below with only short labels between.
    "My" covers only its sentence and such values, since writers soon turn to their subject.
    `since` is the text after those words if `is_stated`, and else after the previous mention.
    """
    is_own = party in (Party.WRITER, Party.PUBLISHER)
    _, *rest = patterns.sentence_end.split(since, 1) if is_own else since.split("\n", 1)
    return len("".join(rest).encode()) > _LONGEST_LABEL or (not is_stated and "\n\n" in since)


def read_claims(
    layout: PageMap, mentions: Sequence[Finding], places: Sequence[Place]
) -> Iterator[Attribution]:
    """Reads the words since the previous mention. If they name no party, the last one stays."""
    finder, text, patterns = Posts(layout), layout.text, layout.patterns
    posts = [
        finder.of(mention.start, place) for mention, place in zip(mentions, places, strict=True)
    ]
    authors = {post.author for post in posts} - {""}
    party, harshest, position = Party.UNSAID, Party.UNSAID, 0
    stranger = Party.OUTSIDER
    for mention, place, post in zip(mentions, places, posts, strict=True):
        start = max(position, post.start, mention.start - _LOOK_BACK)
        if start > position:
            party = Party.UNSAID
        gap = _SPACES.sub(" ", text[start : mention.start]).lower().replace("’", "'")
        said_at, antecedent = 0, stranger
        for cue in patterns.party.finditer(gap):
            party = antecedent if cue.lastgroup == "PRONOUN" else Party[cue.lastgroup or ""]
            if party >= Party.PUBLISHER:
                antecedent = party
            if party >= Party.OUTSIDER:
                stranger, harshest = party, max(party, harshest)
            said_at = cue.end()
        since, position = gap[said_at:], mention.end
        if _lapses(party, since, bool(said_at), patterns):
            party = Party.UNSAID
        following = text[position : position + _LONGEST_PREDICATE].lower()
        if predicate := patterns.predicate.match(following):
            party, since, said_at = Party[predicate.lastgroup or ""], "", 1
            position += predicate.end()
        in_sentence = bool(said_at) and not patterns.sentence_end.search(since)
        named = _named(patterns.sentence_end.split(gap)[-1], authors, patterns)
        line = text[
            max(layout.around("line", mention.start)[0], mention.start - _LOOK_BACK) : mention.start
        ]
        yield Attribution(
            post=post,
            party=party,
            harshest=max(party, harshest),
            in_sentence=in_sentence,
            in_clause=in_sentence and not _CLAUSE_END.search(since),
            named="" if named == post.author else named,
            is_quoted=place.quoted
            or len(_QUOTE_MARK.findall(line)) % 2 == 1
            or any(layout.elements[index].tag in _QUOTING_TAGS for index in place.path),
        )
