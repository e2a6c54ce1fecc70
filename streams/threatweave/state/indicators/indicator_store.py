"""The current reports and analysts' verdicts, indexed by indicator."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from threatweave.domain.entities import Role
from threatweave.domain.indicators import Ruling, Source
from threatweave.domain.statements import Statement
from threatweave.domain.tlp import Tlp
from threatweave.state.database import ANY_OF, COMMON_TABLES, Database, Layouts, row_id, to_json
from threatweave.state.indicators import relationships
from threatweave.state.indicators.report_evidence import (
    AnalystVerdict,
    IndicatorEvidence,
    ReportEvidence,
    indicator_of,
    scrub_report,
    scrub_verdict,
)
from threatweave.state.store import EvidenceStore

_TABLES = """
-- An index of the current evidence. A witness is a document or an analyst's verdict.
CREATE TABLE witnesses (id INTEGER PRIMARY KEY, body TEXT);
CREATE TABLE details (indicator INTEGER, witness INTEGER, body TEXT,
    PRIMARY KEY (indicator, witness)) WITHOUT ROWID;

-- The indicator topic. `due` is when time alone will change the record.
CREATE TABLE published (indicator INTEGER PRIMARY KEY, name TEXT, status TEXT, due INTEGER,
    body TEXT);
CREATE INDEX published_due ON published (due) WHERE due IS NOT NULL;
"""
# Format 1 did not keep when a value was revoked, so its events are read again.
_FROM_1 = "DELETE FROM published; DELETE FROM meta WHERE name = 'last of indicators';"
LAYOUTS: Layouts = {
    0: COMMON_TABLES + _TABLES + relationships.TABLES,
    1: _FROM_1 + relationships.TABLES,
}


class Witness(Struct, array_like=True, gc=False):
    """A document, which has a `source`, or an analyst's verdict, which has a `ruling`."""

    tlp: Tlp
    seen_at: int
    source: Source | None
    ruling: Ruling | None


class Details(Struct, array_like=True, gc=False):
    """What a witness says of one indicator."""

    confidence: float
    roles: list[Role]
    indicates: list[tuple[str, str, float]]


Testimony = tuple[Witness, Details]

_NO_DETAILS = Details(1, [], [])


def indicator_id(key: str) -> int:
    """What the tables know an indicator by, from its key on the topic."""
    return int(key[:16], 16) - 2**63


class IndicatorStore(EvidenceStore):
    RECORD_TYPE = IndicatorEvidence
    RECORDS_A_STEP = 200

    def __init__(self, database: Database, secret: bytes) -> None:
        super().__init__(database, secret)
        self.relationships = relationships.Relationships(database, self.latest)

    def testimony(self, indicators: list[int]) -> dict[int, list[Testimony]]:
        """By indicator, with the latest first. The order depends on the evidence alone."""
        rows = self._database.select(
            tuple[int, int, Details],
            "SELECT '[' || indicator || ',' || witness || ',' || body || ']' item"
            " FROM json_each(?) CROSS JOIN details ON indicator = value",
            sorted(indicators),
        )
        witnesses: dict[int, Witness] = dict(
            self._database.select(
                tuple[int, Witness],
                f"SELECT '[' || id || ',' || body || ']' item FROM witnesses WHERE id IN {ANY_OF}",
                sorted({witness for _, witness, _ in rows}),
            )
        )
        found = defaultdict(list)
        rows.sort(key=lambda row: (-witnesses[row[1]].seen_at, row[1]))
        for indicator, witness, details in rows:
            found[indicator].append((witnesses[witness], details))
        return found

    def _scrub(self, record: Statement) -> Statement:
        if isinstance(record, AnalystVerdict):
            return scrub_verdict(record, self.forgotten)
        if isinstance(record, ReportEvidence):
            return scrub_report(record, self.forgotten)
        return record

    def _start_sweep(self) -> None:
        super()._start_sweep()
        # These may have no evidence left for the sweep to find.
        self._database.run(
            "INSERT OR IGNORE INTO dirty SELECT name FROM published WHERE status = 'withdrawn'"
        )

    def _reindex(self, old: list[Statement], new: list[Statement]) -> None:
        database = self._database
        (had, before), (has, after) = _testimony_in(old), _testimony_in(new)
        removed = before.keys() - after.keys()
        changed = [pair for pair, testimony in after.items() if testimony != before.get(pair)]
        ids = {name: indicator_id(indicator_of(name).key) for name, _ in (*removed, *changed)}
        database.run(f"DELETE FROM witnesses WHERE id IN {ANY_OF}", [*had.keys() - has.keys()])
        database.put("witnesses", ((number, to_json(body)) for number, body in has.items()))
        database.delete("details", "indicator, witness", sorted((ids[n], w) for n, w in removed))
        database.put("details", sorted((ids[n], w, to_json(after[n, w][1])) for n, w in changed))
        database.mark_dirty(ids)
        self.relationships.reindex(old, new)


def _testimony_in(
    records: Iterable[Statement],
) -> tuple[dict[int, Witness], dict[tuple[str, int], Testimony]]:
    """The witnesses by their ids, and what they say by name and id."""
    witnesses: dict[int, Witness] = {}
    said: dict[tuple[str, int], Testimony] = {}
    for record in records:
        number = row_id(record.subject)
        if isinstance(record, AnalystVerdict) and record.name:
            witness = Witness(record.tlp, record.observed_at, None, record.ruling)
            said[record.name, number] = witnesses.setdefault(number, witness), _NO_DETAILS
        elif isinstance(record, ReportEvidence) and record.accusations:
            witness = Witness(record.tlp, record.seen_at, record.source, None)
            witnesses.setdefault(number, witness)
            for one in record.accusations:
                details = Details(one.confidence, one.roles, one.indicates)
                said[one.name, number] = witnesses[number], details
    return witnesses, said
