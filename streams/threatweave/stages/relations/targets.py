"""Makes entities of the places, sectors and victims that relations lead to."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from threatweave.domain.documents import Span
from threatweave.domain.entities import THREAT_NAME_TYPES, THREAT_TYPES, Finding
from threatweave.stages.names.merging import Taken
from threatweave.stages.relations.things import Things
from threatweave.text.columns import TARGET_TYPES

_START = attrgetter("start")


def _first_shown(mentions: Sequence[Finding], evidence: Sequence[Span]) -> list[Finding]:
    """The first mention that starts in the evidence, if any. `mentions` are by start."""
    for span in sorted(evidence, key=_START):
        place = bisect_left(mentions, span.start, key=_START)
        if place < len(mentions) and mentions[place].start < span.end:
            return [mentions[place]]
    return []


class TargetEntities:
    """A target keeps the mentions that the tagger marked. Its evidence always holds one."""

    def __init__(self, things: Things) -> None:
        doc = things.doc
        threats = (name for name in doc.names if name.type in THREAT_NAME_TYPES)
        self._length, self._taken = len(doc.text), Taken(len(doc.text), [*doc.findings, *threats])
        self._tagged = {name.start: name for name in doc.names if name.type in TARGET_TYPES}
        self._mentions: dict[int, list[Finding]] = defaultdict(list)
        for owner, mention in zip(things.groups.owners.tolist(), things.mentions, strict=True):
            if mention.type in TARGET_TYPES:
                self._mentions[owner].append(mention)
        self._admitted: dict[int, list[Finding]] = {}

    def admit(self, thing: int, evidence: Sequence[Span]) -> bool:
        """False if the thing can be no entity, since its words are another's."""
        if thing not in self._mentions:
            return True
        own = self._mentions[thing]
        if thing not in self._admitted:
            self._admitted[thing] = self._taken.keep_free(
                replace(name, value=mention.value)
                for mention in own
                if (name := self._tagged.get(mention.start)) and name.type == mention.type
            )
        admitted = self._admitted[thing]
        if not _first_shown(admitted, evidence):
            for mention in self._taken.keep_free(_first_shown(own, evidence)):
                insort(admitted, mention, key=_START)
        return bool(admitted)

    def among(self, names: Sequence[Finding]) -> list[Finding]:
        """The admitted targets take the place of what the tagger marked there."""
        targets = [mention for mentions in self._admitted.values() for mention in mentions]
        taken = Taken(self._length, targets)
        return targets + [n for n in names if n.type not in THREAT_TYPES or taken.is_free(n)]
