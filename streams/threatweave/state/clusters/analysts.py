"""What the commands `cluster`, `link` and `forget` need to know of the identity topics."""

import sqlite3
from collections.abc import Sequence

from threatweave.domain.clusters import AnalystLink, ClusterEvidence, LinkKind, PageEvidence
from threatweave.domain.errors import BadInputError, SetupError
from threatweave.domain.statements import Forget
from threatweave.domain.tlp import Tlp
from threatweave.kafka.publisher import Publisher
from threatweave.settings import Settings
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.clusters.explain import Explainer, Explanation
from threatweave.state.clusters.groupings import revoked_groupings
from threatweave.state.clusters.page_evidence import analyst_link, link_subject, read_evidence
from threatweave.state.clusters.query import Query
from threatweave.state.compacted import (
    CompactedLog,
    LogPair,
    encoded,
    is_evidence_key,
    records_from,
)
from threatweave.state.forgetting import ForgetList, secret_of
from threatweave.state.kafka_log import PATIENCE_SECONDS
from threatweave.state.store_files import private_replica
from threatweave.state.versions import after


def explain(settings: Settings, logs: LogPair, query: Query) -> list[Explanation]:
    """One for each identifier that matches, or for the cluster with that id."""
    try:
        with private_replica(settings, ClusterReplica, logs) as replica:
            explainer = Explainer(replica)
            names = list(filter(explainer.knows, query.names()))
            if not names and (member := explainer.member_of(query.value)):
                names = [member]
            return [explainer.explain(name) for name in names]
    except (sqlite3.Error, OSError) as error:
        raise SetupError(f"Cannot build a temporary store (see TMPDIR): {error}") from None


class Survey:
    """One pass over the evidence topic: what analysts have stated, and where some names stand."""

    def __init__(
        self, settings: Settings, evidence: CompactedLog, queries: Sequence[Query]
    ) -> None:
        self._settings = settings
        self._evidence = evidence
        self._pages: dict[bytes, PageEvidence] = {}
        self._stated: dict[bytes, ClusterEvidence] = {}
        self._found: dict[bytes, list[str]] = {}
        for _, key, value in records_from(evidence):
            self._stated.pop(key, None)
            self._found.pop(key, None)
            self._pages.pop(key, None)
            if is_evidence_key(key) and (record := read_evidence(value)):
                self._take(key, record, queries)
        forgets = (record for record in self._stated.values() if isinstance(record, Forget))
        self._forgotten = ForgetList(forgets, secret_of(settings.clusters))

    def _take(self, key: bytes, record: ClusterEvidence, queries: Sequence[Query]) -> None:
        if isinstance(record, PageEvidence):
            names = [name for group in record.groups for name in group.members]
        else:
            self._stated[key] = record
            names = list(record.pair or ()) if isinstance(record, AnalystLink) else []
        if found := [n for n in names if any(q.matches(n) or q.may_mean(n) for q in queries)]:
            self._found[key] = found
        spellings = (query.value.lower().lstrip("+") for query in queries)
        if isinstance(record, PageEvidence) and any(
            s in " ".join(names).lower() for s in spellings
        ):
            self._pages[key] = record

    def records_naming(self, query: Query) -> int:
        return sum(any(map(query.matches, names)) for names in self._found.values())

    def names(self, query: Query) -> list[str]:
        return sorted({n for names in self._found.values() for n in names if query.matches(n)})

    def link(
        self, pair: Sequence[Query], kind: LinkKind | None, *, tlp: Tlp, note: str
    ) -> tuple[str, str]:
        """Records the link, or with no kind withdraws it. Returns the two full names."""
        self._forgotten.require_secret()
        first, second = map(self._one_name, pair)
        if first == second:
            raise BadInputError("A link needs two different identifiers.")
        subject = link_subject(first, second)
        earlier = [record for record in self._stated.values() if record.subject == subject]
        latest = max(earlier, key=lambda record: record.observed_at, default=None)
        if kind is None and not (isinstance(latest, AnalystLink) and latest.pair):
            raise BadInputError("No analyst's link between those two stands.")
        link = analyst_link(first, second, kind, observed_at=after(earlier), tlp=tlp, note=note)
        self._evidence.append([encoded(link)])
        return first, second

    def _one_name(self, query: Query) -> str:
        names = self.names(query)
        if len(names) > 1:
            raise BadInputError(f"Say which you mean: {' or '.join(names)}")
        name = names[0] if names else f"{query.likely_type or ''}:{query.value}"
        if self._forgotten.reaches(name):
            raise BadInputError(f"{query.value} has been forgotten, so it cannot be linked.")
        if not (names or query.likely_type):
            raise BadInputError(f"{query.value} is not in the evidence: write it as TYPE:VALUE.")
        return name

    def forget_record(self, query: Query) -> Forget:
        """A new entry for the forget list, not yet written."""
        self._forgotten.require_secret()
        earlier = self._forgotten.records_of(query.pattern)
        phones = sorted({n for names in self._found.values() for n in names if query.may_mean(n)})
        if phones and not (earlier or self.names(query)):
            raise BadInputError(
                f"Nothing was forgotten. If you mean {' or '.join(phones)}, write it so;"
                " otherwise as TYPE:VALUE."
            )
        return self._forgotten.new_record(query.pattern, after(earlier))

    def revoke_groupings(self, record: Forget) -> None:
        """Call it before forgetting: their ids are made from members, which will then be gone."""
        forgotten = ForgetList([record], secret_of(self._settings.clusters))
        groups = {
            (tuple(group.members), page.tlp)
            for page in self._pages.values()
            for group in page.groups
            if len(group.members) > 1 and any(map(forgotten.reaches, group.members))
        }
        if records := list(revoked_groupings(self._settings, sorted(groups))):
            Publisher(self._settings.kafka, patience=PATIENCE_SECONDS).publish(records)
