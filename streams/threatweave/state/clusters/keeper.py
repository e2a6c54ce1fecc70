"""The cluster writer's work: keep the cluster topic equal to what the evidence gives.

The writer trusts the topics and nothing else. It reads its own events back as it reads anyone's,
and checks any that it did not just write. So a crash at any point, a lost store and a former
writer that wakes up late all come to the same thing: a difference, which the next step corrects.
"""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from threatweave.domain.clusters import Evidence
from threatweave.domain.errors import UnavailableError
from threatweave.state.clusters.collector import collector_paused
from threatweave.state.clusters.database import ANY_OF
from threatweave.state.clusters.evidence import now_ms
from threatweave.state.clusters.reconcile import Change, Reconciliation
from threatweave.state.clusters.replica import BATCHES_A_COMMIT, Replica
from threatweave.state.clusters.snapshots import MAX_EVENT_BYTES

DAY_MS = 86_400_000
BATCHES_A_ROUND = 100
NAMES_A_STEP = 4000
CORRECTIONS_A_STEP = 2000
READ_BACK_SECONDS = 60


class Keeper:
    def __init__(
        self,
        replica: Replica,
        *,
        max_event_bytes: int = MAX_EVENT_BYTES,
        may_write: Callable[[], bool] = lambda: True,
        clock: Callable[[], int] = now_ms,
    ) -> None:
        self.replica = replica
        self.actions: Counter[str] = Counter()
        """How many events of each action were confirmed."""
        self._database = replica.database
        self._indexer = replica.store.indexer
        self._max_event_bytes = max_event_bytes
        self._may_write = may_write
        self._clock = clock
        self._is_current = False
        self._batches_in_round = 0

    def step(self) -> bool:
        """Does a bounded piece of work. True if none is left."""
        # 1. Learn what was published. Someone else's events may rest on evidence that we have
        #    not read, and to judge them without it would take clusters back in time.
        clusters_at_end, all_own = self.replica.follow_clusters()
        self._is_current &= all_own
        if not (clusters_at_end or self._is_current):
            return False
        # 2. Read evidence: to the end at first, and then whenever the last round is published.
        #    Behind a backlog a round is long, so that a cluster's many changes make one event.
        evidence_at_end = False
        if self._batches_in_round or not (self._is_current and self._has_dirty()):
            batches = min(BATCHES_A_COMMIT, BATCHES_A_ROUND - self._batches_in_round)
            evidence_at_end = self.replica.follow_evidence(batches)
            self._is_current |= evidence_at_end
            self._batches_in_round += batches
            if not evidence_at_end and self._batches_in_round < BATCHES_A_ROUND:
                return False
            self._batches_in_round = 0
            self._indexer.index()
        if not (self._is_current and self.replica.sweep() and self._may_write()):
            return False
        # 3. Remove what has expired, is superseded or is forgotten, before it can be published.
        expired_before = self._clock() - int(self.replica.options.retention_days * DAY_MS)
        corrections = self.replica.store.corrections(expired_before, CORRECTIONS_A_STEP)
        self._correct(corrections)
        if len(corrections) >= CORRECTIONS_A_STEP:
            return False
        retired = self.replica.published.retired_before(expired_before, CORRECTIONS_A_STEP)
        self._publish([(key, None) for key in retired])
        # 4. Publish. The marks go only after the broker has confirmed.
        self._indexer.index()
        if self._is_current and self._has_dirty():
            changes, settled = self._differences()
            if self._may_write():
                self._publish(changes, settled)
            evidence_at_end = False
        # 5. With nothing left of a forgotten identifier, say so to whoever asked.
        if self._is_current and not self._has_dirty():
            self._finish_forgetting()
            return evidence_at_end and not retired
        return False

    def _has_dirty(self) -> bool:
        return self._database.value("SELECT 1 FROM dirty LIMIT 1") is not None

    def _any_dirty(self, names: set[str]) -> bool:
        return bool(self._database.value(f"SELECT 1 FROM dirty WHERE name IN {ANY_OF}", [*names]))

    def _correct(self, corrections: Mapping[tuple[str, int], Evidence | None]) -> None:
        if not corrections:
            return
        self.replica.topics.evidence.append(
            [
                (f"{subject}/{observed_at}".encode(), msgspec.json.encode(new) if new else None)
                for (subject, observed_at), new in corrections.items()
            ]
        )
        with self._database.transaction():
            self.replica.store.apply(corrections)

    @collector_paused()
    def _differences(self) -> tuple[list[Change], list[str]]:
        """The events for some of the marked identifiers, and the identifiers that they settle."""
        replica = self.replica
        dirty = self._database.select(
            str, "SELECT json_quote(name) item FROM dirty LIMIT ?", NAMES_A_STEP
        )
        reconciliation = Reconciliation(
            replica.store,
            replica.published,
            corroboration=replica.options.corroboration,
            max_event_bytes=self._max_event_bytes,
            offsets=(replica.offset("evidence"), replica.offset("clusters")),
        )
        changes = list(reconciliation.changes(dirty, self._any_dirty))
        replica.store.graph.drop_cache()
        replica.published.drop_cache()
        return changes, sorted(reconciliation.settled)

    def _publish(self, changes: Sequence[Change], settled: Sequence[str] = ()) -> None:
        offsets = self.replica.topics.clusters.append(
            [
                (key.encode(), msgspec.json.encode(event) if event else None)
                for key, event in changes
            ]
        )
        self.actions.update(event.action for _, event in changes if event)
        if settled:
            self._database.run(f"DELETE FROM dirty WHERE name IN {ANY_OF}", list(settled))
        own, end = frozenset(offsets), max(offsets, default=-1) + 1
        deadline = time.monotonic() + READ_BACK_SECONDS
        while self.replica.offset("clusters") < end:
            if time.monotonic() > deadline:
                raise UnavailableError("the cluster topic does not return what was written to it")
            self._is_current &= self.replica.follow_clusters(own)[1]

    def _finish_forgetting(self) -> None:
        if self._database.recall("erase free space"):
            if not self._database.erase_free_space():
                return
            self._database.remember("erase free space", False)
        self._correct(
            {
                (record.subject, record.observed_at): replace(record, applied=True)
                for record in self.replica.store.forgotten.records
                if not record.applied
            }
        )
