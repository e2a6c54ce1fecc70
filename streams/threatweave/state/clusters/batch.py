"""The clusters of some evidence, with no broker and no file."""

from collections.abc import Iterable
from contextlib import closing

from threatweave.domain.clusters import Evidence
from threatweave.settings.clusters import ClusterOptions
from threatweave.state.clusters.database import Database
from threatweave.state.clusters.evidence import read_evidence
from threatweave.state.clusters.policy import Members, Policy
from threatweave.state.clusters.store import EvidenceStore


def clusters_of(
    values: Iterable[bytes | None], options: ClusterOptions | None = None
) -> set[Members]:
    """Each cluster's members, as `type:value`, from the values of evidence records."""
    options = options or ClusterOptions()
    records: list[Evidence] = [
        record for value in values if value and (record := read_evidence(value))
    ]
    with closing(Database()) as database:
        store = EvidenceStore(database, options)
        store.apply({(record.subject, record.observed_at): record for record in records})
        store.indexer.index()
        names = database.select(str, "SELECT json_quote(name) item FROM dirty")
        store.graph.load(names)
        policy = Policy(store, options.corroboration)
        return {cluster for cluster in map(policy.cluster, names) if len(cluster) > 1}
