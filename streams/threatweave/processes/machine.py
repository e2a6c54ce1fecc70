"""The cores and the memory that we may use. In a container they are less than the machine's."""

import math
import os
import sys
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    match _container_limit("cpu.max"):
        case [quota, period]:
            return min(cores, math.ceil(quota / period))
    return cores


def usable_memory() -> int:
    """In bytes."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([installed, *_container_limit("memory.max")])


def _container_limit(name: str) -> list[int]:
    """Empty outside a container, and where the file says `max`."""
    try:
        return [int(number) for number in (CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []
