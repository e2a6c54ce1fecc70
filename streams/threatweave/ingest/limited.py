"""Runs a reader in a process that has limits on memory and time, and that may crash.

A library such as PDFium inflates and lays out whatever a file holds, takes no limit, and aborts
when memory runs out. So a megabyte of input could otherwise take its reader down.
"""

import atexit
import os
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from threatweave.domain.errors import BadInputError
from threatweave.ingest.limits import MAX_READING_CPU_SECONDS, MAX_READING_MEMORY_MIB, too_large
from threatweave.processes import child
from threatweave.processes.pool import ProcessPool

Content = TypeVar("Content")
Result = TypeVar("Result")


def read_under_limits(read: Callable[[Content], Result], content: Content) -> Result:
    """`read` is a module's function. In a worker's process, which has its limits, it is called."""
    if child.in_pool:
        return read(content)
    try:
        return _readers(os.getpid()).run(_timed, read, content)
    except child.JobFailedError as failure:
        if failure.cause == "time":
            raise too_large(MAX_READING_CPU_SECONDS, what="reading it", unit="seconds") from None
        if failure.cause == "bug":
            raise BadInputError(f"its reader failed: {failure.detail}", "poison") from None
        raise BadInputError(
            f"reading it is past the limit of {MAX_READING_MEMORY_MIB:,} MiB of memory, "
            "or crashed its reader",
            "too_large",
        ) from None


@cache
def _readers(_owner: int) -> ProcessPool[object]:
    """One pool for each process id, since a fork must not talk to its parent's children."""
    pool = ProcessPool(
        object,
        size=os.cpu_count() or 1,
        cpu_seconds=MAX_READING_CPU_SECONDS,
        memory_mb=MAX_READING_MEMORY_MIB,
    )
    atexit.register(pool.close)
    return pool


def _timed(_state: object, read: Callable[[Content], Result], content: Content) -> Result:
    with child.cpu_limit(MAX_READING_CPU_SECONDS):
        return read(content)
