"""The events that bring the cluster topic into line with the evidence.

An id goes to the cluster that holds most of its former members. A cluster that inherits several
keeps the oldest, and the others redirect to it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from threatweave.domain.clusters import Action, ClusterEvent
from threatweave.domain.events import stable_id
from threatweave.state.clusters.policy import Members, Policy
from threatweave.state.clusters.published import Published, PublishedClusters, content_digest
from threatweave.state.clusters.snapshots import POLICY_VERSION, fitting, snapshot
from threatweave.state.clusters.store import EvidenceStore

Change = tuple[str, ClusterEvent | None]
"""A key of the cluster topic, and its event or tombstone."""


class Reconciliation:
    """One pass over unchanging evidence. `offsets` are how far each topic has been read."""

    def __init__(
        self,
        store: EvidenceStore,
        published: PublishedClusters,
        *,
        corroboration: int,
        max_event_bytes: int,
        offsets: tuple[int, int],
    ) -> None:
        self._graph = store.graph
        self._published = published
        self._policy = Policy(store, corroboration)
        self._max_bytes = max_event_bytes
        self._offsets = offsets
        self._new_ids = count()
        self.settled: set[str] = set()
        """The identifiers whose clusters are right once the changes are published."""

    def changes(self, dirty: list[str], any_dirty: Callable[[set[str]], bool]) -> Iterator[Change]:
        self._load_around(dirty)
        pending = list(dirty)
        for name in pending:
            if name in self.settled:
                continue
            names, clusters, former = self._overlapping(name)
            self.settled |= names
            yield from self._succeed(clusters, former)
            contested = set().union(*map(self._policy.contested_neighbours, clusters))
            if contested and any_dirty(names):
                pending += sorted(contested)

    def _load_around(self, dirty: list[str]) -> None:
        """Only for speed: whatever this leaves out is read when it is needed."""
        partners = self._graph.load(dirty)
        self._graph.load(self._graph.load(partners))
        self._published.load({*dirty, *partners})

    def _overlapping(self, first: str) -> tuple[set[str], list[Members], list[Published]]:
        """The new and the published clusters that share members, directly or in a chain."""
        names, pending = {first}, [first]
        clusters: set[Members] = set()
        former: set[Published] = set()
        while pending:
            name = pending.pop()
            reached = self._policy.linked(name, "cannot_link")
            if (cluster := self._policy.cluster(name)) not in clusters:
                clusters.add(cluster)
                reached += cluster
            for published in self._published.holding(name):
                if published not in former:
                    former.add(published)
                    reached += published.members
            if reached:
                pending += set(reached) - names
                names.update(reached)
        return names, sorted(clusters, key=min), sorted(former, key=lambda old: old.id)

    def _succeed(self, clusters: list[Members], former: list[Published]) -> Iterator[Change]:
        if len(clusters) == len(former) == 1 and len(clusters[0]) > 1:
            # The usual case: a cluster has grown, or has more evidence.
            yield from self._update(clusters[0], former[0], "updated", [])
            return
        inherited: dict[Members, list[tuple[int, int, str, Published]]] = defaultdict(list)
        parents: dict[Members, Published] = {}
        removed = []
        for old in former:
            overlaps = Counter(map(self._policy.cluster, old.members))
            heirs = sorted(
                (cluster for cluster in overlaps if len(cluster) > 1),
                key=lambda cluster: (-overlaps[cluster], -len(cluster), min(cluster)),
            )
            if not heirs:
                removed.append(old)
                continue
            inherited[heirs[0]].append((old.latest.since, -overlaps[heirs[0]], old.id, old))
            parents.update(dict.fromkeys(heirs[1:], old))
        # Each member is published under its new id before it leaves its old one, so whoever
        # takes over after a crash at any point can still trace where it came from.
        for cluster in clusters:
            if len(cluster) > 1 and cluster not in inherited:
                yield from self._create(cluster, parents.get(cluster))
        divided = set(parents.values())
        for cluster, candidates in inherited.items():
            kept, *absorbed = [old for *_, old in sorted(candidates)]
            action: Action = "merged" if absorbed else "split" if kept in divided else "updated"
            yield from self._update(cluster, kept, action, absorbed)
            for old in absorbed:
                yield from _retire(old, merged_into=kept.id)
        for old in removed:
            yield from _retire(old, merged_into=None)

    def _create(self, members: Members, parent: Published | None) -> Iterator[Change]:
        parts = snapshot(members, self._policy, self._graph, self._max_bytes)
        # Not made from the members: the id outlives an identifier that is forgotten.
        origin = [support.document_id for support in parts[0].evidence[:1]]
        cluster_id = stable_id("cluster", *map(str, (*self._offsets, next(self._new_ids))), *origin)
        for event in parts:
            event.cluster_id, event.since, event.revision = cluster_id, self._offsets[0], 1
            event.action = "split" if parent else "created"
            event.split_from = parent.id if parent else None
            yield _stamped(event)

    def _update(
        self, members: Members, old: Published, action: Action, absorbed: list[Published]
    ) -> Iterator[Change]:
        parts = snapshot(members, self._policy, self._graph, self._max_bytes)
        latest = old.latest
        for event in parts:
            event.cluster_id, event.since = old.id, latest.since
        wanted = {(event.key, content_digest(event), latest.revision) for event in parts}
        if wanted == {(part.key, part.digest, part.revision) for part in old.parts}:
            return
        for event in parts:
            event.action, event.revision = action, latest.revision + 1
            if absorbed:
                event.merged_from = fitting([o.id for o in absorbed], self._max_bytes // 16)[0]
            yield _stamped(event)
        yield from _tombstones(old, keep=[event.key for event in parts])


def _retire(old: Published, merged_into: str | None) -> Iterator[Change]:
    yield from _tombstones(old, keep=[old.id])
    yield _stamped(
        ClusterEvent(
            event_id="",
            tlp=old.latest.tlp,
            models={"clusters": POLICY_VERSION},
            cluster_id=old.id,
            revision=old.latest.revision + 1,
            action="merged" if merged_into else "removed",
            members=[],
            member_count=0,
            evidence=[],
            evidence_count=0,
            since=old.latest.since,
            merged_into=merged_into,
        )
    )


def _tombstones(old: Published, keep: Iterable[str]) -> list[Change]:
    return [(key, None) for key in sorted({part.key for part in old.parts}.difference(keep))]


def _stamped(event: ClusterEvent) -> Change:
    # Two writers that cross can reach one revision with different members.
    values = (member.value for member in event.members)
    event.event_id = stable_id("cluster", event.key, str(event.revision), *values)
    return event.key, event
