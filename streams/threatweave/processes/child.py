"""The program of a pool's process, and the limits that it sets on itself."""

import gc
import os
import resource
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Literal

from threatweave.domain.errors import ThreatweaveError, describe
from threatweave.processes.garbage import collect_seldom
from threatweave.processes.machine import memory_of

Cause = Literal["time", "memory", "crash", "bug"]

in_pool = False
"""Whether this process is one of a pool's."""


class JobFailedError(Exception):
    """A job passed a limit, ended its process, or raised an error that is none of ours."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause = cause
        self.detail = detail


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """For a job. It counts CPU time, so that a busy machine condemns no document."""
    # SIGPROF's default action ends the process, even inside C code.
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def serve(descriptor: int) -> None:
    """Answers the setup, and then each job, with a result or with an error to raise."""
    global in_pool
    in_pool = True
    collect_seldom()
    connection = Connection(descriptor)
    # A service manager signals every process of the unit; the worker still needs us to drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # A core file would hold the document.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    setup, memory_mb = connection.recv()
    state = _attempt(setup)
    _limit_memory(memory_mb)
    # Or each full collection would walk the indexes again.
    gc.freeze()
    connection.send(state if isinstance(state, Exception) else None)
    while True:
        job, arguments = connection.recv()
        connection.send(_attempt(partial(job, state, *arguments)))
        del arguments


def _attempt(call: Callable[[], object]) -> object:
    try:
        return call()
    except ThreatweaveError as error:
        return error
    except MemoryError:
        return JobFailedError("memory", "it ran out of memory")
    except BaseException as error:  # A panic in a Rust library is no Exception.
        return JobFailedError("bug", describe(error))


def _end_with_parent() -> None:
    """The parent holds our standard input open until it ends, however it ends."""
    os.read(0, 1)
    os._exit(0)


def _limit_memory(megabytes: int) -> None:
    """The limit comes on top of what the setup has loaded, so larger models need no other."""
    limit = memory_of(os.getpid()).data + megabytes * 2**20
    # macOS refuses this limit, and so does Linux when a lower one is in force.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
