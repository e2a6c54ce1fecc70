"""A writer's work: keep a topic of events equal to what its evidence gives.

The writer trusts the topics and nothing else. It reads its own events back as it reads anyone's,
and checks any that it did not just write. So a crash at any point, a lost store and a former
writer that wakes up late all come to the same thing: a difference, which the next step corrects.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from threatweave.domain.errors import UnavailableError
from threatweave.domain.events import Event
from threatweave.state.collector import collector_paused
from threatweave.state.compacted import DAY_MS, MAX_EVENT_BYTES, KeyValue, now_ms
from threatweave.state.database import ANY_OF
from threatweave.state.replica import BATCHES_A_COMMIT, Differences, Replica
from threatweave.state.store import Amendments

BATCHES_A_ROUND = 100
NAMES_A_STEP = 4000
READ_BACK_SECONDS = 60
NUDGE_KEY = "0" * 32
SHORTEST_NUDGE_SECONDS, LONGEST_NUDGE_SECONDS = 2, 3600


class Keeper:
    def __init__(
        self,
        replica: Replica[Any],
        *,
        max_event_bytes: int = MAX_EVENT_BYTES,
        may_write: Callable[[], bool] = lambda: True,
        clock: Callable[[], int] = now_ms,
    ) -> None:
        self.replica = replica
        self.confirmed: Counter[str] = Counter()
        """How many events the brokers have taken, by the replica's label for them."""
        self._database = replica.database
        self._max_event_bytes = max_event_bytes
        self._may_write = may_write
        self._clock = clock
        self._is_current = False
        self._batches_in_round = 0
        self._nudged_at = time.monotonic()

    def step(self) -> bool:
        """Does a bounded piece of work. True if none is left."""
        replica = self.replica
        # 1. Learn what was published. Someone else's events may rest on evidence that we have
        #    not read, and to judge them without it would take them back in time.
        events_at_end, all_own = replica.follow_events()
        self._is_current &= all_own
        if not (events_at_end or self._is_current):
            return False
        # 2. Read evidence: to the end at first, and then whenever the last round is published.
        #    Behind a backlog a round is long, so that many changes to one key make one event.
        evidence_at_end = False
        if self._batches_in_round or not (self._is_current and self._has_dirty()):
            batches = min(BATCHES_A_COMMIT, BATCHES_A_ROUND - self._batches_in_round)
            evidence_at_end = replica.follow_evidence(batches)
            self._is_current |= evidence_at_end
            self._batches_in_round += batches
            if not evidence_at_end and self._batches_in_round < BATCHES_A_ROUND:
                return False
            self._batches_in_round = 0
            replica.index()
        if not (self._is_current and replica.sweep() and self._may_write()):
            return False
        # 3. Remove what has expired, is superseded or is forgotten, before it can be published.
        now = self._clock()
        corrections = replica.store.corrections(now - int(replica.retention_days * DAY_MS))
        if leaving := [key for key, record in corrections.items() if record is None]:
            self._write(replica.take_back(leaving, now, self._max_event_bytes))
        self._correct(corrections)
        if len(corrections) >= replica.store.RECORDS_A_STEP:
            return False
        retired = replica.pass_time(now, NAMES_A_STEP)
        self._publish([(key, None) for key in retired])
        self._nudge()
        # 4. Publish. The marks go only after the broker has confirmed.
        replica.index()
        if self._is_current and self._has_dirty():
            self._publish_differences(now)
            evidence_at_end = False
        # 5. With nothing left of a forgotten identifier, say so to whoever asked.
        if self._is_current and not self._has_dirty() and replica.revise_exports(self._write):
            self._finish_forgetting()
            return evidence_at_end and not retired
        return False

    def _has_dirty(self) -> bool:
        return self._database.value("SELECT 1 FROM dirty LIMIT 1") is not None

    def _correct(self, corrections: Amendments) -> None:
        if not corrections:
            return
        self.replica.logs.evidence.append(_encoded(corrections.items()))
        with self._database.transaction():
            self.replica.store.apply(corrections)

    def _publish_differences(self, now: int) -> None:
        dirty = self._database.select(
            str, "SELECT json_quote(name) item FROM dirty LIMIT ?", NAMES_A_STEP
        )
        with collector_paused():
            differences = self.replica.differences(dirty, now, self._max_event_bytes)
        if self._may_write():
            self._write(differences)

    def _write(self, differences: Differences) -> None:
        self._correct({note.key: note for note in differences.notes})
        self._publish(differences.changes, differences.settled)

    def _publish(
        self, changes: Sequence[tuple[str, Event | None]], settled: Sequence[str] = ()
    ) -> None:
        replica = self.replica
        offsets = replica.logs.events.append(_encoded(changes))
        self.confirmed.update(replica.label(event) for _, event in changes if event)
        if settled:
            self._database.run(f"DELETE FROM dirty WHERE name IN {ANY_OF}", list(settled))
        own, end = frozenset(offsets), max(offsets, default=-1) + 1
        deadline = time.monotonic() + READ_BACK_SECONDS
        while replica.offsets[1] < end:
            if time.monotonic() > deadline:
                raise UnavailableError(f"the {replica.NAME} topic does not return what was written")
            self._is_current &= replica.follow_events(own)[1]

    def _nudge(self) -> None:
        """Writes a tombstone of no meaning to both topics, so that quiet ones are compacted too.

        Kafka never compacts the segment that it is writing, and closes that only on a write.
        Its `segment.ms` may be short or long, so after a forget the pauses start short and grow.
        """
        forgot_at = max((r.observed_at for r in self.replica.store.forgotten.records), default=0)
        pause = max((now_ms() - forgot_at) / 1000 / 4, SHORTEST_NUDGE_SECONDS)
        if time.monotonic() - self._nudged_at >= min(pause, LONGEST_NUDGE_SECONDS):
            self.replica.logs.evidence.append([(NUDGE_KEY.encode(), None)])
            self._publish([(NUDGE_KEY, None)])
            self._nudged_at = time.monotonic()

    def _finish_forgetting(self) -> None:
        if self._database.recall("erase free space"):
            if not self._database.erase_free_space():
                return
            self._database.remember("erase free space", False)
        waiting = (record for record in self.replica.store.forgotten.records if not record.applied)
        self._correct({record.key: replace(record, applied=True) for record in waiting})


def _encoded(changes: Iterable[tuple[str, object]]) -> list[KeyValue]:
    return [(key.encode(), msgspec.json.encode(new) if new else None) for key, new in changes]
