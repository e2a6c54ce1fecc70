"""A pool in which a process that dies fails its own job and no other.

The executors of the standard library and of loky fail every running job when one process dies,
and leave their processes behind when the parent is killed.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import Pipe
from queue import LifoQueue
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.processes.child import JobFailedError
from threatweave.processes.machine import memory_of

State = TypeVar("State")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

START_SECONDS = 300
# The wall clock, at this multiple of a job's CPU time, catches one that hangs without computing.
WALL_CLOCK_FACTOR = 10
# A fresh interpreter that imports none of the caller's script.
_PROGRAM = "import sys, threatweave.processes.child as child; child.serve(int(sys.argv[1]))"
# Or each process would keep a thread and its buffers for every core.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


class _Process:
    def __init__(self) -> None:
        self.is_set_up = False
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())],
                env=os.environ
                | _ONE_THREAD
                | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                # What a dying library prints may quote the document.
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        self.pid = self._process.pid

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: object, timeout: float) -> Any:
        """The answer, which may be an error. After a failure the process has ended."""
        try:
            self._connection.send(request)
            if self._connection.poll(timeout):
                answer = self._connection.recv()
            else:
                answer = JobFailedError("time", "it hung")
        except (EOFError, OSError):
            if (status := self.kill()) == -signal.SIGPROF:
                return JobFailedError("time", "it ran out of CPU time")
            return JobFailedError("crash", f"its process ended with status {status}")
        except BaseException:
            # After Ctrl-C, say, this answer would be taken for the next job's.
            self.kill()
            raise
        if isinstance(answer, JobFailedError) and answer.cause != "bug":
            self.kill()
        return answer

    def kill(self) -> int:
        with self._process as process:
            process.kill()
        return process.returncode


class ProcessPool(Generic[State]):
    """Up to `size` processes, each started when the others are busy. Threads may share it.

    `setup` runs once in each process, and what it returns is the first argument of every job.
    A job may take `memory_mb` beyond that. It limits its own CPU time with `child.cpu_limit`, to
    about `cpu_seconds` in all. Functions, arguments and results must be picklable.
    """

    def __init__(
        self,
        setup: Callable[[], State],
        *,
        size: int,
        cpu_seconds: float,
        memory_mb: int,
        on_restart: Callable[[], None] = lambda: None,
    ) -> None:
        self._setup = (setup, memory_mb)
        self._patience = WALL_CLOCK_FACTOR * cpu_seconds
        self._on_restart = on_restart
        self._processes: dict[int, _Process] = {}
        self._free: LifoQueue[int] = LifoQueue()
        for place in range(size):
            self._free.put(place)
        self._lock = threading.Lock()
        self._closed = False

    def start(self, count: int) -> None:
        """Starts that many ahead of their jobs. Raises SetupError if the setup fails."""
        with ExitStack() as taken:
            for process in [taken.enter_context(self._free_process()) for _ in range(count)]:
                self._set_up(process)

    def run(
        self,
        job: Callable[Concatenate[State, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        """Waits for a free process and for its result. Raises our errors, or JobFailedError."""
        with self._free_process() as process:
            self._set_up(process)
            answer: Result | Exception = process.ask((job, arguments), self._patience)
        if isinstance(answer, Exception):
            self._refuse_if_closed()
            raise answer
        return answer

    def resident_bytes(self) -> int:
        with self._lock:
            return sum(memory_of(process.pid).resident for process in self._processes.values())

    def close(self) -> None:
        """Ends the processes, and running jobs with UnavailableError."""
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()

    @contextmanager
    def _free_process(self) -> Iterator[_Process]:
        place = self._free.get()
        try:
            with self._lock:
                self._refuse_if_closed()
                if (process := self._processes.get(place)) and not process.is_alive:
                    process.kill()
                    self._on_restart()
                    process = None
                process = self._processes[place] = process or _Process()
            yield process
        finally:
            self._free.put(place)

    def _set_up(self, process: _Process) -> None:
        if not process.is_set_up and (error := process.ask(self._setup, START_SECONDS)):
            process.kill()
            self._refuse_if_closed()
            if isinstance(error, JobFailedError):
                raise SetupError(f"A child process did not start: {error.detail}")
            raise error
        process.is_set_up = True

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise UnavailableError("The pool of processes is closed")
