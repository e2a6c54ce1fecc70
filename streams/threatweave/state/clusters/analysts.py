"""What the commands `cluster`, `link` and `forget` do. They write evidence, never clusters."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from threatweave.domain.clusters import AnalystLink, Evidence, Forget, PageEvidence, Relation
from threatweave.domain.errors import BadInputError, SetupError
from threatweave.domain.tlp import Tlp
from threatweave.kafka.topics import ensure_topics
from threatweave.settings import Settings
from threatweave.state.clusters.evidence import (
    analyst_link,
    link_subject,
    now_ms,
    read_evidence,
    split_key,
)
from threatweave.state.clusters.explain import Explainer, Explanation
from threatweave.state.clusters.files import private_replica
from threatweave.state.clusters.forgetting import ForgetList, secret_of
from threatweave.state.clusters.query import Query
from threatweave.state.clusters.replica import BATCH, Topic, Topics
from threatweave.state.clusters.topics import open_topics


@contextmanager
def connected(settings: Settings) -> Iterator[Topics]:
    ensure_topics(settings, create=False, only=[settings.topics.evidence, settings.topics.clusters])
    with open_topics(settings) as topics:
        yield topics


def explain(settings: Settings, topics: Topics, query: Query) -> list[Explanation]:
    """One for each identifier that matches, or for the cluster with that id."""
    try:
        with private_replica(settings, topics) as replica:
            explainer = Explainer(replica)
            names = list(filter(explainer.knows, query.names()))
            if not names and (member := explainer.member_of(query.value)):
                names = [member]
            return [explainer.explain(name) for name in names]
    except (sqlite3.Error, OSError) as error:
        raise SetupError(f"Cannot build a temporary store (see TMPDIR): {error}") from None


class Survey:
    """One pass over the evidence topic: what analysts have stated, and where some names stand."""

    def __init__(self, settings: Settings, evidence: Topic, queries: Sequence[Query]) -> None:
        self._evidence = evidence
        self._stated: dict[bytes, Evidence] = {}
        self._found: dict[bytes, list[str]] = {}
        offset, at_end = 0, False
        while not at_end:
            entries, at_end = evidence.read(offset, BATCH)
            for entry in entries:
                offset = entry.offset + 1
                self._stated.pop(entry.key, None)
                self._found.pop(entry.key, None)
                if entry.value and split_key(entry.key) and (record := read_evidence(entry.value)):
                    self._take(entry.key, record, queries)
        forgets = (record for record in self._stated.values() if isinstance(record, Forget))
        self._forgotten = ForgetList(forgets, secret_of(settings.clusters))

    def _take(self, key: bytes, record: Evidence, queries: Sequence[Query]) -> None:
        if isinstance(record, PageEvidence):
            names = [name for group in record.groups for name in group.members]
        else:
            self._stated[key] = record
            names = list(record.pair or ()) if isinstance(record, AnalystLink) else []
        if found := [n for n in names if any(q.matches(n) or q.may_mean(n) for q in queries)]:
            self._found[key] = found

    def records_naming(self, query: Query) -> int:
        return sum(any(map(query.matches, names)) for names in self._found.values())

    def names(self, query: Query) -> list[str]:
        return sorted({n for names in self._found.values() for n in names if query.matches(n)})

    def link(
        self, pair: Sequence[Query], relation: Relation | None, *, tlp: Tlp, note: str
    ) -> tuple[str, str]:
        """Records the link, or with no relation withdraws it. Returns the two full names."""
        self._forgotten.require_secret()
        first, second = map(self._one_name, pair)
        if first == second:
            raise BadInputError("A link needs two different identifiers.")
        subject = link_subject(first, second)
        earlier = [record for record in self._stated.values() if record.subject == subject]
        latest = max(earlier, key=lambda record: record.observed_at, default=None)
        if relation is None and not (isinstance(latest, AnalystLink) and latest.pair):
            raise BadInputError("No analyst's link between those two stands.")
        self._append(
            analyst_link(first, second, relation, observed_at=_after(earlier), tlp=tlp, note=note)
        )
        return first, second

    def _one_name(self, query: Query) -> str:
        names = self.names(query)
        if len(names) > 1:
            raise BadInputError(f"Say which you mean: {' or '.join(names)}")
        name = names[0] if names else f"{query.likely_type or ''}:{query.value}"
        if self._forgotten.holds(name):
            raise BadInputError(f"{query.value} has been forgotten, so it cannot be linked.")
        if not (names or query.likely_type):
            raise BadInputError(f"{query.value} is not in the evidence: write it as TYPE:VALUE.")
        return name

    def forget(self, query: Query, wait_seconds: float) -> bool:
        """Adds to the forget list. True once the writer says that it has removed everything."""
        self._forgotten.require_secret()
        earlier = self._forgotten.records_of(query.pattern)
        phones = sorted({n for names in self._found.values() for n in names if query.may_mean(n)})
        if phones and not (earlier or self.names(query)):
            raise BadInputError(
                f"Nothing was forgotten. If you mean {' or '.join(phones)}, write it so;"
                " otherwise as TYPE:VALUE."
            )
        record = self._forgotten.new_record(query.pattern, _after(earlier))
        offset = self._append(record)
        deadline = time.monotonic() + wait_seconds
        while time.monotonic() < deadline:
            entries, _ = self._evidence.read(offset, BATCH)
            for entry in entries:
                offset = entry.offset + 1
                if entry.key == record.key.encode() and entry.value:
                    answer = read_evidence(entry.value)
                    if isinstance(answer, Forget) and answer.applied:
                        return True
        return False

    def allow_again(self, query: Query) -> None:
        records = self._forgotten.records_of(query.pattern)
        if not records:
            raise BadInputError("That is not on the forget list: write it as it was forgotten.")
        self._evidence.append([(record.key.encode(), None) for record in records])

    def _append(self, record: Evidence) -> int:
        return self._evidence.append([(record.key.encode(), msgspec.json.encode(record))])[0]


def _after(earlier: Sequence[Evidence]) -> int:
    """Now, unless this machine's clock is behind that of whoever spoke last."""
    return max([now_ms(), *(record.observed_at + 1 for record in earlier)])
