"""Quality, rate and memory of the cluster writer on a simulated ecosystem.

    python -m benchmarks.clusters --identifiers 100000

stream   Evidence arrives a batch at a time, and each is published before the next. With
         --behind N, every fifth batch has N records, as when the writer has fallen behind.
rebuild  The store is lost and the topics are compacted: come back, and publish nothing. So this
         also checks the stream's clusters against a recomputation.
backlog  With --backlog-only, instead: all the evidence is waiting. The quickest way to the quality.

The writer is the real one, on a real store. Files stand in for the two topics; --broker repeats the
rebuild from the tests' Kafka broker. Each phase has a process of its own, so the peak memory is the
writer's alone.
"""

import argparse
import gc
import json
import multiprocessing
import resource
import tempfile
import time
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from itertools import chain, cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from benchmarks import ecosystem
from threatweave.domain.clusters import ClusterEvent, PageEvidence, name_of
from threatweave.domain.unions import Unions
from threatweave.settings.clusters import ClusterOptions
from threatweave.state.clusters.database import Database
from threatweave.state.clusters.keeper import Keeper
from threatweave.state.clusters.replica import BATCH, Entry, Replica, Topics

if TYPE_CHECKING:
    from threatweave.settings import Settings


class FileTopic:
    """A line for each record."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        self._file.seek(0)
        self._starts = array("q", [0])
        for line in self._file:
            self._starts.append(self._starts[-1] + len(line))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def read(self, offset: int, limit: int) -> tuple[list[Entry], bool]:
        self._file.seek(self._starts[offset])
        records = map(split_line, islice(self._file, limit))
        entries = [Entry(at, *record) for at, record in enumerate(records, offset)]
        return entries, offset + limit >= len(self)

    def append(self, records: Sequence[tuple[bytes, bytes | None]]) -> list[int]:
        first = len(self)
        lines = [b"%s\t%s\n" % (key, value or b"") for key, value in records]
        for line in lines:
            self._starts.append(self._starts[-1] + len(line))
        self._file.write(b"".join(lines))
        self._file.flush()
        return list(range(first, len(self)))


def split_line(line: bytes) -> tuple[bytes, bytes | None]:
    key, _, value = line[:-1].partition(b"\t")
    return key, value or None


def records_of(path: Path) -> Iterator[tuple[bytes, bytes | None]]:
    with path.open("rb") as lines:
        yield from map(split_line, lines)


def generate(folder: Path, options: dict[str, Any]) -> None:
    gc.disable()
    with (folder / "input").open("wb") as file:
        for record in ecosystem.evidence(**options):
            file.write(b"%s\t%s\n" % (record.key.encode(), msgspec.json.encode(record)))


def file_topics(folder: Path) -> Topics:
    return Topics(FileTopic(folder / "evidence"), FileTopic(folder / "clusters"))


@contextmanager
def new_writer(folder: Path, topics: Topics, figures: dict[str, Any]) -> Iterator[Keeper]:
    """Starts with no store, and adds to the figures what the block cost."""
    store = folder / "store.sqlite"
    store.unlink(missing_ok=True)
    started, cpu_started = time.perf_counter(), time.process_time()
    with closing(Database(store)) as database:
        keeper = Keeper(Replica(database, topics, ClusterOptions()))
        yield keeper
    figures |= {
        "events": keeper.actions.total(),
        "hubs": len(keeper.replica.store.graph.hubs),
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(time.process_time() - cpu_started, 1),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
        "store_mb": round(store.stat().st_size / 2**20),
    }


def settle(keeper: Keeper) -> float:
    """Returns the CPU seconds that it took."""
    started = time.process_time()
    while not keeper.step():
        pass
    return time.process_time() - started


def stream(folder: Path, sizes: list[int]) -> dict[str, Any]:
    topics, source = file_topics(folder), records_of(folder / "input")
    costs: dict[int, list[tuple[int, float]]] = defaultdict(list)
    figures: dict[str, Any] = {}
    with new_writer(folder, topics, figures) as keeper:
        for size in cycle(sizes):
            if not (fed := len(topics.evidence.append(list(islice(source, size))))):
                break
            costs[size].append((fed, settle(keeper)))
    rates = {
        size: {"all": rate(batches), "last_tenth": rate(batches[len(batches) * 9 // 10 :])}
        for size, batches in costs.items()
    }
    records = sum(fed for batches in costs.values() for fed, _ in batches)
    return {"records": records, "records_a_cpu_second_by_batch": rates} | figures


def rate(batches: list[tuple[int, float]]) -> int:
    return round(sum(fed for fed, _ in batches) / sum(seconds for _, seconds in batches))


def catch_up(folder: Path, settings: "Settings | None" = None) -> dict[str, Any]:
    """From the files, or from the broker of these settings."""
    figures: dict[str, Any] = {}
    records = len(FileTopic(folder / "evidence"))
    if settings:
        from threatweave.state.clusters.topics import open_topics
    with (
        open_topics(settings) if settings else nullcontext(file_topics(folder)) as topics,
        new_writer(folder, topics, figures) as keeper,
    ):
        seconds = settle(keeper)
    return {"records": records, "records_a_cpu_second": round(records / seconds)} | figures


def catch_up_from_broker(folder: Path) -> Any:
    from tests.brokers.cluster import single_broker
    from tests.worker.harness import Stream
    from threatweave.state.clusters.topics import open_topics

    with single_broker() as address, Stream(address, folder) as service:
        with open_topics(service.settings) as topics:
            for name, topic in topics._asdict().items():
                source = records_of(folder / name)
                while topic.append(list(islice(source, BATCH))):
                    pass
        return apart(catch_up, folder, service.settings)


def compact(folder: Path) -> None:
    """Leaves each key's last record, as Kafka would in the end."""
    for path in (folder / "evidence", folder / "clusters"):
        last = {key: at for at, (key, _) in enumerate(records_of(path))}
        with (folder / "compacted").open("wb") as file:
            for at, (key, value) in enumerate(records_of(path)):
                if value and last[key] == at:
                    file.write(b"%s\t%s\n" % (key, value))
        (folder / "compacted").replace(path)


