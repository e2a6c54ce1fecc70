"""Quality, rate and memory of the cluster writer on a simulated ecosystem.

    python -m benchmarks.clusters --identifiers 100000

stream   Evidence arrives a batch at a time, and each is published before the next.
rebuild  The store is lost and the topics are compacted: come back, and publish nothing. So this
         also checks the stream's clusters against a recomputation.
backlog  With --backlog-only, instead: all the evidence is waiting. The quickest way to the quality.

The writer is the real one, on a real store. Files stand in for the two topics, so the rates leave
out the broker. Each phase has a process of its own, so the peak memory is the writer's alone.
"""

import argparse
import gc
import json
import multiprocessing
import resource
import tempfile
import time
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import ecosystem
from threatweave.domain.clusters import ClusterEvent, PageEvidence, name_of
from threatweave.identity.database import Database
from threatweave.identity.keeper import Keeper
from threatweave.identity.options import ClusterOptions
from threatweave.identity.replica import BATCH, Entry, Replica, Topics
from threatweave.identity.unions import Unions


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


def write_clusters(folder: Path, batch: int | None) -> dict[str, float]:
    """Starts with no store. With `batch`, feeds it the input; else the topics are all there is."""
    evidence, clusters = FileTopic(folder / "evidence"), FileTopic(folder / "clusters")
    events_before = len(clusters)
    records = 0 if batch else len(evidence)
    source = records_of(folder / "input")
    store = folder / "store.sqlite"
    store.unlink(missing_ok=True)
    started, progress = time.perf_counter(), [(0, time.process_time())]
    with closing(Database(store)) as database:
        keeper = Keeper(Replica(database, Topics(evidence, clusters), ClusterOptions()))
        while True:
            fed = len(evidence.append(list(islice(source, batch or 0))))
            records += fed
            while not keeper.step():
                pass
            if not fed:
                break
            progress.append((records, time.process_time()))
        hubs = len(keeper.replica.store.graph.hubs)
    progress.append((records, time.process_time()))

    def rate_after(share: float) -> int:
        done, then = max(point for point in progress if point[0] <= share * records)
        return round((records - done) / (progress[-1][1] - then))

    return {
        "records": records,
        "events": len(clusters) - events_before,
        "hubs": hubs,
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(progress[-1][1] - progress[0][1], 1),
        "records_a_cpu_second": rate_after(0),
        **({"in_the_last_tenth": rate_after(0.9)} if batch else {}),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
        "store_mb": round(store.stat().st_size / 2**20),
    }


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
    parser.add_argument("--backlog-only", action="store_true", help="enough for the quality")
    options = vars(parser.parse_args())
    batch, backlog_only = options.pop("batch"), options.pop("backlog_only")

    def report(name: str, result: Any) -> Any:
        print(name, json.dumps(result), flush=True)
        return result

    with tempfile.TemporaryDirectory(prefix="threatweave-benchmark-") as name:
        folder = Path(name)
        apart(generate, folder, report("ecosystem", options))
        if backlog_only:
            (folder / "evidence").hardlink_to(folder / "input")
            report("backlog", apart(write_clusters, folder, None))
        else:
            report("stream", apart(write_clusters, folder, batch))
        apart(compact, folder)
        report("b_cubed", apart(score, folder))
        if not backlog_only and report("rebuild", apart(write_clusters, folder, None))["events"]:
            raise SystemExit("The rebuilt store disagreed with the cluster topic.")


if __name__ == "__main__":
    main()
