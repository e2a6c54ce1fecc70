"""A writer's thread. Every worker stands for the role, and one holds it."""

import logging
import sqlite3
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from confluent_kafka import KafkaException

from threatweave.domain.errors import UnavailableError
from threatweave.kafka.publisher import record_limit
from threatweave.settings import Settings
from threatweave.state.compacted import MAX_EVENT_BYTES
from threatweave.state.kafka_log import open_logs, topic_names
from threatweave.state.keeper import Keeper
from threatweave.state.lease import Lease
from threatweave.state.replica import Replica
from threatweave.state.store_files import delete_unused_stores, writers_replica
from threatweave.telemetry.health import Health, retry
from threatweave.telemetry.metrics import Metrics, WriterMeters

log = logging.getLogger(__name__)

STANDBY_KEEPS_STORE_SECONDS = 300.0
TIDY_SECONDS = 10.0
RETRY_SECONDS = 2.0
STEP_ASIDE_SECONDS = 10.0
RECOVERED_SECONDS = 10.0
_OUTAGES = (UnavailableError, KafkaException, sqlite3.Error, OSError)


@dataclass
class StateWriter:
    kind: type[Replica[Any]]
    settings: Settings
    metrics: Metrics
    health: Health
    stopping: threading.Event

    def run(self) -> None:
        """Blocks until `stopping` is set, and waits out outages. Raises SetupError."""
        # retry gives up with this error only once `stopping` is set.
        with suppress(UnavailableError):
            name, stopping = self.kind.NAME, self.stopping
            retry(self._stand, health=self.health, name=name, stopping=stopping, errors=_OUTAGES)

    def _stand(self) -> None:
        evidence_topic, _ = topic_names(self.settings, self.kind)
        while not self.stopping.is_set():
            with closing(Lease(self.settings, self.kind.NAME, evidence_topic)) as lease:
                self._serve(lease)
            # Back at once, this worker could be given the role again.
            self.stopping.wait(min(self.settings.clusters.takeover_seconds, STEP_ASIDE_SECONDS))

    def _serve(self, lease: Lease) -> None:
        """Returns to stop, or to let a worker with a sound disk take over."""
        failing_since = time.monotonic()
        while self._wait_for_role(lease):
            try:
                self._write(lease)
            except _OUTAGES as error:
                if self.kind.NAME not in self.health.failing:
                    failing_since = time.monotonic()
                self.health.report(self.kind.NAME, False)
                log.warning("The writer of %s failed", self.kind.NAME, exc_info=error)
                # A successor must rebuild the store, so the role is not given up at once.
                if time.monotonic() - failing_since > self.settings.clusters.takeover_seconds:
                    return
                self.stopping.wait(RETRY_SECONDS)

    def _wait_for_role(self, lease: Lease) -> bool:
        tidy_at = time.monotonic() + STANDBY_KEEPS_STORE_SECONDS
        while not self.stopping.is_set():
            if lease.is_held(0.2):
                return True
            if lease.has_joined:
                self.health.report(self.kind.NAME, True)
            if time.monotonic() > tidy_at:
                delete_unused_stores(self.settings, self.kind)
                tidy_at += STANDBY_KEEPS_STORE_SECONDS
        return False

    def _write(self, lease: Lease) -> None:
        settings, kind = self.settings, self.kind
        with (
            open_logs(settings, kind, self.health) as logs,
            writers_replica(settings, kind, logs) as replica,
        ):
            log.info("Writing %s, from evidence offset %d", kind.NAME, replica.offsets[0])
            keeper = Keeper(
                replica,
                max_event_bytes=min(MAX_EVENT_BYTES, record_limit(settings.kafka)),
                may_write=lease.is_held,
            )
            gauges = _Gauges(keeper, kind.meters(self.metrics))
            tidy_at, recovered_at = 0.0, time.monotonic() + RECOVERED_SECONDS
            try:
                while not self.stopping.is_set() and lease.is_held():
                    # One good step proves little: the step that failed may still lie ahead.
                    if keeper.step() or time.monotonic() > recovered_at:
                        self.health.report(kind.NAME, True)
                    gauges.update()
                    if time.monotonic() > tidy_at:
                        delete_unused_stores(settings, kind)
                        tidy_at = time.monotonic() + TIDY_SECONDS
            finally:
                gauges.clear()
                log.info("No longer writing %s", kind.NAME)


class _Gauges:
    def __init__(self, keeper: Keeper, meters: WriterMeters) -> None:
        self._keeper = keeper
        self._meters = meters
        self._counted_at_offsets = (-1, -1)
        self._count_after = 0.0
        meters.role.set(1)

    def clear(self) -> None:
        for gauge in (*self._meters.totals, self._meters.role):
            gauge.set(0)

    def update(self) -> None:
        replica, meters = self._keeper.replica, self._meters
        for label, events in self._keeper.confirmed.items():
            meters.events.labels(label).inc(events)
        self._keeper.confirmed.clear()
        if replica.skipped:
            log.warning("The writer of %s skipped %d records", replica.NAME, replica.skipped)
            meters.skipped.inc(replica.skipped)
            replica.skipped = 0
        started, offsets = time.monotonic(), replica.offsets
        if offsets != self._counted_at_offsets and started > self._count_after:
            for gauge, total in zip(meters.totals, replica.totals(), strict=True):
                gauge.set(total)
            # Counting reads the whole store, so it gets a fiftieth of the time at most.
            self._counted_at_offsets = offsets
            self._count_after = started + 50 * (time.monotonic() - started)
