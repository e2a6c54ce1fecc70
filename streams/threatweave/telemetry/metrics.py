"""Every metric of the worker. No label ever holds a value from a document."""

import time
from functools import partial
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from threatweave.domain.documents import Kind
from threatweave.domain.errors import Reason
from threatweave.domain.indicators import Status

SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class WriterMeters(NamedTuple):
    """What the writer of clusters, or of indicators, reports."""

    role: Gauge
    events: Counter
    skipped: Counter
    totals: list[Gauge]


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = partial(Counter, namespace="threatweave", registry=self.registry)
        gauge = partial(Gauge, namespace="threatweave", registry=self.registry)
        histogram = partial(Histogram, namespace="threatweave", registry=self.registry)

        self.documents = counter("documents", "Documents whose events are confirmed", ["kind"])
        self.input_bytes = counter("input_bytes", "Bytes of the messages that were handled")
        self.entities = counter("entities", "Entity events confirmed", ["type"])
        self.dead_letters = counter("dead_letters", "Messages set aside", ["reason"])
        self.held_back = counter("exports_held_back", "Documents above the exports' TLP ceiling")
        self.triton_errors = counter("triton_errors", "Failed inference calls and checks")
        self.parser_restarts = counter("parser_restarts", "Pool processes that were replaced")
        self.pool_cpu = counter("pool_cpu_seconds", "CPU time of the pool's finished batches")
        self.pool_memory = gauge("pool_memory_bytes", "Resident memory of the pool's processes")
        self.tombstones = counter("tombstones", "Messages with no value, which are skipped")
        self.topic_held = gauge("topic_held", "1 while dead letters hold a topic back", ["topic"])
        self.rebalances = counter("rebalances", "Times that partitions were assigned")
        self.lag = gauge(
            "consumer_lag",
            "Messages past the committed offset, on this worker's partitions",
            ["topic", "partition"],
        )
        self.backlog_bytes = gauge("backlog_bytes", "Bytes fetched and not yet handled")
        self.end_to_end = histogram(
            "end_to_end_seconds",
            "From a message's Kafka timestamp to the confirmation of its events",
            buckets=SECONDS,
        )
        self.stage = histogram(
            "stage_seconds", "Time of a batch in each stage", ["stage"], buckets=SECONDS
        )
        self.batch_size = histogram(
            "batch_size", "Messages in a batch", buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256)
        )
        self.last_progress = gauge(
            "last_progress_timestamp_seconds", "When a batch last ended, or the worker started"
        )
        self.ready = gauge("ready", "1 while the readiness probe passes")
        self.model_info = gauge("model_info", "The versions in use", ["model", "version"])
        self.clusters = WriterMeters(
            gauge("cluster_writer", "1 on the worker that writes clusters"),
            counter("cluster_events", "Cluster events confirmed", ["action"]),
            counter("cluster_skipped_records", "Unreadable records of the identity topics"),
            totals=[
                gauge("clusters", "Identity clusters, on the cluster writer"),
                gauge("largest_cluster_size", "Members of the largest cluster"),
                gauge("cluster_hubs", "Identifiers that are shared by many owners"),
            ],
        )
        indicators = gauge("indicators", "Indicators, on the indicator writer", ["status"])
        self.indicators = WriterMeters(
            gauge("indicator_writer", "1 on the worker that writes indicators"),
            counter("indicator_events", "Indicator events confirmed", ["status"]),
            counter("indicator_skipped_records", "Unusable records of the indicator topics"),
            totals=[indicators.labels(status) for status in get_args(Status)],
        )

        # A series that starts at zero lets rate() see its first increase.
        for kind in get_args(Kind):
            self.documents.labels(kind)
        for reason in get_args(Reason):
            self.dead_letters.labels(reason)
        for status in get_args(Status):
            self.indicators.events.labels(status)
        self.last_progress.set(time.time())
