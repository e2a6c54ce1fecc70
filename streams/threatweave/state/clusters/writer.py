"""The cluster writer. Every worker stands for the role, and one holds it."""

import logging
import sqlite3
import threading
import time
from contextlib import closing, suppress

from confluent_kafka import KafkaException

from threatweave.domain.errors import UnavailableError
from threatweave.kafka.publisher import record_limit
from threatweave.settings import Settings
from threatweave.state.clusters.files import delete_unused_stores, writers_replica
from threatweave.state.clusters.keeper import Keeper
from threatweave.state.clusters.lease import Lease
from threatweave.state.clusters.snapshots import MAX_EVENT_BYTES
from threatweave.state.clusters.topics import CHECK, open_topics
from threatweave.telemetry.health import Health, retry
from threatweave.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

STANDBY_KEEPS_STORE_SECONDS = 300.0
TIDY_SECONDS = 10.0
RETRY_SECONDS = 2.0
STEP_ASIDE_SECONDS = 10.0
RECOVERED_SECONDS = 10.0
_OUTAGES = (UnavailableError, KafkaException, sqlite3.Error, OSError)


def run(settings: Settings, metrics: Metrics, health: Health, stopping: threading.Event) -> None:
    """Blocks until `stopping` is set. Waits out outages; raises SetupError for a wrong setting."""

    def stand() -> None:
        while not stopping.is_set():
            with closing(Lease(settings)) as lease:
                _serve(settings, lease, metrics, health, stopping)
            # Back at once, this worker could be given the role again.
            stopping.wait(min(settings.clusters.takeover_seconds, STEP_ASIDE_SECONDS))

    # retry gives up with this error only once `stopping` is set.
    with suppress(UnavailableError):
        retry(stand, health=health, name=CHECK, stopping=stopping, errors=_OUTAGES)


def _serve(
    settings: Settings, lease: Lease, metrics: Metrics, health: Health, stopping: threading.Event
) -> None:
    """Returns to stop, or to let a worker with a sound disk take over."""
    failing_since = time.monotonic()
    while _wait_for_role(settings, lease, health, stopping):
        try:
            _write(settings, lease, metrics, health, stopping)
        except _OUTAGES as error:
            if CHECK not in health.failing:
                failing_since = time.monotonic()
            health.report(CHECK, False)
            log.warning("The cluster writer failed", exc_info=error)
            # A successor must rebuild the store, so the role is not given up at once.
            if time.monotonic() - failing_since > settings.clusters.takeover_seconds:
                return
            stopping.wait(RETRY_SECONDS)


def _wait_for_role(
    settings: Settings, lease: Lease, health: Health, stopping: threading.Event
) -> bool:
    tidy_at = time.monotonic() + STANDBY_KEEPS_STORE_SECONDS
    while not stopping.is_set():
        if lease.is_held(0.2):
            return True
        if lease.has_joined:
            health.report(CHECK, True)
        if time.monotonic() > tidy_at:
            delete_unused_stores(settings)
            tidy_at += STANDBY_KEEPS_STORE_SECONDS
    return False


def _write(
    settings: Settings, lease: Lease, metrics: Metrics, health: Health, stopping: threading.Event
) -> None:
    with open_topics(settings, health) as topics, writers_replica(settings, topics) as replica:
        log.info("Writing clusters, from evidence offset %d", replica.offset("evidence"))
        keeper = Keeper(
            replica,
            max_event_bytes=min(MAX_EVENT_BYTES, record_limit(settings.kafka)),
            may_write=lease.is_held,
        )
        gauges = _Gauges(keeper, metrics)
        tidy_at, recovered_at = 0.0, time.monotonic() + RECOVERED_SECONDS
        try:
            while not stopping.is_set() and lease.is_held():
                # One good step proves little: the step that failed may still lie ahead.
                if keeper.step() or time.monotonic() > recovered_at:
                    health.report(CHECK, True)
                gauges.update()
                if time.monotonic() > tidy_at:
                    delete_unused_stores(settings)
                    tidy_at = time.monotonic() + TIDY_SECONDS
        finally:
            gauges.clear()
            log.info("No longer writing clusters")


class _Gauges:
    def __init__(self, keeper: Keeper, metrics: Metrics) -> None:
        self._keeper = keeper
        self._metrics = metrics
        self._counted_at_offset = -1
        self._count_after = 0.0
        metrics.cluster_writer.set(1)

    def clear(self) -> None:
        metrics = self._metrics
        for gauge in (metrics.clusters, metrics.largest_cluster, metrics.cluster_hubs):
            gauge.set(0)
        metrics.cluster_writer.set(0)

    def update(self) -> None:
        replica = self._keeper.replica
        for action, events in self._keeper.actions.items():
            self._metrics.cluster_events.labels(action).inc(events)
        self._keeper.actions.clear()
        if replica.skipped:
            log.warning("Skipped %d records on the identity topics: not ours", replica.skipped)
            self._metrics.cluster_skipped_records.inc(replica.skipped)
            replica.skipped = 0
        self._metrics.cluster_hubs.set(len(replica.store.graph.hubs))
        started, offset = time.monotonic(), replica.offset("clusters")
        if offset != self._counted_at_offset and started > self._count_after:
            clusters, largest = replica.published.totals()
            self._metrics.clusters.set(clusters)
            self._metrics.largest_cluster.set(largest)
            # Counting reads every cluster, so it gets a fiftieth of the time at most.
            self._counted_at_offset = offset
            self._count_after = started + 50 * (time.monotonic() - started)
