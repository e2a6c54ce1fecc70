"""The cores and the memory that we may use. In a container they are less than the machine's."""

import math
import mmap
import os
import sys
from pathlib import Path
from typing import NamedTuple

CGROUP = Path("/sys/fs/cgroup")


class ProcessMemory(NamedTuple):
    """In bytes."""

    resident: int
    data: int
    """All that it has allocated, used or not."""


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    match _container_limit("cpu.max"):
        case [quota, period]:
            return min(cores, math.ceil(quota / period))
    return cores


def usable_memory() -> int:
    """In bytes."""
    installed = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    return min([installed, *_container_limit("memory.max")])


def memory_of(pid: int) -> ProcessMemory:
    """Zero for a process that has ended, and where there is no /proc."""
    try:
        pages = Path(f"/proc/{pid}/statm").read_text().split()
    except OSError:
        return ProcessMemory(0, 0)
    return ProcessMemory(*(int(pages[column]) * mmap.PAGESIZE for column in (1, 5)))


def _container_limit(name: str) -> list[int]:
    """Empty outside a container, and where the file says `max`."""
    try:
        return [int(number) for number in (CGROUP / name).read_text().split()]
    except (OSError, ValueError):
        return []
