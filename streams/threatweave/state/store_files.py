"""The stores' files. Workers may share a folder, so each writer locks a numbered store."""

import fcntl
import logging
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

from threatweave.settings import Settings
from threatweave.state.compacted import LogPair
from threatweave.state.database import Database
from threatweave.state.replica import Replica

log = logging.getLogger(__name__)
SomeReplica = TypeVar("SomeReplica", bound=Replica[Any])

# An older store may have missed tombstones, which the topics keep for seven days.
MAX_IDLE_SECONDS = 3 * 24 * 3600
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def writers_replica(
    settings: Settings, kind: type[SomeReplica], logs: LogPair
) -> Iterator[SomeReplica]:
    """Resumes the latest store that no other writer has open, or starts one."""
    folder = settings.worker.state_dir
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    numbered = (
        folder / f"{getattr(settings.topics, kind.EVIDENCE)}.{number}.sqlite" for number in count()
    )
    for path in chain(_stores(settings, kind), numbered):
        with _locked(path) as is_ours:
            if is_ours:
                try:
                    with _replica(path, settings, kind, logs) as replica:
                        yield replica
                except sqlite3.DatabaseError as error:
                    if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                        _delete(path)
                    raise
                return


@contextmanager
def private_replica(
    settings: Settings, kind: type[SomeReplica], logs: LogPair
) -> Iterator[SomeReplica]:
    """A throwaway store, level with the topics. A writer's store nearby gives it a head start."""
    with tempfile.TemporaryDirectory(prefix="threatweave-") as folder:
        path = Path(folder, "private.sqlite")
        for store in _stores(settings, kind)[:1]:
            if not _is_stale(store):
                with (
                    suppress(sqlite3.Error),
                    closing(
                        sqlite3.connect(f"{store.resolve().as_uri()}?mode=ro", uri=True)
                    ) as old,
                    closing(sqlite3.connect(path)) as copy,
                ):
                    old.backup(copy)
        with _replica(path, settings, kind, logs) as replica:
            replica.catch_up()
            yield replica


def delete_unused_stores(settings: Settings, kind: type[Replica[Any]]) -> None:
    """Nothing would ever remove a forgotten identifier from a store that no writer has open."""
    for path in _stores(settings, kind):
        with _locked(path) as is_unused:
            if is_unused:
                _delete(path)


@contextmanager
def _replica(
    path: Path, settings: Settings, kind: type[SomeReplica], logs: LogPair
) -> Iterator[SomeReplica]:
    with ExitStack() as stack:
        if _is_stale(path):
            _delete(path)
        database = stack.enter_context(closing(_open(path, kind)))
        if not kind.can_resume(database, logs, settings):
            log.info(
                "The store of %s does not match the topics or settings; rebuilding it", kind.NAME
            )
            database.close()
            _delete(path)
            database = stack.enter_context(closing(_open(path, kind)))
        yield kind(database, logs, settings)


def _open(path: Path, kind: type[Replica[Any]]) -> Database:
    path.touch(mode=0o600)
    return Database(kind.LAYOUTS, path)


def _stores(settings: Settings, kind: type[Replica[Any]]) -> list[Path]:
    """The latest first."""
    pattern = f"{getattr(settings.topics, kind.EVIDENCE)}.[0-9]*.sqlite"
    return sorted(settings.worker.state_dir.glob(pattern), key=_last_written, reverse=True)


def _files(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "")]


def _last_written(path: Path) -> float:
    times = [0.0]
    for file in (path, _files(path)[0]):
        with suppress(OSError):
            status = file.stat()
            # A reader leaves an empty log behind.
            times += [status.st_mtime] if status.st_size else []
    return max(times)


def _is_stale(path: Path) -> bool:
    return time.time() - _last_written(path) > MAX_IDLE_SECONDS


def _delete(path: Path) -> None:
    for file in _files(path):
        file.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[bool]:
    with path.with_suffix(".lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_ours = False
        else:
            is_ours = True
        yield is_ours
