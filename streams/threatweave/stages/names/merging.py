"""One account of a document's names, from the model, the known names and the rules."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ahocorasick_rs import AhoCorasick, MatchKind
from msgspec.structs import replace

from threatweave.domain.entities import SENSITIVE_TYPES, THREAT_NAME_TYPES, THREAT_TYPES, Finding
from threatweave.knowledge import NameHit
from threatweave.text.words import inside_a_word

_PROPER_NAMES = frozenset((*THREAT_NAME_TYPES, "organization", "software", "person"))
_KNOWN_NAME_CONFIDENCE = 0.9
_SHORTEST_REPEATED_NAME = 3


class Taken:
    """The characters that already belong to a finding."""

    def __init__(self, length: int, taken: Iterable[Finding]) -> None:
        self._taken = bytearray(length)
        for finding in taken:
            self.take(finding.start, finding.end)

    def take(self, start: int, end: int) -> None:
        self._taken[start:end] = b"\1" * (end - start)

    def is_free(self, finding: Finding) -> bool:
        return self._taken.find(1, finding.start, finding.end) < 0

    def keep_free(self, findings: Iterable[Finding]) -> list[Finding]:
        kept = []
        for finding in findings:
            if self.is_free(finding):
                self.take(finding.start, finding.end)
                kept.append(finding)
        return kept


def merge_names(
    text: str,
    rules: Sequence[Finding],
    hits: Sequence[NameHit],
    tagged: Sequence[Finding],
    judged: Sequence[Finding] = (),
) -> list[Finding]:
    """Rules outrank the judged names, then come known names, and then what the taggers marked.

    Sensitive names, and those of a user's own types, may overlap the others.
    """
    layers: dict[str, list[Finding]] = defaultdict(list)
    for name in tagged:
        own = "sensitive" if name.type in SENSITIVE_TYPES else "own"
        layers["threat" if name.type in THREAT_TYPES else own].append(name)
    threats, taken = layers.pop("threat", []), Taken(len(text), [*rules, *judged])
    names = _one_type_per_name(taken.keep_free([*_known_names(text, hits, threats), *threats]))
    names += taken.keep_free(_repetitions(text, names))
    for layer in layers.values():
        names += Taken(len(text), rules).keep_free(layer)
    return [*judged, *names]


def _known_names(text: str, hits: Sequence[NameHit], modelled: Sequence[Finding]) -> list[Finding]:
    """A name that is also an ordinary word counts only where the model sees a threat's name."""
    starting_at = {name.start: name for name in modelled if name.type in THREAT_NAME_TYPES}
    known = []
    for hit in hits:
        seen = starting_at.get(hit.start)
        if not hit.ambiguous and not (seen and seen.end > hit.end):
            value = " ".join(text[hit.start : hit.end].split())
            confidence = max(_KNOWN_NAME_CONFIDENCE, seen.confidence if seen else 0)
            known.append(Finding(hit.type, value, hit.start, hit.end, "gazetteer", confidence))
    return known


def _one_type_per_name(names: Sequence[Finding]) -> list[Finding]:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        if name.type in _PROPER_NAMES:
            votes[name.value.lower()][name.type] += round(100 * name.confidence)
    return [
        replace(name, type=votes[name.value.lower()].most_common(1)[0][0])
        if name.type in _PROPER_NAMES
        else name
        for name in names
    ]


def _repetitions(text: str, names: Sequence[Finding]) -> list[Finding]:
    """The other places where a threat's name stands, if most of them were recognised."""
    by_value = {
        name.value: name
        for name in names
        if name.type in THREAT_NAME_TYPES and len(name.value) >= _SHORTEST_REPEATED_NAME
    }
    if not by_value:
        return []
    originals = list(by_value.values())
    automaton = AhoCorasick(list(by_value), matchkind=MatchKind.LeftmostLongest)
    repeated = [
        replace(originals[number], start=start, end=end)
        for number, start, end in automaton.find_matches_as_indexes(text)
        if not inside_a_word(text, start) and not inside_a_word(text, end)
    ]
    recognised = Counter(name.value for name in names)
    written = Counter(name.value for name in repeated)
    return [name for name in repeated if 3 * recognised[name.value] >= written[name.value]]
