"""The indicator writer's store: the evidence, the published records, and the difference."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import get_args

from msgspec.structs import replace

from threatweave.domain.indicators import IndicatorEvent, Status
from threatweave.domain.statements import Statement
from threatweave.domain.tlp import is_within
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.compacted import DAY_MS, KeyValue, LogPair, to_ms
from threatweave.state.database import ANY_OF, Database, to_json
from threatweave.state.forgetting import secret_of
from threatweave.state.indicators import indicator_store
from threatweave.state.indicators.indicator_store import IndicatorStore, indicator_id
from threatweave.state.indicators.report_evidence import ReportEvidence, indicator_of
from threatweave.state.indicators.revisions import next_event
from threatweave.state.indicators.revocations import (
    history_subject,
    link_versions,
    next_history,
    overrulings,
)
from threatweave.state.indicators.stamps import Stamp, Stamps, stamp_at, stamps_after
from threatweave.state.indicators.stix_records import id_number
from threatweave.state.indicators.summary import RULES_VERSION
from threatweave.state.replica import Differences, Replica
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
        self._exports = settings.exports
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

    def differences(self, dirty: list[str], now: int, max_event_bytes: int) -> Differences:
        return self._differences(dirty, now, max_event_bytes, exported={})

    def take_back(self, leaving: list[str], now: int, max_event_bytes: int) -> Differences:
        """A worker exports every version, even one that is replaced before we have read it."""
        if not self._exports.stix:
            return Differences()
        replaced = list(self.store.replaced(leaving))
        exported: dict[str, Stamp] = {}
        kept: dict[str, set[str]] = {}
        for old, current in replaced:
            if isinstance(old, ReportEvidence) and is_within(old.tlp, self._exports.max_tlp):
                if old.subject not in kept:
                    kept[old.subject] = self._exported_names(current)
                stamp = Stamp(old.tlp, "active", 0, 0, now, now - 1, old.seen_at, old.seen_at, "")
                exported |= dict.fromkeys(self._exported_names([old]) - kept[old.subject], stamp)
        ids = {indicator_id(indicator_of(name).key): name for name in exported}
        for number, (*_, stamps) in self._published([*ids]).items():
            if stamp_at(self._exports.max_tlp, stamps):
                del exported[ids[number]]
        found = self._differences(sorted(exported), now, max_event_bytes, exported)
        revocations = self.store.relationships.dropped([old for old, _ in replaced])
        return Differences(found.changes, found.settled, [*found.notes, *revocations])

    def _exported_names(self, records: list[Statement]) -> set[str]:
        return {
            said.name
            for record in records
            if isinstance(record, ReportEvidence) and is_within(record.tlp, self._exports.max_tlp)
            for said in record.accusations
        }

    def revise_exports(self, write: Callable[[Differences], None]) -> bool:
        versions, checked = self.store.relationships.unsettled()
        if checked:
            write(Differences(notes=versions))
            again = {id_number(version.first_id) for version in versions}
            self.store.relationships.settle([link for link in checked if link not in again])
        return not checked

    def _differences(
        self, names: list[str], now: int, max_event_bytes: int, exported: dict[str, Stamp]
    ) -> Differences:
        """`exported` stands in for a record that was never published."""
        indicators = [(name, found := indicator_of(name), found.key) for name in names]
        ids = [indicator_id(key) for *_, key in indicators]
        testimony, published = self.store.testimony(ids), self._published(ids)
        histories = self.store.latest(history_subject(key) for *_, key in indicators)
        ceiling = self._exports.max_tlp
        changes: list[tuple[str, IndicatorEvent | None]] = []
        notes = []
        for (name, indicator, key), number in zip(indicators, ids, strict=True):
            _, due, stamps = published.get(number, ("", None, {}))
            if not stamps and len(to_json(name).encode()) > max_event_bytes // 20:
                self.skipped += 1
                continue
            said, history = testimony.get(number, []), histories.get(history_subject(key))
            is_listed = bool(stamps)
            if history and not stamps and (said or name in exported):
                stamps = {level: replace(old, digest="") for level, old in history.stamps.items()}
            if name in exported and not stamp_at(ceiling, stamps):
                stamps = stamps | {ceiling if stamps else "red": exported[name]}
            if event := next_event(indicator, said, stamps, now, max_event_bytes):
                changes.append((key, event))
            views = [event, *event.under.values()] if event else [*stamps.values()]
            if history or any(view.revocation or view.revivals for view in views):
                last = stamps_after(event, {}) if event else stamps
                if last and (note := next_history(indicator, last, history, ceiling)):
                    notes.append(note)
            is_over = not event and due is not None and due <= now
            if is_over or (is_listed and not said and self.store.forgotten.reaches(name)):
                changes.append((key, None))
        return Differences(changes, names, notes)

    @staticmethod
    def exports(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
        return overrulings(settings, records)

    @staticmethod
    def evidence_exports(settings: Settings, records: Sequence[KeyValue]) -> Iterator[Record]:
        return link_versions(settings, records)

    @staticmethod
    def meters(metrics: Metrics) -> WriterMeters:
        return metrics.indicators

    def label(self, event: IndicatorEvent) -> str:
        return event.status

    def totals(self) -> list[int]:
        counts = dict(self.database.run("SELECT status, count(*) FROM published GROUP BY 1"))
        return [counts.get(status, 0) for status in get_args(Status)]
