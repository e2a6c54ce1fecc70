"""Why each member is in a cluster, and why its neighbours are not."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Literal

from msgspec import Struct

from threatweave.domain.clusters import Lead, PageEvidence, identifier_of, name_of
from threatweave.domain.entities import Identifier
from threatweave.domain.tlp import Tlp, strictest
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.clusters.graph import Claim, Sighting
from threatweave.state.clusters.leads import leads_of
from threatweave.state.clusters.markings import Markings
from threatweave.state.clusters.policy import Members, Policy

PAGES_LISTED = 20

TieReason = Literal[
    "asked_for",
    "must_link",
    "corroborated",
    "uncorroborated",
    "cannot_link",
    "hub",
    "too_weak",
    "one_sided",
]


class CitedPage(Struct):
    document_id: str
    url: str | None
    score: float
    tlp: Tlp


class Tie(Struct, kw_only=True):
    """What connects an identifier with `partner`, a member of the cluster."""

    identifier: Identifier
    reason: TieReason
    partner: Identifier | None
    pages: list[CitedPage]
    page_count: int
    independent_pages: int
    note: str
    own_pages: list[CitedPage]
    """Those that are about this member alone."""
    own_page_count: int

    def why(self, partner: str) -> str:
        """In words, with the partner written as given."""
        pages = f"{self.page_count} page{'s' * (self.page_count != 1)}"
        grouped = f"grouped with {partner} on {pages} ({self.independent_pages} independent)"
        reasons = {
            "must_link": f"an analyst linked it with {partner}",
            "cannot_link": "an analyst's cannot-link keeps it out",
            "hub": f"{grouped}, but one of the two is a hub",
            "too_weak": f"{grouped}: too little to join this cluster",
            "one_sided": f"{grouped}, but nothing else ties the two sides: one may be an impostor",
        }
        return reasons.get(self.reason, grouped) + (f": {self.note}" if self.note else "")


class Explanation(Struct, kw_only=True):
    cluster_id: str | None
    """None if the identifier is in no cluster, or the writer has yet to publish this one."""
    revision: int | None
    tlp: Tlp
    """Covers all that is shown, the pages of `kept_apart` included."""
    is_hub: bool
    members: list[Tie]
    kept_apart: list[Tie]
    leads: list[Lead]

    @property
    def heading(self) -> str:
        if self.cluster_id:
            return f"Cluster {self.cluster_id}, revision {self.revision}"
        is_alone = len(self.members) == 1
        return "In no cluster" if is_alone else "A cluster that the writer has yet to publish"


class Explainer:
    def __init__(self, replica: ClusterReplica) -> None:
        self._replica = replica
        self._store = replica.store
        self._graph = replica.store.graph
        self._policy = Policy(self._graph, self._store.links, replica.options.corroboration)
        self._markings = Markings(self._store, self._policy, replica.options)
        self._levels: set[Tlp] = set()
        self._members_of = cache(lambda claim: frozenset(claim.members))
        self._claims = cache(self._all_claims)
        self._url = cache(self._read_url)

    def knows(self, name: str) -> bool:
        return bool(name in self._store.links or self._claims(name))

    def member_of(self, cluster_id: str) -> str | None:
        """A member of the cluster that this id names, or has been merged into."""
        seen = set()
        while cluster_id not in seen and (found := self._replica.published.with_id(cluster_id)):
            seen.add(cluster_id)
            if found.members:
                return min(filter(self.knows, found.members), default=None)
            cluster_id = found.latest.merged_into or cluster_id
        return None

    def explain(self, name: str) -> Explanation:
        members = self._policy.cluster(name)
        self._levels = {link.tlp for link in self._policy.must_links(members)}
        support = [s for claim in self._graph.supporting_claims(members) for s in claim.sightings]
        self._levels.update(seen.tlp for seen in support)
        inside = list(self._inside(name, members))
        outside = list(self._outside(members))
        shown = [name_of(tie.identifier) for tie in inside + outside]
        for hub in self._graph.hubs_among(shown):
            self._levels.update(seen.tlp for claim in self._claims(hub) for seen in claim.sightings)
        holding = self._replica.published.holding(name)
        published = next((old for old in holding if old.members == members), None)
        self._levels.update([published.latest.tlp] if published else [])
        return Explanation(
            cluster_id=published.id if published else None,
            revision=published.latest.revision if published else None,
            tlp=self._markings.lowest(shown, strictest(self._levels)),
            is_hub=name in self._graph.hubs,
            members=inside,
            kept_apart=outside,
            leads=leads_of(members, support),
        )

    def _all_claims(self, name: str) -> list[Claim]:
        graph = self._graph
        return graph.sampled_claims([name]) if name in graph.hubs else graph.claims(name)

    def _inside(self, first: str, members: Members) -> Iterator[Tie]:
        """Outwards from one member, by the strongest tie that is left."""
        offers: list[tuple[int, float, str, str | None]] = [(0, 0.0, first, None)]
        reached: set[str] = set()
        seen: dict[bool, set[Claim]] = {False: set(), True: set()}
        while offers:
            *_, name, partner = heapq.heappop(offers)
            if name in reached:
                continue
            reached.add(name)
            yield self._tie(name, partner)
            for other in members.intersection(self._policy.linked(name, "must_link")):
                heapq.heappush(offers, (0, 0.0, other, name))
            wordings, scores = defaultdict[str, set[str]](set), defaultdict[str, float](float)
            is_hub = name in self._graph.hubs
            for claim in set(self._claims(name)) - seen[is_hub]:
                seen[is_hub].add(claim)
                score = claim.score
                for other in members.intersection(claim.members) - reached:
                    # A hub ties only other hubs to the cluster.
                    if is_hub == (other in self._graph.hubs):
                        wordings[other] |= claim.wordings
                        scores[other] = max(scores[other], score)
            for other, said in wordings.items():
                heapq.heappush(offers, (1, -len(said) - scores[other], other, name))

    def _outside(self, members: Members) -> Iterator[Tie]:
        partners: dict[str, str] = {}
        seen: set[Claim] = set()
        for name in sorted(members):
            for claim in set(self._claims(name)) - seen:
                seen.add(claim)
                for other in claim.members:
                    partners.setdefault(other, name)
            partners.update(dict.fromkeys(self._policy.linked(name, "cannot_link"), name))
        for other in sorted(partners.keys() - members):
            is_hub = other in self._graph.hubs or partners[other] in self._graph.hubs
            ruled_out_at = [
                link.tlp
                for name in self._policy.cluster(other)
                for link in self._store.links.get(name, ())
                if link.relation == "cannot_link" and members.intersection(link.pair or ())
            ]
            self._levels.update(ruled_out_at)
            was_cut = other in self._policy.uncut(partners[other])
            by_pages: TieReason = "hub" if is_hub else "one_sided" if was_cut else "too_weak"
            reason: TieReason = "cannot_link" if ruled_out_at else by_pages
            yield self._tie(other, partners[other], reason)

    def _tie(self, name: str, partner: str | None, reason: TieReason | None = None) -> Tie:
        # A hub's claims are only a sample, so start from the other side.
        one, other = (partner, name) if partner and name in self._graph.hubs else (name, partner)
        shared = [claim for claim in self._claims(one) if other in self._members_of(claim)]
        sightings = _best_first(shared)
        alone = _best_first([c for c in self._claims(name) if c.members == [name] and not reason])
        independent = len({seen.wording for seen in sightings})
        links = self._store.links.get(name, ())
        link = next((link for link in links if partner in (link.pair or ())), None)
        self._levels.update(seen.tlp for seen in sightings + alone)
        self._levels.update([link.tlp] if link else [])
        if reason is None:
            enough = independent >= self._replica.options.corroboration
            by_pages: TieReason = "corroborated" if enough else "uncorroborated"
            reason = "asked_for" if partner is None else link.relation if link else by_pages
        return Tie(
            identifier=identifier_of(name),
            reason=reason,
            partner=identifier_of(partner) if partner else None,
            pages=self._cited(sightings),
            page_count=len(sightings),
            independent_pages=independent,
            note=link.note if link else "",
            own_pages=self._cited(alone),
            own_page_count=len(alone),
        )

    def _cited(self, sightings: list[Sighting]) -> list[CitedPage]:
        listed = sightings[:PAGES_LISTED]
        return [CitedPage(s.document_id, self._url(s.subject), s.score, s.tlp) for s in listed]

    def _read_url(self, subject: str) -> str | None:
        [page] = self._store.current(subject)
        return page.url if isinstance(page, PageEvidence) else None


def _best_first(claims: list[Claim]) -> list[Sighting]:
    sightings = (seen for claim in claims for seen in claim.sightings)
    return sorted(sightings, key=lambda seen: (-seen.score, seen.document_id))
