"""The lowest marking under which a cluster may be shown.

Evidence shapes a cluster without being listed in it: a cannot-link cuts it, and pages elsewhere
make a hub of one of its members. So the rules are run again on the evidence up to a marking, and
the cluster gets that marking only if they give the same members.
"""

from collections.abc import Collection, Iterable

from threatweave.domain.clusters import AnalystLink
from threatweave.domain.tlp import TLP_LEVELS, Tlp, is_within, strictest
from threatweave.settings.state_options import ClusterOptions
from threatweave.state.clusters.cluster_store import ClusterStore
from threatweave.state.clusters.graph import Claim, Graph
from threatweave.state.clusters.hubs import SAMPLE, hub_companions
from threatweave.state.clusters.policy import Policy


class Markings:
    """Remembers its answers, so make a new one after the evidence changes."""

    def __init__(self, store: ClusterStore, policy: Policy, options: ClusterOptions) -> None:
        self._store = store
        self._policy = policy
        self._options = options
        self._in_use = [level for level in TLP_LEVELS if level in store.markings]
        self._lower: dict[Tlp, Policy] = {}
        self._links: dict[Tlp, dict[str, list[AnalystLink]]] = {}

    def lowest(self, names: Collection[str], floor: Tlp) -> Tlp:
        """The lowest marking, from `floor` up, at and above which these names' clusters hold."""
        levels = [floor, *(level for level in self._in_use if not is_within(level, floor))]
        while len(levels) > 1:
            lower = self._policy_under(levels[-2])
            clusters = {(self._policy.cluster(name), lower.cluster(name)) for name in names}
            if any(
                whole != seen or self._policy.counts(whole) != lower.counts(seen)
                for whole, seen in clusters
            ):
                break
            levels.pop()
        return levels[-1]

    def grounds(self, name: str, marking: Tlp, floor: Tlp) -> set[str]:
        """The identifiers whose evidence keeps the name's cluster at this marking, above `floor`.

        They can lie far from it, since the lower evidence may link what the whole does not.
        """
        below = [level for level in self._in_use if not is_within(marking, level)]
        policy, graph = self._new_policy(strictest([floor, *below]))
        policy.counts(policy.cluster(name))
        return set(graph.judged)

    def _policy_under(self, ceiling: Tlp) -> Policy:
        if ceiling not in self._lower:
            self._lower[ceiling] = self._new_policy(ceiling)[0]
        return self._lower[ceiling]

    def _new_policy(self, ceiling: Tlp) -> tuple[Policy, "_GraphUnder"]:
        if ceiling not in self._links:
            self._links[ceiling] = {
                name: [link for link in own if is_within(link.tlp, ceiling)]
                for name, own in self._store.links.items()
            }
        graph = _GraphUnder(self._store.graph, ceiling, self._options.hub_partners)
        return Policy(graph, self._links[ceiling], self._options.corroboration), graph


class _GraphUnder:
    """The graph without the pages above a ceiling. It judges hubs when they are asked for."""

    def __init__(self, graph: Graph, ceiling: Tlp, hub_partners: int) -> None:
        self._graph = graph
        self._levels = [level for level in TLP_LEVELS if is_within(level, ceiling)]
        self._hub_partners = hub_partners
        self.judged: dict[str, list[str] | None] = {}
        """The companions of every name that the rules have asked about."""
        self._claims: dict[Claim, Claim] = {}

    def claims(self, name: str) -> list[Claim]:
        if self.hubs_among([name]):
            return []
        return [self._claims.get(claim) or self._cut_down(claim) for claim in self._visible(name)]

    def hubs_among(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if self.companions(name) is not None}

    def companions(self, name: str) -> list[str] | None:
        if name not in self.judged:
            groups = [claim.members for claim in self._visible(name, SAMPLE)]
            may_be_hub = len(groups) >= self._hub_partners
            found = hub_companions(groups, self._hub_partners) if may_be_hub else None
            self.judged[name] = found
        return self.judged[name]

    def _visible(self, name: str, limit: int | None = None) -> list[Claim]:
        if name in self._graph.hubs:
            return self._graph.marked_claims(name, self._levels, limit)
        claims = self._graph.claims(name)
        return [c for c in claims if any(seen.tlp in self._levels for seen in c.sightings)][:limit]

    def _cut_down(self, claim: Claim) -> Claim:
        self._graph.load(claim.members)
        sightings = [seen for seen in claim.sightings if seen.tlp in self._levels]
        linked = set(claim.members) - self.hubs_among(claim.members)
        self._claims[claim] = Claim(
            claim.members, linked, sightings, {s.wording for s in sightings}
        )
        return self._claims[claim]
