"""Makes one entity of a name's spellings: `NEPTUNE RAT`, `NeptuneRAT` and `Neptune`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from threatweave.domain.entities import Finding
from threatweave.knowledge.spelling import name_key, shorter_keys

_HUMP = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")
# A rare spelling one letter away from a long and frequent name is a slip of the pen.
_LETTERS_FOR_A_SLIP, _TIMES_AS_FREQUENT = 7, 3


def with_one_spelling(names: Sequence[Finding]) -> list[Finding]:
    """Every mention gets the most frequent spelling of its name, its type and its confidence."""
    counts = Counter(name.value for name in names)
    leaders = _leaders(counts)
    mentions = defaultdict(list)
    for name in names:
        # The group `Konni` is not its `Konni RAT`.
        mentions[leaders[name.value], name.type == "threat_actor"].append(name)
    merged = []
    for same in mentions.values():
        # Headings shout, and a sentence's first word says nothing of a name's own case.
        value = max(
            (name.value for name in same), key=lambda v: (counts[v], not v.isupper(), len(v))
        )
        first = next(name for name in same if name.value == value)
        confidence = max(name.confidence for name in same)
        merged += [
            replace(name, type=first.type, value=value, confidence=confidence) for name in same
        ]
    return merged


def _leaders(counts: Mapping[str, int]) -> dict[str, str]:
    """For each spelling, a key that all spellings of its name share."""
    keys = {value: name_key(value) for value in counts}
    uses: Counter[str] = Counter()
    for value, key in keys.items():
        uses[key] += counts[value]
    shorter = {
        key: bare
        for value, key in keys.items()
        for bare in shorter_keys(_HUMP.sub(" ", value))
        if bare in uses and len(bare) < len(key)
    }
    frequent = {
        near: key
        for key in sorted(uses, key=uses.__getitem__)
        if uses[key] >= _TIMES_AS_FREQUENT
        for near in _with_a_slip(key)
    }
    leaders = {}
    for value, key in keys.items():
        if uses[key] == 1 and key not in shorter:
            key = next((frequent[near] for near in _with_a_slip(key) if near in frequent), key)
        while key in shorter:
            key = shorter[key]
        leaders[value] = key
    return leaders


def _with_a_slip(key: str) -> Iterator[str]:
    """Two keys that are one letter apart share one of these. Numbers tell names apart."""
    if len(key) >= _LETTERS_FOR_A_SLIP and key.isalpha() and key.isascii():
        yield key
        yield from (key[:place] + key[place + 1 :] for place in range(1, len(key)))
