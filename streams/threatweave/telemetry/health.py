"""What the probes answer, and the back-off that waits out an outage."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from threatweave.domain.errors import UnavailableError

log = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_PAUSE_SECONDS = 0.2
LONGEST_PAUSE_SECONDS = 5.0
STALL_SECONDS = 120.0


class Health:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self.serving = False
        """The worker has joined its group and is not shutting down."""
        self._checks: dict[str, bool] = {}
        self._last_beat: float | None = None

    def report(self, name: str, ok: bool) -> None:
        if ok and not self._checks.get(name, True):
            log.info("%s is back", name)
        self._checks[name] = ok

    def beat(self) -> None:
        self._last_beat = time.monotonic()

    @property
    def failing(self) -> list[str]:
        return sorted(name for name, ok in self._checks.copy().items() if not ok)

    @property
    def ready(self) -> bool:
        return self.serving and not self.failing

    @property
    def alive(self) -> bool:
        """Only a stuck event loop counts: a restart does not cure an outage elsewhere."""
        return self._last_beat is None or time.monotonic() - self._last_beat < STALL_SECONDS


def retry(
    action: Callable[[], T],
    *,
    health: Health,
    name: str,
    stopping: threading.Event,
    errors: tuple[type[Exception], ...] = (UnavailableError,),
) -> T:
    """Calls `action` until it works, with readiness off meanwhile.

    Once `stopping` is set, the next failure is raised as an UnavailableError.
    """

    def report(state: RetryCallState) -> None:
        health.report(name, False)
        error = state.outcome.exception() if state.outcome else None
        log.warning("%s failed; trying again in %.1f s", name, state.upcoming_sleep, exc_info=error)

    def pause(seconds: float) -> None:
        if stopping.wait(seconds):
            raise UnavailableError(f"Stopped while waiting for {name}")

    retrying = Retrying(
        retry=retry_if_exception_type(errors),
        wait=wait_exponential(multiplier=FIRST_PAUSE_SECONDS, max=LONGEST_PAUSE_SECONDS),
        before_sleep=report,
        sleep=pause,
    )
    result = retrying(action)
    health.report(name, True)
    return result
