"""Decoding, parsing and rules in a child process, so that a crash or a hang costs one message."""

import contextlib
import gc
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

from threatweave.domain.documents import Kind
from threatweave.domain.errors import BadInputError, SetupError, UnavailableError
from threatweave.telemetry.logs import describe

T = TypeVar("T")
Job = tuple[bytes, Kind]

START_SECONDS = 300
# The limit counts CPU time, so that a busy machine condemns no document. The wall clock, at
# this multiple, only catches a parser that hangs without computing.
WALL_CLOCK_FACTOR = 10


class ParserProcess(Generic[T]):
    """`setup` is pickled, runs once in the child, and returns the function for each message."""

    def __init__(
        self,
        setup: Callable[[], Callable[[bytes, Kind], T]],
        *,
        seconds: float,
        memory_mb: int,
        on_restart: Callable[[], None] = lambda: None,
    ) -> None:
        self._arguments = (setup, seconds, memory_mb)
        self._seconds = seconds
        self._on_restart = on_restart
        self._lock = threading.Lock()
        self._closed = False
        self._start()

    def parse(self, jobs: Sequence[Job]) -> list[T | BadInputError]:
        results: list[T | BadInputError] = []
        suspect = None
        with self._lock:
            while len(results) < len(jobs):
                try:
                    self._connection.send(jobs[len(results) :])
                    while len(results) < len(jobs):
                        results.append(self._receive(WALL_CLOCK_FACTOR * self._seconds))
                except (EOFError, OSError) as error:
                    if self._closed:
                        raise UnavailableError("The worker is stopping") from None
                    hung = self._kill() == -signal.SIGPROF or isinstance(error, TimeoutError)
                    # One crash proves nothing: the child may have been killed from outside.
                    if hung or suspect == len(results):
                        fault = "took longer than worker.parse_seconds" if hung else "crashed twice"
                        results.append(BadInputError(f"The parser {fault}", "poison"))
                    else:
                        suspect = len(results)
                    self._on_restart()
                    self._start()
        return results

    def close(self) -> None:
        self._closed = True
        self._kill()

    def _kill(self) -> int:
        self._connection.close()
        self.process.kill()
        return self.process.wait()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                # What a dying library prints may quote the document.
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        try:
            self._connection.send(self._arguments)
            if not self._connection.poll(START_SECONDS):
                raise TimeoutError
            trouble = self._connection.recv()
        except (EOFError, OSError):
            trouble = "it died or hung; check worker.parse_memory_mb"
        if trouble:
            self.close()
            raise SetupError(f"The parser process did not start: {trouble}")

    def _receive(self, timeout: float) -> T | BadInputError:
        if not self._connection.poll(timeout):
            raise TimeoutError
        result: T | BadInputError = self._connection.recv()
        return result


def _serve(connection: Connection) -> None:
    # A service manager signals every process of the unit; the worker still needs us to drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # A core file would hold the document.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        setup, seconds, memory_mb = connection.recv()
        parse = setup()
    except Exception as error:
        connection.send(describe(error))
        return
    # macOS refuses this limit, and so does Linux when a lower one is in force.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb * 2**20,) * 2)
    # Or each full collection would walk the indexes again.
    gc.freeze()
    connection.send(None)
    while True:
        for value, kind in connection.recv():
            # SIGPROF's default action ends the process, even inside C code.
            signal.setitimer(signal.ITIMER_PROF, seconds)
            result = _attempt(parse, value, kind)
            signal.setitimer(signal.ITIMER_PROF, 0)
            connection.send(result)


def _attempt(parse: Callable[[bytes, Kind], T], value: bytes, kind: Kind) -> T | BadInputError:
    try:
        return parse(value, kind)
    except BadInputError as error:
        return error
    except MemoryError:
        return BadInputError("Parsing took more than worker.parse_memory_mb", "too_large")
    except Exception as error:
        return BadInputError(f"The parser failed: {describe(error)}", "poison")


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
