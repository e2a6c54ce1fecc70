"""Two topics in memory, and a writer on them."""

import itertools

import msgspec

from threatweave.domain.clusters import ClusterEvent, Group, PageEvidence, name_of
from threatweave.domain.errors import UnavailableError
from threatweave.domain.events import stable_id
from threatweave.settings import Settings
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.clusters.page_evidence import analyst_link
from threatweave.state.compacted import LogPair, LogRecord, encoded, now_ms
from threatweave.state.database import Database
from threatweave.state.keeper import Keeper

TICKS = itertools.count(now_ms() - 3_600_000)


def names(text):
    """`a b email:c` is two Telegram handles and an address."""
    return [word if ":" in word else f"telegram:{word}" for word in text.split()]


def sets(*texts):
    return {frozenset(names(text)) for text in texts}


def page(document_id, *groups, wording=None, score=0.9, at=None, **fields):
    return PageEvidence(
        subject="page/" + stable_id(document_id),
        observed_at=at or next(TICKS),
        document_id=document_id,
        groups=[Group(sorted(names(group)), score, wording or document_id) for group in groups],
        **fields,
    )


def link(pair, relation="must_link", **fields):
    return analyst_link(*names(pair), relation, observed_at=next(TICKS), **fields)


class MemoryTopic:
    def __init__(self):
        self.entries = []
        self.end = 0
        self.accepts = None
        """How many more records it takes before the writer is cut off."""

    def read(self, offset, limit):
        rest = [entry for entry in self.entries if entry.offset >= offset]
        return rest[:limit], len(rest) <= limit

    def append(self, records):
        start = self.end
        for key, value in records:
            if self.accepts == 0:
                self.accepts = None
                raise UnavailableError("cut off")
            if self.accepts:
                self.accepts -= 1
            self.entries.append(LogRecord(self.end, key, value))
            self.end += 1
        return list(range(start, self.end))

    def compacted(self):
        last = {entry.key: entry for entry in self.entries}
        return sorted(entry for entry in last.values() if entry.value is not None)

    def compact(self, *, keep_tombstones=False):
        last = sorted({entry.key: entry for entry in self.entries}.values())
        self.entries = last if keep_tombstones else self.compacted()


def live_clusters(values):
    """Each cluster's members by its id, from the last value of each key."""
    clusters = {}
    for value in values:
        event = msgspec.json.decode(value, type=ClusterEvent)
        if event.members:
            members = frozenset(map(name_of, event.members))
            clusters[event.cluster_id] = clusters.get(event.cluster_id, frozenset()) | members
    return clusters


class Writing:
    """A writer of some `kind`, with a clock that a test can move."""

    def __init__(self, path=":memory:", *, max_event_bytes=512_000, start=True, **options):
        self.settings = Settings(**{self.kind.NAME: options})
        self.topics = LogPair(MemoryTopic(), MemoryTopic())
        self.days_passed = 0
        self._max_event_bytes = max_event_bytes
        self.database = self.new_database(path)
        if start:
            self.restart()

    def now(self):
        return now_ms() + round(self.days_passed * 86_400_000)

    def new_database(self, path=":memory:"):
        return Database(self.kind.LAYOUTS, path)

    def new_keeper(self, database, topics=None):
        replica = self.kind(database, topics or self.topics, self.settings)
        return Keeper(replica, max_event_bytes=self._max_event_bytes, clock=self.now)

    def can_resume(self):
        return self.kind.can_resume(self.database, self.topics, self.settings)

    def restart(self):
        self.keeper = self.new_keeper(self.database)

    def lose_store(self):
        self.database.close()
        self.database = self.new_database()
        self.restart()

    def write(self, *records):
        self.topics.evidence.append(list(map(encoded, records)))

    def send(self, *records):
        """Returns the events that follow."""
        start = self.topics.events.end
        self.write(*records)
        self.settle()
        return self.events(start)

    def settle(self):
        for _ in range(500):
            if self.keeper.step():
                return
        raise AssertionError("the writer never came to rest")

    def forget_record(self, name):
        return self.keeper.replica.store.forgotten.new_record(name, next(TICKS))

    def events(self, start=0):
        entries, _ = self.topics.events.read(start, 10**9)
        return [msgspec.json.decode(e.value, type=self.kind.EVENT_TYPE) for e in entries if e.value]


class World(Writing):
    kind = ClusterReplica

    @property
    def options(self):
        return self.settings.clusters

    @property
    def by_id(self):
        return live_clusters(entry.value for entry in self.topics.events.compacted())

    @property
    def clusters(self):
        clusters = list(self.by_id.values())
        assert sum(map(len, clusters)) == len(set().union(*clusters)), "two clusters overlap"
        return set(clusters)

    def id_of(self, name):
        [name] = names(name)
        return next(key for key, members in self.by_id.items() if name in members)
