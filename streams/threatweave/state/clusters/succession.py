"""The events that bring the cluster topic into line with the evidence, and who keeps which id.

An id goes to the cluster that holds most of its former members. A cluster that inherits several
keeps the oldest, and the others redirect to it.

Ids tell who belongs with whom, so they obey markings too. An event names no id that is marked above
it, and a redirect is marked as both of its ends. An id that returns to a lower marking goes only to
a cluster with one of the members that it was known by there.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count

from msgspec.structs import replace

from threatweave.domain.clusters import Action, ClusterEvent, identifier_of
from threatweave.domain.events import stable_id
from threatweave.domain.tlp import Tlp, is_within, strictest
from threatweave.settings.state_options import ClusterOptions
from threatweave.state.clusters.cluster_store import ClusterStore
from threatweave.state.clusters.markings import Markings
from threatweave.state.clusters.policy import Members, Policy
from threatweave.state.clusters.published import PublishedCluster, PublishedClusters, content_digest
from threatweave.state.clusters.snapshots import POLICY_VERSION, snapshot
from threatweave.state.compacted import fitting

ClusterChange = tuple[str, ClusterEvent | None]
"""A key of the cluster topic, and its event or tombstone."""

MAX_KNOWN_BY = 8


class Succession:
    """One pass over unchanging evidence. `offsets` are how far each topic has been read."""

    def __init__(
        self,
        store: ClusterStore,
        published: PublishedClusters,
        options: ClusterOptions,
        max_event_bytes: int,
        offsets: tuple[int, int],
    ) -> None:
        self._graph = store.graph
        self._published = published
        self._policy = Policy(store.graph, store.links, options.corroboration)
        self._markings = Markings(store, self._policy, options)
        self._max_bytes = max_event_bytes
        self._offsets = offsets
        self._new_ids = count()
        self._parts: dict[Members, list[ClusterEvent]] = {}
        self.settled: set[str] = set()
        """The identifiers whose clusters are right once the changes are published."""
        self.watched: dict[str, set[str]] = {}
        """By a member of each cluster that is marked above its own evidence, the grounds."""

    def changes(
        self, dirty: list[str], any_dirty: Callable[[set[str]], bool]
    ) -> Iterator[ClusterChange]:
        self._load_around(dirty)
        pending = list(dirty)
        for name in pending:
            if name in self.settled:
                continue
            names, clusters, former = self._overlapping(name)
            self.settled |= names
            self._parts = {c: self._marked_snapshot(c) for c in clusters if self._policy.counts(c)}
            yield from self._succeed(former)
            contested = set().union(*map(self._policy.contested_neighbours, clusters))
            if contested and any_dirty(names):
                pending += sorted(contested)

    def _load_around(self, dirty: list[str]) -> None:
        """Only for speed: whatever this leaves out is read when it is needed."""
        partners = self._graph.load(dirty)
        self._graph.load(self._graph.load(partners))
        self._published.load({*dirty, *partners})

    def _overlapping(self, first: str) -> tuple[set[str], list[Members], list[PublishedCluster]]:
        """The new and the published clusters that share members, directly or in a chain."""
        names, pending = {first}, [first]
        wholes: set[Members] = set()
        former: set[PublishedCluster] = set()
        while pending:
            name = pending.pop()
            reached = self._policy.linked(name, "cannot_link")
            if (whole := self._policy.uncut(name)) not in wholes:
                wholes.add(whole)
                reached += whole
            for published in self._published.holding(name):
                if published not in former:
                    former.add(published)
                    reached += published.members
            if reached:
                pending += set(reached) - names
                names.update(reached)
        clusters = set(map(self._policy.cluster, names))
        return names, sorted(clusters, key=min), sorted(former, key=lambda old: old.id)

    def _marked_snapshot(self, members: Members) -> list[ClusterEvent]:
        parts = snapshot(members, self._policy, self._graph, self._max_bytes)
        marking = self._markings.lowest([min(members)], parts[0].tlp)
        if marking != parts[0].tlp:
            self.watched[min(members)] = self._markings.grounds(min(members), marking, parts[0].tlp)
            # To raise the marking of what is already published, and no more, would hide nothing.
            for old in self._published.holding(min(members)):
                shown = old.latest.tlp
                is_between = is_within(parts[0].tlp, shown) and is_within(shown, marking)
                if is_between and _is_published([replace(p, tlp=shown) for p in parts], old):
                    marking = shown
        for event in parts:
            event.tlp = marking
        return parts

    def _marking(self, members: Members) -> Tlp:
        return self._parts[members][0].tlp

    def _rank(self, members: Members) -> tuple[int, int, str]:
        """Among equal heirs. By its pages, a victim keeps the id and the impostor gets another."""
        return -self._parts[members][0].evidence_count, -len(members), min(members)

    def _may_keep(self, members: Members, old: PublishedCluster) -> bool:
        known_by = old.latest.known_by
        return (
            known_by is None
            or is_within(old.latest.tlp, self._marking(members))
            or not members.isdisjoint(known_by)
        )

    def _succeed(self, former: list[PublishedCluster]) -> Iterator[ClusterChange]:
        inherited: dict[Members, list[tuple[bool, int, int, str, PublishedCluster]]]
        inherited = defaultdict(list)
        parents: dict[Members, PublishedCluster] = {}
        removed = []
        for old in former:
            overlaps = Counter(map(self._policy.cluster, old.members))
            heirs = sorted(
                (not self._may_keep(new, old), -overlaps[new], *self._rank(new), new)
                for new in overlaps
                if new in self._parts
            )
            if not heirs:
                removed.append(old)
                continue
            is_barred, overlap, *_, heir = heirs[0]
            inherited[heir].append((is_barred, old.latest.since, overlap, old.id, old))
            parents.update({other[-1]: old for other in heirs[1:]})
        # Each member is published under its new id before it leaves its old one, so whoever
        # takes over after a crash at any point can still trace where it came from.
        for cluster in self._parts:
            if cluster not in inherited:
                yield from self._create(cluster, parents.get(cluster))
        divided = set(parents.values())
        for cluster, candidates in inherited.items():
            absorbed = [old for *_, old in sorted(candidates)]
            if self._may_keep(cluster, absorbed[0]):
                kept = absorbed.pop(0)
                yield from self._update(cluster, kept, absorbed, is_split=kept in divided)
            else:
                yield from self._create(cluster, None)
            successor = self._parts[cluster][0]
            for old in absorbed:
                marking = strictest([old.latest.tlp, successor.tlp])
                yield from _retire(old, marking, merged_into=successor.cluster_id)
        for old in removed:
            marking = self._markings.lowest(old.members, old.latest.tlp)
            yield from _retire(old, marking, merged_into=None)

    def _create(self, members: Members, parent: PublishedCluster | None) -> Iterator[ClusterChange]:
        parts = self._parts[members]
        if parent and not is_within(parent.latest.tlp, parts[0].tlp):
            parent = None
        # Not made from the members: the id outlives an identifier that is forgotten.
        origin = [support.document_id for support in parts[0].evidence[:1]]
        cluster_id = stable_id("cluster", *map(str, (*self._offsets, next(self._new_ids))), *origin)
        for event in parts:
            event.cluster_id, event.since, event.revision = cluster_id, self._offsets[0], 1
            event.action = "split" if parent else "created"
            event.split_from = parent.id if parent else None
            yield _stamped(event)

    def _update(
        self,
        members: Members,
        old: PublishedCluster,
        absorbed: list[PublishedCluster],
        *,
        is_split: bool,
    ) -> Iterator[ClusterChange]:
        parts, latest, marking = self._parts[members], old.latest, self._marking(members)
        for event in parts:
            event.cluster_id, event.since = old.id, latest.since
        if _is_published(parts, old):
            return
        merged_from = [other.id for other in absorbed if is_within(other.latest.tlp, marking)]
        shows_split = is_split and is_within(latest.tlp, marking)
        action: Action = "merged" if merged_from else "split" if shows_split else "updated"
        known_by = latest.known_by
        if known_by is None and not is_within(marking, latest.tlp):
            known_by = sorted(old.members)
        for event in parts:
            event.action, event.revision = action, latest.revision + 1
            if merged_from:
                event.merged_from = fitting(merged_from, self._max_bytes // 16)[0]
            if known_by is not None and marking != "clear":
                still = [identifier_of(name) for name in known_by if name in members]
                event.known_by = fitting(still[:MAX_KNOWN_BY], self._max_bytes // 16)[0]
            yield _stamped(event)
        yield from _tombstones(old, keep=[event.key for event in parts])


def _is_published(parts: list[ClusterEvent], old: PublishedCluster) -> bool:
    """Whether the topic has just these parts, all of one revision."""
    wanted = {(event.part, content_digest(event), old.latest.revision) for event in parts}
    return wanted == {(part.number, part.digest, part.revision) for part in old.parts}


def _retire(
    old: PublishedCluster, marking: Tlp, merged_into: str | None
) -> Iterator[ClusterChange]:
    yield from _tombstones(old, keep=[old.id])
    yield _stamped(
        ClusterEvent(
            event_id="",
            tlp=marking,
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


def _tombstones(old: PublishedCluster, keep: Iterable[str]) -> list[ClusterChange]:
    return [(key, None) for key in sorted({part.key for part in old.parts}.difference(keep))]


def _stamped(event: ClusterEvent) -> ClusterChange:
    # Two writers that cross can reach one revision with different members.
    values = (member.value for member in event.members)
    event.event_id = stable_id("cluster", event.key, str(event.revision), *values)
    return event.key, event