def b_cubed(clusters: Iterable[Collection[str]], names: Collection[str]) -> dict[str, float]:
    """Bagga and Baldwin's means over identifiers. One that is in no cluster stands alone."""
    owned = Counter(map(ecosystem.owner_of, names))
    clusters = list(clusters)
    clusters += [[name] for name in set(names).difference(chain.from_iterable(clusters))]
    precision = recall = 0.0
    for cluster in clusters:
        for owner, shared in Counter(map(ecosystem.owner_of, cluster)).items():
            precision += shared * shared / len(cluster)
            recall += shared * shared / owned[owner]
    return {
        "precision": round(precision / len(names), 4),
        "recall": round(recall / len(names), 4),
        "largest": max(map(len, clusters)),
    }


def score(folder: Path) -> dict[str, object]:
    gc.disable()
    components = Unions()
    for _, value in records_of(folder / "evidence"):
        for group in msgspec.json.decode(value or b"", type=PageEvidence).groups:
            components.join_all(group.members)
    names = set().union(*components.sets())
    published: dict[str, list[str]] = {}
    for _, value in records_of(folder / "clusters"):
        event = msgspec.json.decode(value or b"", type=ClusterEvent)
        published.setdefault(event.cluster_id, []).extend(map(name_of, event.members))
    return {
        "identifiers": len(names),
        "threatweave": b_cubed(filter(None, published.values()), names),
        "connected_components": b_cubed(components.sets(), names),
    }


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--identifiers", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=2, help="the rules were chosen on seed 1")
    parser.add_argument("--false-links", type=float, default=0.03, help="share of the groups")
    parser.add_argument("--median-pages", type=float, default=2, help="pages of the median owner")
    parser.add_argument("--batch", type=int, default=BATCH, help="records between publications")
    parser.add_argument("--behind", type=int, help="records in every fifth batch")
    parser.add_argument("--broker", action="store_true", help="also rebuild from a broker")
    parser.add_argument("--backlog-only", action="store_true", help="enough for the quality")
    given = parser.parse_args()
    options = {
        name: getattr(given, name)
        for name in ("identifiers", "seed", "false_links", "median_pages")
    }
    sizes = [given.batch] * 4 + [given.behind or given.batch]

    def report(name: str, result: Any) -> Any:
        print(name, json.dumps(result), flush=True)
        return result

    with tempfile.TemporaryDirectory(prefix="threatweave-benchmark-") as name:
        folder = Path(name)
        apart(generate, folder, report("ecosystem", options))
        if given.backlog_only:
            (folder / "input").rename(folder / "evidence")
            report("backlog", apart(catch_up, folder))
        else:
            report("stream", apart(stream, folder, sizes))
        apart(compact, folder)
        report("b_cubed", apart(score, folder))
        events = 0
        if not given.backlog_only:
            events += report("rebuild", apart(catch_up, folder))["events"]
        if given.broker:
            events += report("rebuild_from_broker", catch_up_from_broker(folder))["events"]
        if events:
            raise SystemExit("The rebuilt store disagreed with the cluster topic.")


if __name__ == "__main__":
    main()
