"""The store's copy of the evidence topic, and which of its records are current."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from threatweave.domain.clusters import AnalystLink, Evidence, Forget, PageEvidence
from threatweave.ingest.own_url import without_secrets
from threatweave.settings.clusters import ClusterOptions
from threatweave.state.clusters.database import ANY_OF, Database, to_json
from threatweave.state.clusters.evidence import page_subject
from threatweave.state.clusters.forgetting import ForgetList, secret_of
from threatweave.state.clusters.graph import Graph
from threatweave.state.clusters.indexing import Indexer

_AT_ONCE = 0
_SWEEP_STEP = 20_000


class EvidenceStore:
    """Call the methods that write inside a transaction."""

    def __init__(self, database: Database, options: ClusterOptions) -> None:
        self._database = database
        self._secret = secret_of(options)
        self.graph = Graph(database)
        self.indexer = Indexer(database, self.graph, options)
        self.forgotten = ForgetList(self._all("forget"), self._secret)
        self.links: dict[str, list[AnalystLink]] = {}
        """The analysts' current links, by either identifier."""
        self._index_links()

    def _all(self, kind: str) -> list[Any]:
        return self._database.select(
            Evidence,
            "SELECT body item FROM records WHERE subject > ? AND subject < ?",
            f"{kind}/",
            f"{kind}0",
        )

    def _index_links(self) -> None:
        self.links.clear()
        by_age = sorted(self._all("link"), key=lambda link: link.observed_at)
        for link in {link.subject: link for link in by_age}.values():
            for name in link.pair or ():
                self.links.setdefault(name, []).append(link)

    def versions(self, subjects: Iterable[str]) -> dict[str, dict[int, Evidence]]:
        """The records of these subjects, by the time they were observed."""
        found: dict[str, dict[int, Evidence]] = defaultdict(dict)
        for record in self._database.select(
            Evidence, f"SELECT body item FROM records WHERE subject IN {ANY_OF}", sorted(subjects)
        ):
            found[record.subject][record.observed_at] = record
        return found

    def apply(self, changes: Mapping[tuple[str, int], Evidence | None]) -> None:
        """Takes the latest record, or tombstone, for each subject and time."""
        forgets = {key: new for key, new in changes.items() if key[0].startswith("forget/")}
        if forgets:
            # These go first, so that what they name is never written.
            self._apply(forgets)
            known = self.forgotten
            self.forgotten = ForgetList(self._all("forget"), self._secret)
            if self.forgotten.exceeds(known):
                self._start_sweep()
            changes = {key: new for key, new in changes.items() if key not in forgets}
        if not self.forgotten.is_readable:
            # These records go in unchecked: check them when the secret is here.
            self._start_sweep()
        if changes:
            self._apply(changes)
        if moved := self._moved(changes.values()):
            self._apply(moved, is_correction=True)

    def _moved(self, records: Iterable[Evidence | None]) -> dict[tuple[str, int], Evidence]:
        """Withdrawals of what release 0.2 stored for these same pages under another subject."""
        pages = [page for page in records if isinstance(page, PageEvidence)]
        formers = {str(page.former_subject) for page in pages if page.former_subject}
        crawled = {page.subject for page in pages}
        return {
            (subject, time): PageEvidence(subject=subject, observed_at=time)
            for subject, versions in (self.versions(formers) if formers else {}).items()
            for time, old in versions.items()
            if isinstance(old, PageEvidence)
            and old.url
            and page_subject(None, old.document_id, without_secrets(old.url)) in crawled
        }

    def _start_sweep(self) -> None:
        self._database.remember("swept to", 0)
        self._database.remember("erase free space", True)

    def _apply(
        self, changes: Mapping[tuple[str, int], Evidence | None], *, is_correction: bool = False
    ) -> None:
        subjects = {subject for subject, _ in changes}
        versions = self.versions(subjects)
        old = {subject: records[max(records)] for subject, records in versions.items()}
        rows: dict[tuple[str, int], tuple[int | None, Evidence]] = {}
        for (subject, observed_at), record in changes.items():
            if record is None:
                versions[subject].pop(observed_at, None)
            else:
                versions[subject][observed_at] = clean = self.forgotten.scrub(record)
                is_on_topic = clean is record and not is_correction
                rows[subject, observed_at] = _expiry(clean) if is_on_topic else _AT_ONCE, clean
        new = {subject: records[max(records)] for subject, records in versions.items() if records}
        for subject, current in new.items():
            for observed_at, record in versions[subject].items():
                if record is not current:
                    rows[subject, observed_at] = _AT_ONCE, record
        self._database.delete(
            "records", "subject, observed_at", (key for key, to in changes.items() if to is None)
        )
        self._database.put(
            "records", ((*key, due, to_json(record)) for key, (due, record) in rows.items())
        )
        changed = [subject for subject in subjects if old.get(subject) != new.get(subject)]
        self._reindex(
            [old[subject] for subject in changed if subject in old],
            [new[subject] for subject in changed if subject in new],
        )

    def _reindex(self, old: list[Evidence], new: list[Evidence]) -> None:
        self.indexer.stage(
            (page for page in old if isinstance(page, PageEvidence)),
            (page for page in new if isinstance(page, PageEvidence)),
        )
        if links := [link for link in old + new if isinstance(link, AnalystLink)]:
            self._database.mark_dirty({name for link in links for name in link.pair or ()})
            self._index_links()

    def sweep(self) -> bool:
        """Scrubs some more of the records from before the latest forget. True when all are."""
        start = self._database.recall("swept to")
        if start is None:
            return True
        end = self._database.value(
            "SELECT max(rowid) FROM (SELECT rowid FROM records WHERE rowid > ? ORDER BY 1 LIMIT ?)",
            start,
            _SWEEP_STEP,
        )
        records = self._database.select(
            Evidence, "SELECT body item FROM records WHERE rowid > ? AND rowid <= ?", start, end
        )
        self.apply(
            {
                (record.subject, record.observed_at): record
                for record in records
                if self.forgotten.scrub(record) is not record
            }
        )
        self._database.remember("swept to", end)
        return end is None

    def corrections(
        self, expired_before: int, limit: int
    ) -> dict[tuple[str, int], Evidence | None]:
        """Tombstones for expired and superseded records, and clean copies of scrubbed ones."""
        due = self._database.select(
            tuple[str, int],
            "SELECT json_array(subject, observed_at) item FROM records WHERE due <= ? LIMIT ?",
            max(expired_before, _AT_ONCE),
            limit,
        )
        versions = self.versions({subject for subject, _ in due})
        corrections: dict[tuple[str, int], Evidence | None] = {}
        for subject, records in versions.items():
            # The older ones go first, or a crash in between would make one of them current.
            *superseded, latest = sorted(records)
            corrections.update({(subject, observed_at): None for observed_at in superseded})
            expiry = _expiry(records[latest])
            if expiry is not None and expiry <= expired_before:
                corrections[subject, latest] = None
        for subject, observed_at in due:
            corrections.setdefault((subject, observed_at), versions[subject][observed_at])
        return corrections


def _expiry(record: Evidence) -> int | None:
    """What analysts state stands until they withdraw it."""
    if isinstance(record, Forget) or (isinstance(record, AnalystLink) and record.pair):
        return None
    return max(record.observed_at, _AT_ONCE + 1)
