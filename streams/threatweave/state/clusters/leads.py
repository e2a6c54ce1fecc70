"""Whose a cluster may be, by what its pages say of its members. No rule joins anything by this."""

from collections import defaultdict
from collections.abc import Iterable
from math import prod

from threatweave.domain.clusters import Clue, Lead, Support
from threatweave.domain.indicators import ONE_SOURCE
from threatweave.state.clusters.graph import Sighting

MAX_LEADS = 10
DOCUMENTS_A_LEAD = 5
_MOST_CONFIDENT = 0.99


def leads_of(members: frozenset[str], sightings: Iterable[Sighting]) -> list[Lead]:
    """The most confident first. A name counts once whatever its case."""
    said: dict[tuple[str, str], list[tuple[Clue, Sighting]]] = defaultdict(list)
    for seen in sightings:
        for clue in seen.clues:
            if clue.member in members:
                said[clue.type, clue.value.casefold()].append((clue, seen))
    leads = sorted(map(_lead, said.values()), key=lambda x: (-x.confidence, x.type, x.value))
    return leads[:MAX_LEADS]


def _lead(said: list[tuple[Clue, Sighting]]) -> Lead:
    """Each independent page may be wrong by itself. Its copies count once."""
    said.sort(key=lambda pair: (-pair[0].confidence, pair[1].subject, pair[0].value))
    documents: dict[str, Support] = {}
    wordings: dict[str, float] = {}
    for clue, seen in said:
        if seen.subject not in documents:
            documents[seen.subject] = Support(seen.document_id, clue.confidence)
            wordings.setdefault(seen.wording, clue.confidence)
    all_wrong = prod(1 - ONE_SOURCE * confidence for confidence in wordings.values())
    return Lead(
        type=said[0][0].type,
        value=said[0][0].value,
        confidence=round(min(1 - all_wrong, _MOST_CONFIDENT), 3),
        evidence=[*documents.values()][:DOCUMENTS_A_LEAD],
        evidence_count=len(documents),
    )
