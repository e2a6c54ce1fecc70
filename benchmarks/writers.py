"""Running a real writer on a real store, with files in place of its two topics."""

import json
import multiprocessing
import resource
import time
from array import array
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from threatweave.domain.statements import Statement
from threatweave.settings import Settings
from threatweave.state.compacted import LogPair, LogRecord, encoded
from threatweave.state.database import Database
from threatweave.state.kafka_log import open_logs
from threatweave.state.keeper import Keeper
from threatweave.state.replica import Replica

ReplicaKind = type[Replica[Any]]
FETCH_BYTES = 2**23
"""As much as the writer's Kafka client holds."""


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

    def read(self, offset: int, limit: int) -> tuple[list[LogRecord], bool]:
        self._file.seek(self._starts[offset])
        limit = min(limit, bisect(self._starts, self._starts[offset] + FETCH_BYTES) - offset)
        records = map(split_line, islice(self._file, limit))
        entries = [LogRecord(at, *record) for at, record in enumerate(records, offset)]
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


def write_input(folder: Path, evidence: Iterable[Statement]) -> None:
    with (folder / "input").open("wb") as file:
        file.writelines(b"%s\t%s\n" % encoded(record) for record in evidence)


def file_topics(folder: Path) -> LogPair:
    return LogPair(*(FileTopic(folder / name) for name in LogPair._fields))


@contextmanager
def new_writer(
    kind: ReplicaKind, folder: Path, topics: LogPair, figures: dict[str, Any]
) -> Iterator[Keeper]:
    """Starts with no store, and adds to the figures what the block cost."""
    store = folder / "store.sqlite"
    store.unlink(missing_ok=True)
    started, cpu_started = time.perf_counter(), time.process_time()
    with closing(Database(kind.LAYOUTS, store)) as database:
        keeper = Keeper(kind(database, topics, Settings()))
        yield keeper
        totals = keeper.replica.totals()
    cpu_seconds = time.process_time() - cpu_started
    figures |= {
        "events": keeper.confirmed.total(),
        "totals": totals,
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
        "store_mb": round(store.stat().st_size / 2**20),
    }


def settle(keeper: Keeper) -> tuple[int, float]:
    """Returns the number of events, and the CPU seconds that they took."""
    events, started = keeper.confirmed.total(), time.process_time()
    while not keeper.step():
        pass
    return keeper.confirmed.total() - events, time.process_time() - started


def stream(kind: ReplicaKind, folder: Path, sizes: list[int]) -> dict[str, Any]:
    """Feeds the input in batches of these sizes in turn. Each is published before the next."""
    topics, source = file_topics(folder), records_of(folder / "input")
    costs: dict[int, list[tuple[int, int, float]]] = defaultdict(list)
    figures: dict[str, Any] = {}
    with new_writer(kind, folder, topics, figures) as keeper:
        for size in cycle(sizes):
            if not (fed := len(topics.evidence.append(list(islice(source, size))))):
                break
            costs[size].append((fed, *settle(keeper)))
    rates = {
        size: {"all": rates_of(batches), "last_tenth": rates_of(batches[len(batches) * 9 // 10 :])}
        for size, batches in costs.items()
    }
    records = sum(fed for batches in costs.values() for fed, *_ in batches)
    return {"records": records, "a_cpu_second_by_batch": rates} | figures


def rates_of(batches: list[tuple[int, int, float]]) -> dict[str, int]:
    records, events, seconds = map(sum, zip(*batches, strict=True))
    return {"records": round(records / seconds), "events": round(events / seconds)}


def catch_up(kind: ReplicaKind, folder: Path, settings: Settings | None = None) -> dict[str, Any]:
    """From the files, or from the broker of these settings."""
    figures: dict[str, Any] = {"records": len(FileTopic(folder / "evidence"))}
    with (
        open_logs(settings, kind) if settings else nullcontext(file_topics(folder)) as topics,
        new_writer(kind, folder, topics, figures) as keeper,
    ):
        settle(keeper)
    return figures


def catch_up_from_broker(kind: ReplicaKind, folder: Path) -> Any:
    from tests.brokers.cluster import single_broker
    from tests.worker.harness import Stream

    with single_broker() as address, Stream(address, folder) as service:
        with open_logs(service.settings, kind) as topics:
            for name, topic in topics._asdict().items():
                source = records_of(folder / name)
                while topic.append(list(islice(source, 5000))):
                    pass
        return apart(catch_up, kind, folder, service.settings)


def rebuild(kind: ReplicaKind, folder: Path, *, from_broker: bool) -> None:
    """A writer with no store must find nothing to publish, so this also checks the stream."""
    events = report("rebuild", apart(catch_up, kind, folder))["events"]
    if from_broker:
        events += report("rebuild_from_broker", catch_up_from_broker(kind, folder))["events"]
    if events:
        raise SystemExit("The rebuilt store disagreed with the published events.")


def compact(folder: Path) -> None:
    """Leaves each key's last record, as Kafka would in the end."""
    for path in (folder / "evidence", folder / "events"):
        last = {key: at for at, (key, _) in enumerate(records_of(path))}
        with (folder / "compacted").open("wb") as file:
            for at, (key, value) in enumerate(records_of(path)):
                if value and last[key] == at:
                    file.write(b"%s\t%s\n" % (key, value))
        (folder / "compacted").replace(path)


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, so that the peak memory is its alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(name: str, result: Any) -> Any:
    print(name, json.dumps(result), flush=True)
    return result
