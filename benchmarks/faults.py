"""The long fault run and the soak, on real workers, a real Triton and a broker. Linux only.

python -m benchmarks.faults run     100 faults over 20,000 documents, against a clean run
python -m benchmarks.faults soak    a large backlog, then 20 minutes of steady load
python -m benchmarks.faults sizes   time and memory as one document grows
"""

import base64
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

from tests.brokers.cluster import single_broker
from tests.worker.campaign import Campaign, plan
from tests.worker.harness import Stream
from tests.worker.ledger import Ledger, settle, short_documents, with_bad_messages
from threatweave.serving.server import LocalTriton

PAGE_BYTES = 100_000
FLAT_GROWTH = 1.05


@contextmanager
def fresh_stream() -> Iterator[Stream]:
    with (
        single_broker() as broker,
        tempfile.TemporaryDirectory() as folder,
        Stream(broker, Path(folder), KAFKA__PARTITIONS=4) as stream,
    ):
        try:
            yield stream
        except Exception:
            for worker in stream.workers[-3:]:
                click.echo("".join(worker.lines[-40:]), err=True)
            raise


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--faults", default=100, show_default=True)
@click.option("--documents", default=20_000, show_default=True)
@click.option("--seed", default=1, show_default=True)
def run(faults: int, documents: int, seed: int) -> None:
    """Fails unless the faulty run gives the clean run's events, dead letters and clusters."""
    messages = with_bad_messages(short_documents(documents, seed))
    reference = clean_run(messages)
    planned, started = plan(faults, seed), time.monotonic()

    def report(fault: str) -> None:
        click.echo(f"{time.monotonic() - started:6.0f} s  survived {fault}")

    with (
        fresh_stream() as stream,
        Campaign(stream, seed, batch_size=32, triton_seconds=20) as campaign,
    ):
        campaign.run(planned, messages, report)
        ledger = settle(stream, messages)
    ledger.assert_same(reference)
    click.echo(
        f"{faults} faults {dict(Counter(planned))}\n{documents} documents, "
        f"{len(ledger.events)} events, none lost, {ledger.duplicates} duplicates, "
        f"{len(ledger.dead_letters)} dead letters, the clean run's {len(ledger.clusters)} "
        f"clusters, {time.monotonic() - started:.0f} s"
    )


def clean_run(messages: list[object]) -> Ledger:
    with fresh_stream() as stream, LocalTriton() as triton:
        stream.send(messages)
        stream.start_worker(ENRICH__TRITON__URL=triton.url, KAFKA__SESSION_SECONDS=60)
        ledger: Ledger = settle(stream, messages)
    click.echo(f"The clean run gave {len(ledger.events)} events")
    return ledger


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
