"""A cluster's content as events that each fit one message."""

from operator import attrgetter

from msgspec.structs import replace

from threatweave.domain.clusters import ClusterEvent, Support, identifier_of
from threatweave.domain.tlp import strictest
from threatweave.state.clusters.graph import Graph
from threatweave.state.clusters.leads import leads_of
from threatweave.state.clusters.policy import Members, Policy
from threatweave.state.compacted import fitting

POLICY_VERSION = "4"
"""A new one has every cluster checked again. If it changes the index, add a format too."""
MAX_EVIDENCE = 1000

_DOCUMENT, _SCORE = attrgetter("document_id"), attrgetter("score")


def snapshot(members: Members, policy: Policy, graph: Graph, max_bytes: int) -> list[ClusterEvent]:
    """The parts of a cluster's event, still without its id, revision and history.

    Their marking is the strictest of its own pages and links: see `Markings`.
    """
    sightings = [seen for claim in graph.supporting_claims(members) for seen in claim.sightings]
    sightings.sort(key=_DOCUMENT)
    sightings.sort(key=_SCORE, reverse=True)
    best: dict[str, Support] = {}
    levels, models = set(), set()
    for seen in sightings:
        levels.add(seen.tlp)
        models.add(seen.models)
        if seen.subject not in best:
            best[seen.subject] = Support(seen.document_id, seen.score)
    links = policy.must_links(members)
    levels.update([link.tlp for link in links])
    pages = fitting([*map(identifier_of, sorted(members))], max_bytes // 2)
    first = ClusterEvent(
        event_id="",
        tlp=strictest(levels),
        models=graph.models(frozenset(models)) | {"clusters": POLICY_VERSION},
        cluster_id="",
        revision=0,
        action="updated",
        members=pages[0],
        member_count=len(members),
        evidence=fitting([*best.values()][:MAX_EVIDENCE], max_bytes // 4)[0],
        evidence_count=len(best),
        analyst_links=len(links),
        leads=fitting(leads_of(members, sightings), max_bytes // 16)[0],
        since=0,
        parts=len(pages),
    )
    return [first] + [
        replace(first, members=page, evidence=[], leads=[], part=part)
        for part, page in enumerate(pages[1:], 1)
    ]
