"""Bringing the index of claims and hubs up to date with the pages.

Changes are staged as they are read, and indexed together in key order. Behind a backlog that
writes each page of the file, and judges each hub, once a round rather than once a batch.
"""

from collections.abc import Iterable
from itertools import chain

from threatweave.domain.clusters import PageEvidence
from threatweave.settings.state_options import ClusterOptions
from threatweave.state.clusters.graph import Graph, Sighting
from threatweave.state.clusters.hubs import SAMPLE, hub_companions
from threatweave.state.collector import collector_paused
from threatweave.state.database import ANY_OF, Database, row_id, to_json

_NAMES_A_JUDGEMENT = 2000
_IS_CLAIMED = "EXISTS (SELECT 1 FROM sightings WHERE sightings.claim = staged.claim)"
# Each can be repeated after a crash, so they need no transaction. Inside one, SQLite would copy
# every page that they change to a temporary file.
_INDEXING = (
    "DELETE FROM sightings WHERE (claim, subject) IN"
    " (SELECT claim, subject FROM staged WHERE body IS NULL)",
    "INSERT OR REPLACE INTO sightings SELECT claim, subject, body, members"
    " FROM (SELECT max(rowid) latest FROM staged GROUP BY claim, subject)"
    " CROSS JOIN staged ON staged.rowid = latest WHERE body IS NOT NULL",
    "DELETE FROM mentions WHERE (name, claim) IN (SELECT value, claim"
    f" FROM staged, json_each(members) WHERE body IS NULL AND NOT {_IS_CLAIMED})",
    "INSERT OR IGNORE INTO mentions SELECT value, claim"
    f" FROM staged, json_each(members) WHERE alters AND {_IS_CLAIMED} ORDER BY 1, 2",
    "INSERT OR IGNORE INTO dirty SELECT value FROM staged, json_each(members)",
)
# A hub, unless the change lies beyond its sample; any other name, if it has enough claims.
_TO_JUDGE = """
SELECT json_quote(altered) item FROM (
    SELECT value altered, min(claim) lowest FROM staged, json_each(members) WHERE alters GROUP BY 1
) WHERE CASE WHEN altered IN (SELECT name FROM hubs)
    THEN (SELECT 1 FROM mentions WHERE name = altered AND claim < lowest LIMIT 1 OFFSET ?) IS NULL
    ELSE (SELECT 1 FROM mentions WHERE name = altered LIMIT 1 OFFSET ?) END
"""


class Indexer:
    def __init__(self, database: Database, graph: Graph, options: ClusterOptions) -> None:
        self._database = database
        self._graph = graph
        self._options = options
        self._model_digests: dict[str, int] = {}

    def stage(self, old: Iterable[PageEvidence], new: Iterable[PageEvidence]) -> None:
        """Swaps some pages' evidence. The graph shows it after the next `index`."""
        before, after = self._sightings(old), self._sightings(new)
        added = {key: row for key, row in after.items() if row != before.get(key)}
        known = set(
            self._database.select(
                int,
                "SELECT value item FROM json_each(?)"
                " WHERE EXISTS (SELECT 1 FROM sightings WHERE claim = value)",
                sorted(claim for claim, _ in added),
            )
        )
        removals = [(*key, None, before[key][1], 1) for key in before.keys() - after.keys()]
        additions = [(*key, *row, int(key[0] not in known)) for key, row in added.items()]
        self._database.put("staged", removals + additions)

    def _sightings(self, pages: Iterable[PageEvidence]) -> dict[tuple[int, str], tuple[str, str]]:
        """Each one's body and members, by claim and subject."""
        rows = {}
        for page in pages:
            document_id, models = page.document_id or page.subject, self._models_of(page)
            for group in page.groups:
                names = sorted(set(group.members))
                if group.score >= self._options.min_score and names:
                    seen = Sighting(
                        page.subject,
                        document_id,
                        group.score,
                        group.wording,
                        page.tlp,
                        models,
                        tuple(group.clues),
                    )
                    rows[row_id("\0".join(names)), page.subject] = to_json(seen), to_json(names)
        return rows

    def _models_of(self, page: PageEvidence) -> int:
        versions = to_json(page.models)
        if versions not in self._model_digests:
            self._model_digests[versions] = digest = row_id(versions)
            self._database.remember(f"models/{digest}", page.models)
        return self._model_digests[versions]

    def is_behind(self) -> bool:
        return self._database.value("SELECT 1 FROM staged LIMIT 1") is not None

    def index(self) -> None:
        """Also marks the identifiers whose clusters may change. Call it outside a transaction."""
        if not self.is_behind():
            return
        self._graph.drop_cache()
        for statement in _INDEXING:
            self._database.run(statement)
        names = self._database.select(str, _TO_JUDGE, SAMPLE - 1, self._options.hub_partners - 1)
        for start in range(0, len(names), _NAMES_A_JUDGEMENT):
            with self._database.transaction():
                self._judge_hubs(names[start : start + _NAMES_A_JUDGEMENT])
        self._database.run("DELETE FROM staged")

    @collector_paused()
    def _judge_hubs(self, names: list[str]) -> None:
        hubs, samples = self._graph.hubs, self._graph.samples(names)
        members = self._members_of(set(chain.from_iterable(samples.values())))
        verdicts = {
            claims: hub_companions([members[claim] for claim in claims], self._options.hub_partners)
            for claims in set(samples.values())
        }
        found = {
            name: companions
            for name, claims in samples.items()
            if (companions := verdicts[claims]) is not None
        }
        cleared = [name for name in names if name in hubs and name not in found]
        flipped = cleared + [name for name in found if name not in hubs]
        self._database.put("hubs", ((name, to_json(verdict)) for name, verdict in found.items()))
        self._database.run(f"DELETE FROM hubs WHERE name IN {ANY_OF}", cleared)
        hubs.update(found)
        for name in cleared:
            del hubs[name]
        # Every link through a new hub is undone, and every link through a former one is back.
        claims = self._database.select(
            int, f"SELECT DISTINCT claim item FROM mentions WHERE name IN {ANY_OF}", flipped
        )
        self._database.mark_dirty(set(chain.from_iterable(self._members_of(claims).values())))

    def _members_of(self, claims: Iterable[int]) -> dict[int, list[str]]:
        return dict(
            self._database.select(
                tuple[int, list[str]],
                "SELECT '[' || value || ','"
                " || (SELECT members FROM sightings WHERE claim = value LIMIT 1) || ']' item"
                " FROM json_each(?)",
                sorted(claims),
            )
        )
