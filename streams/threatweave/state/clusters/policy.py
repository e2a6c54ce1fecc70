"""Which identifiers form a cluster: a function of the current evidence, whatever its order.

1. Hubs, such as a market's escrow wallet, are taken out of every group.
2. Two identifiers are corroborated when enough differently worded pages group them. Those that
   such pairs connect form a core: an established cluster.
3. The other identifiers form fringes: sets that any group connects. A fringe joins the one core
   with the strongest tie to it, so it never connects two. It stays alone if some page groups it
   with no core, or if it is large and one page ties it to just one member: it may well have an
   owner of its own. A block is a core with its fringes, or a fringe that stays alone.
4. Blocks join where enough differently worded pages span both, or an analyst says so. So do
   hubs that nearly always stand together.
5. Whoever hangs on an established account alone, by fewer pages than its owner, is parted from it.
6. A result that holds both sides of a cannot-link is cut at its weakest links.

Each step looks only at its neighbours, so a change costs the clusters near it, even when false
links connect most of the graph.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from threatweave.domain.clusters import AnalystLink, LinkKind
from threatweave.domain.unions import Unions
from threatweave.state.clusters.graph import Claim, ClaimGraph
from threatweave.state.clusters.hubs import LARGE_GROUP
from threatweave.state.clusters.impostors import without_impostors

Members = frozenset[str]
MAX_NEWCOMERS = 2
"""What one page can add to an established cluster of which it names a single member.

