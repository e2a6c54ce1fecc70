"""Revoking a relationship when its last document or its indicator goes, and bringing it back."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from threatweave.domain.statements import Statement
from threatweave.domain.tlp import TLP_LEVELS, Tlp
from threatweave.state.database import ANY_OF, Database, row_id, to_json
from threatweave.state.indicators.stix_records import (
    BundleLinks,
    IndicatorHistory,
    Link,
    LinkHistory,
    id_number,
)
from threatweave.state.versions import after

TABLES = """
-- The relationships that current documents give, and those that may need a new version.
CREATE TABLE links (link INTEGER, witness INTEGER, source INTEGER, body TEXT,
    PRIMARY KEY (link, witness)) WITHOUT ROWID;
CREATE INDEX links_source ON links (source);
CREATE TABLE unsettled (link INTEGER PRIMARY KEY);
CREATE TABLE successors (indicator INTEGER PRIMARY KEY, id TEXT);
"""
_LINKS_A_STEP = 4000

Given = tuple[Link, Tlp]


class Relationships:
    """`latest` gives the current record of each of some subjects."""

    def __init__(
        self, database: Database, latest: Callable[[Iterable[str]], dict[str, LinkHistory]]
    ) -> None:
        self._database = database
        self._latest = latest

    def reindex(self, old: list[Statement], new: list[Statement]) -> None:
        database = self._database
        before, now = _given_in(old), _given_in(new)
        changed = {pair: given for pair, given in now.items() if given != before.get(pair)}
        database.delete("links", "link, witness", sorted(before.keys() - now.keys()))
        database.put(
            "links",
            sorted((*pair, id_number(g[0].source), to_json(g)) for pair, g in changed.items()),
        )
        successors = {
            id_number(first): live
            for record in new
            if isinstance(record, IndicatorHistory)
            for first, live in record.successors.items()
        }
        database.put("successors", successors.items())
        noted = [id_number(record.first_id) for record in new if isinstance(record, LinkHistory)]
        database.run(
            "INSERT OR IGNORE INTO unsettled SELECT value FROM json_each(?)"
            f" UNION SELECT link FROM links WHERE source IN {ANY_OF}",
            [*noted, *(link for link, _ in changed)],
            [*successors],
        )

    def dropped(self, superseded: list[Statement]) -> list[LinkHistory]:
        """The revocations for what these versions gave, and no current one does."""
        given = {link: said for (link, _), said in _given_in(superseded).items()}
        held = self._holders(given)
        orphans = {link: said for link, said in given.items() if link not in held}
        return self._versions(orphans, is_held=False)

    def unsettled(self) -> tuple[list[LinkHistory], list[int]]:
        """The next versions of some relationships that documents give, and which were checked."""
        links = self._database.select(int, "SELECT link item FROM unsettled LIMIT ?", _LINKS_A_STEP)
        return self._versions(self._holders(links), is_held=True), links

    def settle(self, links: list[int]) -> None:
        self._database.run(f"DELETE FROM unsettled WHERE link IN {ANY_OF}", links)

    def _holders(self, links: Iterable[int]) -> dict[int, Given]:
        """For each, what the document with the lowest marking says."""
        found = defaultdict(list)
        for link, given in self._database.select(
            tuple[int, Given],
            f"SELECT '[' || link || ',' || body || ']' item FROM links WHERE link IN {ANY_OF}",
            sorted(links),
        ):
            found[link].append(given)
        return {
            link: min(said, key=lambda given: (TLP_LEVELS.index(given[1]), -given[0].confidence))
            for link, said in found.items()
        }

    def _versions(self, links: dict[int, Given], *, is_held: bool) -> list[LinkHistory]:
        if not links:
            return []
        subjects = {number: f"relationship/{number % 2**64:032x}" for number in links}
        histories = self._latest(subjects.values())
        successors = dict(
            self._database.select(
                tuple[int, str | None],
                "SELECT json_array(indicator, id) item FROM successors"
                f" WHERE indicator IN {ANY_OF}",
                sorted(id_number(link.source) for link, _ in links.values()),
            )
        )
        versions = []
        for number, (link, tlp) in links.items():
            source = successors.get(id_number(link.source), link.source) if is_held else None
            last = histories.get(subjects[number])
            if last is None and source == link.source:
                continue
            last = last or LinkHistory(
                subject=subjects[number],
                observed_at=0,
                first_id=link.id,
                link=link,
                tlp=tlp,
                revivals=0,
                is_revoked=False,
            )
            if version := _next_version(
                last, replace(link, source=source) if source else None, tlp
            ):
                versions.append(replace(version, observed_at=after([last])))
        return versions


def _next_version(last: LinkHistory, wanted: Link | None, tlp: Tlp) -> LinkHistory | None:
    """A relationship's ends never change: it is revoked first, and comes back in the next step."""
    is_same = wanted is not None and wanted.source == last.link.source
    if not last.is_revoked:
        return None if is_same else replace(last, is_revoked=True)
    if wanted is None:
        return None
    revivals = last.revivals + 1 if is_same else 0
    return replace(last, link=wanted, tlp=tlp, revivals=revivals, is_revoked=False)


def _given_in(records: Iterable[Statement]) -> dict[tuple[int, int], Given]:
    """By link and witness."""
    return {
        (id_number(link.id), witness): (link, record.tlp)
        for record in records
        if isinstance(record, BundleLinks)
        for witness in [row_id(record.subject)]
        for link in record.links
    }
