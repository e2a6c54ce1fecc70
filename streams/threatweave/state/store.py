"""A store's copy of its evidence topic."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

from threatweave.domain.statements import Statement
from threatweave.state.database import ANY_OF, UNPACKED_BODY, Database, packed
from threatweave.state.forgetting import ForgetList
from threatweave.state.versions import current_and_superseded

Amendments = Mapping[str, Statement | None]
"""By key, a record or its tombstone."""

_AT_ONCE = 0


class EvidenceStore(ABC):
    """Holds the records, and tells its subclass whenever the current ones change.

    Nothing on the forget list is ever written. Call the methods that write inside a transaction.
    """

    RECORD_TYPE: ClassVar[Any]
    RECORDS_A_STEP: ClassVar[int]
    """How many records may be in memory together, while sweeping or correcting."""

    def __init__(self, database: Database, secret: bytes) -> None:
        self._database = database
        self._secret = secret
        self.forgotten = ForgetList(self._of_kind("forget"), secret)

    @abstractmethod
    def _scrub(self, record: Statement) -> Statement:
        """The record without anything forgotten; the same object if it was clean."""

    @abstractmethod
    def _reindex(self, old: list[Statement], new: list[Statement]) -> None:
        """The `old` records have ceased to be current, and the `new` ones have become so."""

    def _of_kind(self, kind: str) -> list[Any]:
        return self._under([kind])

    def _under(self, prefixes: Iterable[str]) -> list[Any]:
        # '0' is the character after '/'.
        return self._database.select(
            self.RECORD_TYPE,
            f"SELECT {UNPACKED_BODY} item FROM json_each(?) wanted CROSS JOIN records"
            " ON records.key > wanted.value || '/' AND records.key < wanted.value || '0'",
            sorted(prefixes),
        )

    def _by_subject(self, subjects: Iterable[str]) -> dict[str, dict[str, Statement]]:
        found: dict[str, dict[str, Statement]] = defaultdict(dict)
        for record in self._under(subjects):
            found[record.subject][record.key] = record
        return found

    def current(self, subject: str) -> list[Statement]:
        return current_and_superseded(self._under([subject]))[0]

    def latest(self, subjects: Iterable[str]) -> dict[str, Any]:
        """By subject, for kinds of record that have one part."""
        by_age = sorted(self._under(subjects), key=lambda record: record.observed_at)
        return {record.subject: record for record in by_age}

    def replaced(self, keys: Iterable[str]) -> Iterator[tuple[Statement, list[Statement]]]:
        """Of these records, those that a later version has replaced, each with that version."""
        wanted = set(keys)
        for records in self._by_subject(set(map(_subject_of, wanted))).values():
            current = current_and_superseded(records.values())[0]
            if current and current[0].key not in wanted:
                yield from ((records[key], current) for key in sorted(wanted & records.keys()))

    def apply(self, changes: Amendments) -> None:
        forgets = {key: new for key, new in changes.items() if key.startswith("forget/")}
        if forgets:
            # These go first, so that what they name is never written.
            self._apply(forgets)
            known = self.forgotten
            self.forgotten = ForgetList(self._of_kind("forget"), self._secret)
            if self.forgotten.exceeds(known):
                self._start_sweep()
            changes = {key: new for key, new in changes.items() if key not in forgets}
        if not self.forgotten.is_readable:
            # These records go in unchecked: check them when the secret is here.
            self._start_sweep()
        if changes:
            self._apply(changes)

    def _start_sweep(self) -> None:
        self._database.remember("swept to", 0)
        self._database.remember("erase free space", True)

    def _apply(self, changes: Amendments, *, is_on_topic: bool = True) -> None:
        subjects = {key: _subject_of(key) for key in changes}
        stored = self._by_subject(set(subjects.values()))
        before = {subject: current_and_superseded(r.values())[0] for subject, r in stored.items()}
        rows: dict[str, tuple[int | None, Statement]] = {}
        for key, record in changes.items():
            if record is None:
                stored[subjects[key]].pop(key, None)
            else:
                stored[subjects[key]][key] = clean = self._scrub(record)
                rows[key] = _due(clean) if clean is record and is_on_topic else _AT_ONCE, clean
        old: list[Statement] = []
        new: list[Statement] = []
        for subject, records in stored.items():
            current, superseded = current_and_superseded(records.values())
            rows.update({record.key: (_AT_ONCE, record) for record in superseded})
            if current != before.get(subject, []):
                old += before.get(subject, [])
                new += current
        deleted = [key for key, record in changes.items() if record is None]
        self._database.run(f"DELETE FROM records WHERE key IN {ANY_OF}", deleted)
        self._database.put("records", ((key, due, packed(r)) for key, (due, r) in rows.items()))
        self._reindex(old, new)

    def sweep(self) -> bool:
        """Scrubs some more of the records from before the latest forget. True when all are."""
        start = self._database.recall("swept to")
        if start is None:
            return True
        end = self._database.value(
            "SELECT max(rowid) FROM (SELECT rowid FROM records WHERE rowid > ? ORDER BY 1 LIMIT ?)",
            start,
            self.RECORDS_A_STEP,
        )
        records = self._database.select(
            self.RECORD_TYPE,
            f"SELECT {UNPACKED_BODY} item FROM records WHERE rowid > ? AND rowid <= ?",
            start,
            end,
        )
        self.apply({record.key: record for record in records if self._scrub(record) is not record})
        self._database.remember("swept to", end)
        return end is None

    def corrections(self, expired_before: int) -> Amendments:
        """Tombstones for some expired or superseded records, and clean copies of scrubbed ones."""

        def has_expired(record: Statement) -> bool:
            due = _due(record)
            return due is not None and due <= expired_before

        due = self._database.select(
            str,
            "SELECT json_quote(key) item FROM records WHERE due <= ? LIMIT ?",
            max(expired_before, _AT_ONCE),
            self.RECORDS_A_STEP,
        )
        stored = self._by_subject(set(map(_subject_of, due)))
        corrections: dict[str, Statement | None] = {}
        for records in stored.values():
            current, superseded = current_and_superseded(records.values())
            if any(map(has_expired, current)):
                # The others go first, or a crash in between would make one of them current.
                last = {record.key for record in current}
                gone = sorted(records, key=last.__contains__)
            else:
                gone = [r.key for r in (*superseded, *filter(has_expired, records.values()))]
            corrections.update(dict.fromkeys(gone))
        for key in due:
            corrections.setdefault(key, stored[_subject_of(key)][key])
        return corrections


def _subject_of(key: str) -> str:
    return key[: key.index("/", key.index("/") + 1)]


def _due(record: Statement) -> int | None:
    start = record.retained_from
    return None if start is None else max(start, _AT_ONCE + 1)
