"""The same documents through the library, the command and the service."""

import statistics
import time

import click
import numpy as np
from numpy.typing import NDArray

from benchmarks.speed.command import run_enrich
from benchmarks.speed.recording import instant_triton
from benchmarks.speed.run import Run, seconds, table
from benchmarks.speed.service import Service, broker_cpu_seconds, service
from benchmarks.speed.workloads import ENGLISH, POSTS
from threatweave.processes.machine import usable_cores
from threatweave.serving.server import LocalTriton

LATENCY_POSTS = 200
# Two processes gain only from many batches.
SCALING_PASSES = 3


def rates(run: Run) -> None:
    library = run.library_rates
    command = {
        name: timed.kilobytes / run_enrich(run, timed.messages)[0]
        for name, (_, timed) in run.trials.items()
    }
    rows = []
    with LocalTriton(run.models) as triton, service(run, triton.url) as running:
        for name, (warm_up, timed) in run.trials.items():
            running.warm_up(warm_up.messages)
            before = broker_cpu_seconds(run)
            taken = seconds(running.round_trip, timed.messages)
            broker = (broker_cpu_seconds(run) - before) / usable_cores()
            size = f"{len(timed.messages):,} ({timed.kilobytes:.0f} kB)"
            in_process = f"{library[name]:.1f}", f"{command[name]:.1f}"
            both = timed.kilobytes / taken, timed.kilobytes / (taken - broker)
            kafka = (f"{rate:.1f} ({rate / library[name]:.0%})" for rate in both)
            rows.append((name, size, *in_process, *kafka))
        memory = running.megabytes()
    kafka_headings = "Kafka to Kafka", "Less the broker's CPU time, spread over the cores"
    table(
        "By interface, in kB a second",
        ("", "Documents", "`Enricher`", "`enrich`, with start-up", *kafka_headings),
        rows,
    )
    click.echo(f"The worker and its processes then hold {memory:.0f} MB.")


def worker_alone(run: Run) -> None:
    """Triton's place is taken by a server that answers at once, as a GPU nearly would."""
    library, rows = run.library_rates, []
    with instant_triton(run.recording) as url, service(run, url) as running:
        for name, (warm_up, timed) in run.trials.items():
            running.warm_up(warm_up.messages)
            before = running.cpu_seconds()
            taken = seconds(running.round_trip, timed.messages)
            per_cpu_second = timed.kilobytes / (running.cpu_seconds() - before)
            both = (timed.kilobytes / taken, per_cpu_second)
            rows.append((name, *(f"{r:.0f} ({r / library[name]:.1f} times)" for r in both)))
    table(
        "One worker with inference taken away, against `Enricher`",
        ("", "kB a second, Kafka to Kafka", "kB a CPU second of the worker and its processes"),
        rows,
    )


def scaling(run: Run) -> None:
    """The broker and the stand-in for Triton share the cores, so their CPU time is given too."""
    rows, first_rates = [], {}
    for processes in (1, 2):
        with (
            instant_triton(run.recording) as url,
            service(run, url, WORKER__PROCESSES=processes) as running,
        ):
            for name in (ENGLISH, POSTS):
                warm_up, timed = run.trials[name]
                running.warm_up(warm_up.messages)
                before = _cpu_by_party(run, running)
                # On one partition the passes stay apart, so a batch repeats no sentence.
                taken = seconds(running.round_trip, SCALING_PASSES * timed.messages, 0)
                worker, others = _cpu_by_party(run, running) - before
                kilobytes = SCALING_PASSES * timed.kilobytes
                rate = kilobytes / taken
                gain = f"{rate:.0f} ({rate / first_rates.setdefault(name, rate):.2f} times)"
                busy = (f"{cpu / taken:.2f}" for cpu in (worker, others))
                rows.append((name, str(processes), gain, f"{kilobytes / worker:.0f}", *busy))
    cores = "Cores that the worker uses", "Cores that the broker and the stand-in use"
    table(
        "That worker with two processes against one",
        ("", "Processes", "kB a second", "kB a CPU second of the worker", *cores),
        sorted(rows),
    )


def _cpu_by_party(run: Run, running: Service) -> NDArray[np.float64]:
    return np.array([running.cpu_seconds(), broker_cpu_seconds(run) + time.process_time()])


def latency(run: Run) -> None:
    warm_up, *posts = run.loads[POSTS].messages[: 2 + run.scaled(LATENCY_POSTS)]
    times = []
    with LocalTriton(run.models) as triton, service(run, triton.url) as running:
        running.round_trip([warm_up])
        for number, post in enumerate(posts):
            # Uneven pauses, so that the posts do not fall in step with the consumers' polling.
            time.sleep(0.03 + 0.007 * (number % 7))
            times.append(1000 * seconds(running.round_trip, [post]))
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    table(
        "A short post on an idle service, Kafka to Kafka",
        ("Posts", "Median", "p99"),
        [(str(len(times)), f"{statistics.median(times):.0f} ms", f"{p99:.0f} ms")],
    )