Onions are not counted, since one portal has many mirrors.
"""


class _Fringe(Struct, eq=False):
    members: Members
    anchor: Members
    """The core that it joins, or else its own members."""
    contested: bool


class Policy:
    """Remembers its answers, so make a new one after the evidence changes."""

    def __init__(
        self, graph: ClaimGraph, links: dict[str, list[AnalystLink]], corroboration: int
    ) -> None:
        self._graph = graph
        self._links = links
        self._corroboration = corroboration
        self._claims_of: dict[Members, set[Claim]] = {}
        self._cores: dict[str, Members | None] = {}
        self._overlaps: dict[frozenset[Claim], list[str]] = {}
        self._fringes: dict[str, _Fringe] = {}
        self._clusters: dict[str, Members] = {}
        self._uncut: dict[str, Members] = {}

    def cluster(self, name: str) -> Members:
        """The name alone if nothing links it."""
        if name not in self._clusters:
            joined = self._joined_blocks(self._anchor(name))
            self._uncut.update(dict.fromkeys(joined, joined))
            for own in without_impostors(joined, self._graph, self.core, self._stated_partners):
                for part in self._cut(own) if self._breaks_a_cannot_link(own) else [own]:
                    self._clusters.update(dict.fromkeys(part, part))
        return self._clusters[name]

    def uncut(self, name: str) -> Members:
        """The cluster with all that was parted from it: a change to one part can move another."""
        self.cluster(name)
        return self._uncut[name]

    def counts(self, members: Members) -> bool:
        """One identifier is a cluster only where it ties together pages that have no other."""
        if len(members) > 1:
            return True
        return any(len(c.members) == 1 and len(c.sightings) > 1 for c in self._claims(members))

    def linked(self, name: str, relation: LinkKind) -> list[str]:
        if name not in self._links:
            return []
        return [
            other
            for link in self._links[name]
            if link.relation == relation
            for other in link.pair or ()
            if other != name
        ]

    def must_links(self, members: Members) -> list[AnalystLink]:
        links = {
            link.subject: link
            for name in members
            for link in self._links.get(name, ())
            if link.relation == "must_link" and members.issuperset(link.pair or ())
        }
        return [links[subject] for subject in sorted(links)]

    def contested_neighbours(self, members: Members) -> set[str]:
        """Neighbours that two cores compete for: a change to this cluster can move them."""
        return {
            name
            for claim in self._claims(members)
            if not claim.linked <= members
            for name in claim.linked - members
            if self.core(name) is None and self._fringe(name).contested
        }

    def _claims(self, names: Members) -> set[Claim]:
        if names not in self._claims_of:
            self._claims_of[names] = set().union(*map(self._graph.claims, names))
        return self._claims_of[names]

    def core(self, name: str) -> Members | None:
        if name in self._cores:
            return self._cores[name]
        core, pending = {name}, [name]
        seen: set[Claim | frozenset[Claim]] = set()
        while pending:
            found = self._corroborated(pending.pop(), core, seen)
            core |= found
            pending += found
        established = frozenset(core) if len(core) > 1 else None
        self._cores.update(dict.fromkeys(core, established))
        return established

    def _corroborated(
        self, name: str, known: set[str], seen: set[Claim | frozenset[Claim]]
    ) -> set[str]:
        """The name's corroborated partners outside `known`. `seen` saves reading a group twice."""
        partners: set[str] = set()
        candidates: set[str] = set()
        weak, large = [], []
        for claim in self._graph.claims(name):
            if len(claim.wordings) < self._corroboration:
                weak.append(claim)
                if len(claim.linked) > LARGE_GROUP:
                    large.append(claim)
                else:
                    candidates |= claim.linked
            elif claim not in seen:
                seen.add(claim)
                partners |= claim.linked
        if len(large) > 1 and (together := frozenset(large)) not in seen:
            seen.add(together)
            if together not in self._overlaps:
                everyone = set().union(*(claim.linked for claim in large))
                self._overlaps[together] = self._repeated(everyone, large)
            partners.update(self._overlaps[together])
        if len(weak) > 1 and (candidates := candidates - known - partners):
            partners.update(self._repeated(candidates, weak))
        return partners - known

    def _repeated(self, candidates: set[str], claims: list[Claim]) -> list[str]:
        """The candidates that enough wordings of these claims name."""
        wordings: dict[str, set[str]] = defaultdict(set)
        for claim in claims:
            for name in claim.linked & candidates:
                wordings[name] |= claim.wordings
        return [name for name, said in wordings.items() if len(said) >= self._corroboration]

    def _fringe(self, name: str) -> _Fringe:
        if name in self._fringes:
            return self._fringes[name]
        members, pending = {name}, [name]
        seen: set[Claim] = set()
        touched: dict[Members, list[tuple[Claim, str]]] = defaultdict(list)
        while pending:
            for claim in self._graph.claims(pending.pop()):
                if claim in seen:
                    continue
                seen.add(claim)
                for partner in claim.linked:
                    if core := self.core(partner):
                        touched[core].append((claim, partner))
                    elif partner not in members:
                        members.add(partner)
                        pending.append(partner)
        own = frozenset(members)
        if touched and any(len(c.linked) > 1 and own.issuperset(c.linked) for c in seen):
            touched.clear()
        best = _best_core(touched)
        newcomers = sum(not member.startswith("onion:") for member in own)
        if best and newcomers > MAX_NEWCOMERS and _strength(touched[best])[:2] == (1, 1):
            best = None
        fringe = _Fringe(own, best or own, contested=len(touched) > 1)
        self._fringes.update(dict.fromkeys(members, fringe))
        return fringe

    def _anchor(self, name: str) -> Members:
        """The core, or the lone fringe, that identifies the name's block."""
        return self.core(name) or self._fringe(name).anchor

    def _joined_blocks(self, first: Members) -> Members:
        members: set[str] = set()
        anchors, pending = {first}, [first]
        while pending:
            block, neighbours = self._block(pending.pop())
            members |= block
            pending += neighbours - anchors
            anchors |= neighbours
        return frozenset(members)

    def _block(self, anchor: Members) -> tuple[set[str], set[Members]]:
        """A block's members, and the anchors of the blocks that it joins."""
        block, pending = set(anchor), [anchor]
        seen: set[Claim] = set()
        spanning: dict[Members, set[str]] = defaultdict(set)
        while pending:
            claims = self._claims(pending.pop()) - seen
            seen |= claims
            for claim in claims:
                for partner in claim.linked - block:
                    if (other := self._anchor(partner)) is not anchor:
                        spanning[other] |= claim.wordings
                    elif partner not in block:
                        pending.append(fringe := self._fringe(partner).members)
                        block |= fringe
        joins = {other for other, said in spanning.items() if len(said) >= self._corroboration}
        for name in (self._links.keys() & block) | self._graph.hubs_among(block):
            joins.update(map(self._anchor, self._stated_partners(name)))
        return block, joins

    def _stated_partners(self, name: str) -> list[str]:
        return self.linked(name, "must_link") + self._fellow_hubs(name)

    def _fellow_hubs(self, name: str) -> list[str]:
        companions = self._graph.companions
        return [other for other in companions(name) or () if name in (companions(other) or ())]

    def _breaks_a_cannot_link(self, members: Members) -> bool:
        return bool(self._links) and any(
            other in members for name in members for other in self.linked(name, "cannot_link")
        )

    def _cut(self, members: Members) -> list[Members]:
        """Joins again from the strongest link down, passing over what a cannot-link forbids."""
        forbidden = [(a, b) for a in members for b in self.linked(a, "cannot_link") if b in members]
        parts = Unions()

        def may_join(first: str, second: str) -> bool:
            one, other = parts.set_of(first), parts.set_of(second)
            return not any(a in one and b in other for a, b in forbidden)

        for names in self._links_by_strength(members):
            kept: list[str] = []
            # Small parts first: what the evidence leaves open stays out of the larger cluster.
            for name in sorted(names, key=lambda name: (len(parts.set_of(name)), name)):
                partner = next((other for other in kept if may_join(name, other)), None)
                if partner is None:
                    kept.append(name)
                else:
                    parts.join_all((partner, name))
        return [frozenset(part) for part in parts.sets()]

    def _links_by_strength(self, members: Members) -> Iterator[Iterable[str]]:
        ordered = sorted(members)
        yield from ((a, b) for a in ordered for b in sorted(self.linked(a, "must_link")))
        yield from ((a, b) for a in ordered for b in self._fellow_hubs(a))
        claims = sorted(
            self._claims(members),
            key=lambda claim: (-len(claim.wordings), -claim.score, claim.members),
        )
        for claim in claims:
            by_core = defaultdict(list)
            for name in claim.linked:
                if name in members and (core := self.core(name)):
                    by_core[core].append(name)
            yield from by_core.values()
        yield from (members.intersection(claim.linked) for claim in claims)


def _strength(contacts: list[tuple[Claim, str]]) -> tuple[int, int, float]:
    """Of a fringe's tie to a core: independent pages, then members named, then score."""
    return (
        len({wording for claim, _ in contacts for wording in claim.wordings}),
        len({partner for _, partner in contacts}),
        max(claim.score for claim, _ in contacts),
    )


def _best_core(touched: dict[Members, list[tuple[Claim, str]]]) -> Members | None:
    """None if the two strongest are equal: a wrong guess would accuse one of them."""
    if len(touched) < 2:
        return next(iter(touched), None)
    strengths = {core: _strength(contacts) for core, contacts in touched.items()}
    best, second, *_ = sorted(strengths, key=strengths.__getitem__, reverse=True)
    return best if strengths[best] > strengths[second] else None
