"""The long fault run and the soak, on real workers, Triton and Apache Kafka. Linux only.

python -m benchmarks.faults run     1,000 faults over 100,000 documents, on three brokers
python -m benchmarks.faults soak    a large backlog, then 20 minutes of steady load
python -m benchmarks.faults sizes   time and memory as one document grows
"""

import base64
import math
import os
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
import msgspec

from tests.brokers.cluster import single_broker
from tests.worker.campaign import Campaign, plan, republished_after_commit
from tests.worker.harness import Stream
from tests.worker.ledger import Ledger, settle, short_documents, with_bad_messages
from threatweave import Enricher
from threatweave.serving.server import LocalTriton

LEAST_PER_FAULT = 30
PAGE_BYTES = 100_000
FLAT_GROWTH = 1.05


@contextmanager
def fresh_stream() -> Iterator[Stream]:
    with (
        single_broker() as broker,
        tempfile.TemporaryDirectory() as folder,
        Stream(broker, Path(folder), KAFKA__PARTITIONS=4) as stream,
    ):
        yield stream


@click.group(help=__doc__)
def main() -> None:
    pass


class Progress(msgspec.Struct):
    """What a run saves after each fault."""

    faults: int
    documents: int
    seed: int
    done: int = 0
    seconds: float = 0
    checkpoints: list[tuple[list[int], list[int]]] = []


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--faults", default=1000, show_default=True)
@click.option("--documents", default=100_000, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option(
    "--minutes", default=math.inf, help="Check what has been done so far after this long."
)
def run(folder: Path, faults: int, documents: int, seed: int, minutes: float) -> None:
    """Fails unless faults leave the events, dead letters, clusters and indicators of a clean run.

    FOLDER keeps the brokers' files and the progress, so the same command resumes a run.
    """
    saved = folder / "progress.json"
    progress = Progress(faults, documents, seed)
    if saved.exists():
        progress = msgspec.json.decode(saved.read_bytes(), type=Progress)
    if (progress.faults, progress.documents, progress.seed) != (faults, documents, seed):
        raise click.UsageError(f"{folder} holds a run with other options")
    if documents < LEAST_PER_FAULT * faults:
        raise click.UsageError(f"Each fault needs {LEAST_PER_FAULT} documents to be felt")
    messages, planned = with_bad_messages(short_documents(documents, seed)), plan(faults, seed)
    starts = [number * len(messages) // faults for number in range(faults + 1)]
    with Campaign(folder.resolve(), seed + progress.done) as campaign:
        campaign.checkpoints[:0] = progress.checkpoints
        progress.checkpoints = campaign.checkpoints
        deadline = time.monotonic() + 60 * minutes
        for number in range(progress.done, faults):
            started = time.monotonic()
            campaign.strike(planned[number], messages[starts[number] : starts[number + 1]])
            took = time.monotonic() - started
            progress.done, progress.seconds = number + 1, progress.seconds + took
            saved.with_suffix(".new").write_bytes(msgspec.json.encode(progress))
            saved.with_suffix(".new").replace(saved)
            click.echo(f"{progress.done:5} survived {planned[number]} in {took:.0f} s")
            if time.monotonic() > deadline:
                break
        sent = messages[: starts[progress.done]]
        ledger = settle(campaign.stream, sent)
        if again := republished_after_commit(campaign.stream, campaign.checkpoints):
            raise click.ClickException(f"Published again after their commit: {again}")
    with Enricher() as enricher:
        ledger.assert_same(Ledger.expected(sent, enricher))
    click.echo(
        f"{progress.done} of {faults} faults {dict(Counter(planned[: progress.done]))}\n"
        f"{len(sent)} messages, {len(ledger.events)} events, none lost, {ledger.duplicates} "
        f"duplicates, none after its commit, {len(ledger.dead_letters)} dead letters, the clean "
        f"run's {len(ledger.clusters)} clusters and {len(ledger.indicators)} indicators, "
        f"{progress.seconds:.0f} s"
    )


def family(pid: int) -> Iterator[Path]:
    """The /proc folders of a process and of all below it."""
    yield (process := Path("/proc", str(pid)))
    for children in process.glob("task/*/children"):
        # A thread may end while we look.
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in children.read_text().split():
                yield from family(int(child))


def resident_mb(pid: int, field: str = "VmRSS:") -> float:
    statuses = ((process / "status").read_text() for process in family(pid))
    return sum(int(status.partition(field)[2].split()[0]) for status in statuses) / 1024


def cpu_seconds(pid: int) -> float:
    stats = ((process / "stat").read_text().rpartition(")")[2].split() for process in family(pid))
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


@main.command()
@click.argument("reports", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def sizes(reports: tuple[Path, ...]) -> None:
    """Sends 20 kB, 200 kB and 5 MB of these text files, joined, each as one document."""
    text = "\n".join(path.read_text() for path in reports)
    lengths = (20_000, 200_000, 5_000_000)
    if len(text) < sum(lengths):
        raise click.UsageError(f"Give {sum(lengths):,} characters at least")
    with fresh_stream() as stream, LocalTriton() as triton:
        worker = stream.start_worker(ENRICH__TRITON__URL=triton.url).wait_ready()
        pids = (worker.process.pid, triton.process.pid)
        for count, length in enumerate(lengths, 1):
            started, before = time.monotonic(), list(map(cpu_seconds, pids))
            stream.send([{"content": text[:length]}])
            text = text[length:]
            found = stream.wait_for("documents", count)[-1]["entity_count"]
            ours, tritons = (cpu_seconds(pid) - was for pid, was in zip(pids, before, strict=True))
            click.echo(
                f"{length:>9,} characters, {found} entities: {time.monotonic() - started:.1f} s; "
                f"CPU: worker {ours:.1f} s, Triton {tritons:.1f} s; "
                f"worker's peak {resident_mb(pids[0], 'VmHWM:'):.0f} MB"
            )


@main.command()
@click.option("--minutes", default=20.0, show_default=True)
@click.option("--rate", default=20, show_default=True, help="Documents a second.")
@click.option("--backlog-mb", default=500, show_default=True)
def soak(minutes: float, rate: int, backlog_mb: int) -> None:
    """Fails if the worker's memory grows by 5% from the soak's second quarter to its last."""
    chance = random.Random(1)
    with fresh_stream() as stream, LocalTriton() as triton:
        sent = backlog_mb * 10**6 // PAGE_BYTES
        for document in short_documents(sent, seed=0):
            image = base64.b64encode(chance.randbytes(PAGE_BYTES * 3 // 4)).decode()
            page = f'<img src="data:image/png;base64,{image}"><p>{document["content"]}</p>'
            stream.send([document | {"content": page, "content_type": "text/html"}])
        worker = stream.start_worker(ENRICH__TRITON__URL=triton.url).wait_ready()

        def waiting() -> float:
            return sent - worker.metric("threatweave_documents_total")

        peak = 0.0
        while waiting() > 0:
            peak = max(peak, resident_mb(worker.process.pid))
            time.sleep(0.2)
        click.echo(f"behind {backlog_mb} MB of pages: at most {peak:.0f} MB")

        samples, started = [], time.monotonic()
        for second in range(round(60 * minutes)):
            stream.send(short_documents(rate, seed=second, first=sent))
            sent += rate
            samples.append(resident_mb(worker.process.pid))
            time.sleep(max(0, started + second + 1 - time.monotonic()))
        worker.wait_until(lambda: waiting() <= 0, "the last document")
        size = len(samples) // 4
        quarters = [statistics.median(samples[n * size : (n + 1) * size]) for n in range(4)]
        click.echo(f"{sent} documents; MB by quarter: {' '.join(f'{q:.0f}' for q in quarters)}")
        if quarters[3] > FLAT_GROWTH * quarters[1]:
            raise click.ClickException("Memory is not flat")


if __name__ == "__main__":
    main()
