"""The same documents through the library, the command and the service."""

import statistics
import time

import click

from benchmarks.speed.command import run_enrich
from benchmarks.speed.recording import instant_triton
from benchmarks.speed.run import Run, seconds, table
from benchmarks.speed.service import service
from benchmarks.speed.workloads import POSTS
from threatweave.serving.server import LocalTriton

LATENCY_POSTS = 200


def rates(run: Run) -> None:
    library = run.library_rates
    command = {
        name: timed.kilobytes / run_enrich(run, timed.messages)[0]
        for name, (_, timed) in run.trials.items()
    }
    rows = []
    with LocalTriton(run.models) as triton, service(triton.url, run.variables) as running:
        for name, (warm_up, timed) in run.trials.items():
            running.round_trip(warm_up.messages)
            kafka = timed.kilobytes / seconds(running.round_trip, timed.messages)
            size = f"{len(timed.messages):,} ({timed.kilobytes:.0f} kB)"
            in_process = f"{library[name]:.1f}", f"{command[name]:.1f}"
            rows.append((name, size, *in_process, f"{kafka:.1f} ({kafka / library[name]:.0%})"))
        memory = running.megabytes()
    table(
        "By interface, in kB a second",
        ("", "Documents", "`Enricher`", "`enrich`, with start-up", "Kafka to Kafka"),
        rows,
    )
    click.echo(f"The worker and its processes then hold {memory:.0f} MB.")


def worker_alone(run: Run) -> None:
    """Triton's place is taken by a server that answers at once, as a GPU nearly would."""
    library, rows = run.library_rates, []
    with instant_triton(run.recording) as url, service(url, run.variables) as running:
        for name, (warm_up, timed) in run.trials.items():
            running.round_trip(warm_up.messages)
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


def latency(run: Run) -> None:
    warm_up, *posts = run.loads[POSTS].messages[: 2 + run.scaled(LATENCY_POSTS)]
    times = []
    with LocalTriton(run.models) as triton, service(triton.url, run.variables) as running:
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
