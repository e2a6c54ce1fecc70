"""The indicator writer's store: the evidence, the published records, and the difference."""

import re
from collections.abc import Iterator, Sequence
from typing import get_args

from threatweave.domain.indicators import IndicatorEvent, Status
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.compacted import DAY_MS, KeyValue, LogPair
from threatweave.state.database import ANY_OF, Database, to_json
from threatweave.state.forgetting import secret_of
from threatweave.state.indicators import indicator_store
from threatweave.state.indicators.indicator_store import IndicatorStore, indicator_id
from threatweave.state.indicators.report_evidence import indicator_of, to_ms
from threatweave.state.indicators.revisions import Stamps, next_event, stamps_after
from threatweave.state.indicators.revocations import overrulings
from threatweave.state.indicators.summary import RULES_VERSION
from threatweave.state.replica import Replica
from threatweave.telemetry.metrics import Metrics, WriterMeters

_KEY = re.compile("[0-9a-f]{32}")


class IndicatorReplica(Replica[IndicatorEvent]):
    NAME, EVIDENCE = "indicators", "indicator_evidence"
    EVENT_TYPE = IndicatorEvent
    LAYOUTS = indicator_store.LAYOUTS
    RULES = RULES_VERSION

    store: IndicatorStore

    def __init__(self, database: Database, logs: LogPair, settings: Settings) -> None:
        super().__init__(database, logs, settings)
        self.retention_days = settings.indicators.retention_days
        self.store = IndicatorStore(database, secret_of(settings.clusters))

    @staticmethod
    def _options(settings: Settings) -> list[object]:
        return [settings.indicators.retention_days]

    def _mark_all(self) -> None:
        self.database.run("INSERT OR IGNORE INTO dirty SELECT name FROM published")

    def _key_and_revision(self, event: IndicatorEvent) -> tuple[str, int]:
        return event.indicator.key, event.revision

    def _published(self, indicators: list[int]) -> dict[int, tuple[str, int | None, Stamps]]:
        """Each one's name, when it is due, and its stamps."""
        rows = self.database.select(
            tuple[int, tuple[str, int | None, Stamps]],
            "SELECT '[' || indicator || ',[' || json_quote(name) || ',' || json_quote(due) || ','"
            f" || body || ']]' item FROM published WHERE indicator IN {ANY_OF}",
            sorted(indicators),
        )
        return dict(rows)

    def _store_events(self, events: dict[str, IndicatorEvent | None], doubted: set[str]) -> None:
        ids = {key: indicator_id(key) for key in events if _KEY.fullmatch(key)}
        earlier = self._published(list(ids.values()))
        rows, removed, dirty = [], [], []
        for key, number in ids.items():
            name, _, stamps = earlier.get(number, ("", None, {}))
            if event := events[key]:
                name = f"{event.indicator.type}:{event.indicator.value}"
                body = to_json(stamps_after(event, stamps))
                rows.append((number, name, event.status, self._due(event), body))
            else:
                removed.append(number)
            if name and key in doubted:
                dirty.append(name)
        self.database.run(f"DELETE FROM published WHERE indicator IN {ANY_OF}", removed)
        self.database.put("published", sorted(rows))
        self.database.mark_dirty(dirty)

    def _due(self, event: IndicatorEvent) -> int | None:
        """When one of its views expires, or when a record with no evidence is to be deleted."""
        if event.status == "withdrawn" and not event.source_count:
            return to_ms(event.modified) + int(self.retention_days * DAY_MS)
        ends = [v.valid_until for v in (event, *event.under.values()) if v.status == "active"]
        return to_ms(min(ends)) if ends else None

    def pass_time(self, now: int, limit: int) -> list[str]:
        self.database.run(
            "INSERT OR IGNORE INTO dirty SELECT name FROM published WHERE due <= ? LIMIT ?",
            now,
            limit,
        )
        return []

    def differences(
        self, dirty: list[str], now: int, max_event_bytes: int
    ) -> tuple[list[tuple[str, IndicatorEvent | None]], list[str]]:
        indicators = [(name, found := indicator_of(name), found.key) for name in dirty]
        ids = [indicator_id(key) for *_, key in indicators]
        testimony, published = self.store.testimony(ids), self._published(ids)
        changes: list[tuple[str, IndicatorEvent | None]] = []
        for (name, indicator, key), number in zip(indicators, ids, strict=True):
            _, due, stamps = published.get(number, ("", None, {}))
            if not stamps and len(to_json(name).encode()) > max_event_bytes // 20:
                self.skipped += 1
                continue
            said = testimony.get(number, [])
            if event := next_event(indicator, said, stamps, now, max_event_bytes):
                changes.append((key, event))
            is_over = not event and due is not None and due <= now
            if is_over or (stamps and not said and self.store.forgotten.reaches(name)):
                changes.append((key, None))
        return changes, dirty

    @staticmethod
    def exports(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
        return overrulings(settings, records)

    @staticmethod
    def meters(metrics: Metrics) -> WriterMeters:
        return metrics.indicators

    def label(self, event: IndicatorEvent) -> str:
        return event.status

    def totals(self) -> list[int]:
        counts = dict(self.database.run("SELECT status, count(*) FROM published GROUP BY 1"))
        return [counts.get(status, 0) for status in get_args(Status)]
