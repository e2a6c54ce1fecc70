"""Errors, named for their remedy. No message quotes a document: messages reach logs."""

import traceback
from pathlib import Path
from typing import Literal

Reason = Literal["malformed", "unsupported", "too_large", "poison"]


class ThreatweaveError(Exception):
    """A failure that a command reports in one line."""


class BadInputError(ThreatweaveError):
    """This input can never succeed: set it aside and go on."""

    def __init__(self, message: str, reason: Reason = "malformed") -> None:
        super().__init__(message)
        self.reason = reason


class UnavailableError(ThreatweaveError):
    """A service that we depend on failed: wait, then try the same input again."""


class SetupError(ThreatweaveError):
    """A setting, a model bundle or the installation is wrong: stop, so that it gets fixed."""


def describe(error: BaseException) -> str:
    """An unexpected error's message may quote a document, so give its type and place instead."""
    if isinstance(error, ThreatweaveError):
        return str(error)
    name = type(error).__name__
    from_kafka = type(error).__module__.startswith(("aiokafka", "cimpl"))
    from_store = (type(error).__module__, name) == ("sqlite3", "OperationalError")
    if from_kafka or from_store or isinstance(error, ImportError):
        return f"{name}: {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{name}: {error.strerror}"
    return " at ".join([name, *frames(error)[-1:]])


def frames(error: BaseException) -> list[str]:
    return [
        f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
