"""The clusters of some evidence, with no broker and no file."""

from collections.abc import Iterable
from contextlib import closing

from threatweave.settings.state_options import ClusterOptions
from threatweave.state.clusters.cluster_store import ClusterStore
from threatweave.state.clusters.cluster_tables import LAYOUTS
from threatweave.state.clusters.page_evidence import read_evidence
from threatweave.state.clusters.policy import Members, Policy
from threatweave.state.database import Database


def clusters_of(
    values: Iterable[bytes | None], options: ClusterOptions | None = None
) -> set[Members]:
    """Each cluster's members, as `type:value`, from the values of evidence records."""
    options = options or ClusterOptions()
    with closing(Database(LAYOUTS)) as database:
        store = ClusterStore(database, options)
        store.apply({record.key: record for record in map(read_evidence, values) if record})
        store.indexer.index()
        names = database.select(str, "SELECT json_quote(name) item FROM dirty")
        store.graph.load(names)
        policy = Policy(store.graph, store.links, options.corroboration)
        return {cluster for cluster in map(policy.cluster, names) if policy.counts(cluster)}
