"""What the sections of one run share."""

import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.speed.recording import Recording
from benchmarks.speed.workloads import Workload, workloads
from tests.brokers.cluster import KafkaCluster
from tests.worker.harness import COMMAND
from threatweave import Enricher

WARM_UP_KILOBYTES = 30
TIMED_KILOBYTES = 300


class Trial(NamedTuple):
    """A service runs for days, so it is timed after a warm-up, on other documents."""

    warm_up: Workload
    timed: Workload


class Run(ExitStack):
    def __init__(self, data_dir: Path, models: Path, scale: float, spacy_python: Path) -> None:
        super().__init__()
        self.spacy_python = spacy_python
        self.data_dir, self.models, self.scale = data_dir, models, scale
        self.loads = workloads(data_dir)
        self.trials = {}
        for name, load in self.loads.items():
            warm_up, rest = load.split(WARM_UP_KILOBYTES * scale)
            self.trials[name] = Trial(warm_up, rest.first(TIMED_KILOBYTES * scale))
        self.variables = {"ENRICH__MODELS": str(models), "ENRICH__CACHE_MB": "0"}

    def enricher(self, cache_mb: int = 0, fast: bool = False) -> Enricher:
        return Enricher(models=self.models, cache_mb=cache_mb, fast=fast)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def rates(
        self,
        trials: Mapping[str, Trial],
        fast: bool = False,
        clock: Callable[[], float] = time.perf_counter,
    ) -> dict[str, float]:
        """The kB a second of a new `Enricher`."""
        rates = {}
        with self.enricher(fast=fast) as enricher:
            for name, (warm_up, timed) in trials.items():
                list(enricher.enrich_many(warm_up.messages))
                started = clock()
                list(enricher.enrich_many(timed.messages))
                rates[name] = timed.kilobytes / (clock() - started)
        return rates

    @cached_property
    def library_rates(self) -> dict[str, float]:
        return self.rates(self.trials)

    @cached_property
    def broker(self) -> KafkaCluster:
        return self.enter_context(KafkaCluster())

    @cached_property
    def recording(self) -> Recording:
        return Recording(self.models, self.trials.values())


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def run_command(arguments: Sequence[str], environment: Mapping[str, str]) -> tuple[float, float]:
    """A threatweave command's seconds, start-up included, and its peak memory in MB."""
    started, peak = time.perf_counter(), 0.0
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, env=environment)
    try:
        # A child's rusage starts at its parent's peak, so only /proc can tell.
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) * 1024 / 1e6 if status else peak
            time.sleep(0.01)
    finally:
        process.kill()
    if process.wait():
        raise RuntimeError(f"threatweave {arguments[0]} ended with {process.returncode}")
    return time.perf_counter() - started, peak


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    lines.insert(1, "|" + "---|" * len(headings))
    click.echo("\n".join(["", f"## {title}", "", *lines, ""]))
