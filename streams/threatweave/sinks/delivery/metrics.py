"""The metrics of `deliver`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from threatweave.sinks.delivery.mirror import Delivery, Fate
from threatweave.telemetry.health import Health


@dataclass(eq=False)
class _Tally(Collector):
    delivery: Delivery
    health: Health

    def collect(self) -> Iterator[Metric]:
        name = self.delivery.name
        records = CounterMetricFamily(
            "threatweave_delivery_records", "What became of records", labels=["sink", "fate"]
        )
        for fate in get_args(Fate):
            records.add_metric([name, fate], self.delivery.tally[fate])
        ready = GaugeMetricFamily(
            "threatweave_delivery_ready", "1 while the destination takes changes", labels=["sink"]
        )
        ready.add_metric([name], self.health.ready)
        yield from (records, ready)


def registry_for(delivery: Delivery, health: Health) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Tally(delivery, health))
    return registry
