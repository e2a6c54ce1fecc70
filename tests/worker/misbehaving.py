"""Jobs for a pool's process, which must be able to import them quickly."""

import os
import time
from pathlib import Path

from threatweave.domain.errors import BadInputError
from threatweave.processes.child import cpu_limit


def load_models():
    """More than the tests' memory limit."""
    return bytes(2**28)


def refuse_to_start():
    raise KeyError("a secret")


def misbehave(_state, how):
    with cpu_limit(0.3):
        while how == "spin":
            pass
    if how == "sleep":
        time.sleep(3600)
    if how == "exit":
        os._exit(0)
    if how == "grow":
        bytes(2**28)
    if how == "raise":
        raise KeyError("a secret")
    if how == "refuse":
        raise BadInputError("no text", "unsupported")
    bytes(2**25)
    return os.getpid()


def wait_for_file(_state, path):
    """Writes its process id beside the file first."""
    Path(f"{path}.pid").write_text(str(os.getpid()))
    while not Path(path).exists():
        time.sleep(0.05)
    return "done"
