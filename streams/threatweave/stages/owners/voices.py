"""Who is speaking on a page, and of whom: themselves, the reader, or someone else."""

import re
from collections import Counter

from threatweave.stages.owners.patterns import OwnerPatterns

_NAME_AND_COLON = re.compile(r"[\W\d]{0,30}?([^\W\d][\w .'-]{0,24}?)[:：>]")
_LONGEST_HEADER = 56


def speaker_turns(text: str, patterns: OwnerPatterns) -> list[tuple[int, str]]:
    """Where each turn starts, and its speaker: `name:`, a post's header, or a name on its own."""
    lines = [(line.start(), line[0].strip().lower()) for line in re.finditer(r".+", text)]
    repeats = Counter(line for _, line in lines)
    turns = []
    for start, line in lines:
        if len(line) <= _LONGEST_HEADER and patterns.post_mark.search(line):
            match = patterns.word.search(patterns.header_filler.sub(" ", line))
        else:
            match = _NAME_AND_COLON.match(line) or (
                patterns.word.fullmatch(line) if repeats[line] > 1 else None
            )
        if match and patterns.field_names.isdisjoint(match[1].split()):
            turns.append((start, match[1]))
    return turns


def persons(before: str, after: str, patterns: OwnerPatterns) -> tuple[bool, ...]:
    """Of each kind of person: is it the last one named, named just before, or named next?"""
    earlier = list(patterns.person.finditer(before.lower()))
    last = earlier[-1].lastindex if earlier else None
    near = {match.lastindex for match in earlier if match.end() > len(before) - 40}
    following = patterns.person.search(after.lower())
    return tuple(
        flag
        for kind in range(1, patterns.person.groups + 1)
        for flag in (
            kind == last,
            kind in near,
            following is not None and following.lastindex == kind,
        )
    )
