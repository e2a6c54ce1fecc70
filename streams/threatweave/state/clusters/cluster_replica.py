"""The cluster writer's store: the evidence, the published clusters, and the difference."""

from collections.abc import Iterator, Sequence

from threatweave.domain.clusters import ClusterEvent
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.clusters import cluster_tables
from threatweave.state.clusters.cluster_store import ClusterStore
from threatweave.state.clusters.groupings import cluster_groupings
from threatweave.state.clusters.published import PublishedClusters
from threatweave.state.clusters.snapshots import POLICY_VERSION
from threatweave.state.clusters.succession import Succession
from threatweave.state.compacted import DAY_MS, KeyValue, LogPair, now_ms
from threatweave.state.database import ANY_OF, Database
from threatweave.state.replica import Differences, Replica
from threatweave.telemetry.metrics import Metrics, WriterMeters


class ClusterReplica(Replica[ClusterEvent]):
    NAME, EVIDENCE = "clusters", "evidence"
    EVENT_TYPE = ClusterEvent
    LAYOUTS = cluster_tables.LAYOUTS
    RULES = POLICY_VERSION

    store: ClusterStore

    def __init__(self, database: Database, logs: LogPair, settings: Settings) -> None:
        super().__init__(database, logs, settings)
        self.options = settings.clusters
        self.retention_days = self.options.retention_days
        self.store = ClusterStore(database, self.options)
        self.published = PublishedClusters(database)

    @staticmethod
    def _options(settings: Settings) -> list[object]:
        options = settings.clusters
        return [options.min_score, options.corroboration, options.hub_partners]

    def _mark_all(self) -> None:
        for table in ("mentions", "placements"):
            self.database.run(f"INSERT OR IGNORE INTO dirty SELECT name FROM {table}")

    def _store_events(self, events: dict[str, ClusterEvent | None], doubted: set[str]) -> None:
        self.published.apply(events, doubted, now_ms())

    def _key_and_revision(self, event: ClusterEvent) -> tuple[str, int]:
        return event.key, event.revision

    def index(self) -> None:
        self.store.indexer.index()

    def pass_time(self, now: int, limit: int) -> list[str]:
        return self.published.retired_before(now - int(self.retention_days * DAY_MS), limit)

    def differences(self, dirty: list[str], now: int, max_event_bytes: int) -> Differences:
        succession = Succession(
            self.store, self.published, self.options, max_event_bytes, self.offsets
        )
        changes = list(succession.changes(dirty, self._any_dirty))
        self.store.graph.drop_cache()
        self.published.drop_cache()
        settled = sorted(succession.settled)
        with self.database.transaction():
            self.database.run(f"DELETE FROM watched WHERE member IN {ANY_OF}", settled)
            watched = succession.watched.items()
            self.database.put("watched", ((n, member) for member, names in watched for n in names))
        return Differences(changes, settled)

    def _any_dirty(self, names: set[str]) -> bool:
        return bool(self.database.value(f"SELECT 1 FROM dirty WHERE name IN {ANY_OF}", [*names]))

    @staticmethod
    def exports(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
        return cluster_groupings(settings, records)

    @staticmethod
    def meters(metrics: Metrics) -> WriterMeters:
        return metrics.clusters

    def label(self, event: ClusterEvent) -> str:
        return event.action

    def totals(self) -> tuple[int, int, int]:
        return *self.published.totals(), len(self.store.graph.hubs)
