"""Times the whole enrichment and prints Markdown tables. Run it on Linux, on a quiet machine.

With no SECTION, all of them run.
"""

import platform
import signal
import sys
import time
import traceback
from pathlib import Path

import click

from benchmarks.speed import (
    cache,
    command,
    formats,
    interfaces,
    peers,
    stages,
    state,
    transfer,
    vnni,
)
from benchmarks.speed.run import Run
from threatweave.processes.machine import usable_cores
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY

SECTIONS = {
    "interfaces": interfaces.rates,
    "worker": interfaces.worker_alone,
    "scaling": interfaces.scaling,
    "latency": interfaces.latency,
    "stages": stages.time_by_stage,
    "limit": stages.share_of_limit,
    "cache": cache.gain,
    "command": command.start_and_memory,
    "exports": formats.exports,
    "inputs": formats.inputs,
    "transfer": transfer.send_and_tail,
    "state": state.commands,
    "vnni": vnni.without_vnni,
    "spacy": peers.beside_spacy,
    # Last, so that torch's threads and memory disturb nothing else.
    "peers": peers.beside_bert,
}


def hardware() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    flags = sorted({"avx2", "avx_vnni", "avx512_vnni"}.intersection(cpu.get("flags", "").split()))
    model = cpu.get("model name", platform.machine())
    return f"{usable_cores()} cores of {model} ({', '.join(flags)})"


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--data-dir", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--models", type=click.Path(exists=True, path_type=Path), default=SHIPPED_REPOSITORY)
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Shrinks every input, for a trial, or enlarges it as far as the data goes.",
)
@click.option(
    "--spacy-python",
    type=click.Path(exists=True, path_type=Path),
    help="A Python that has spaCy and en_core_web_sm. The default is this one.",
    default=sys.executable,
)
def main(
    sections: tuple[str, ...], data_dir: Path, models: Path, scale: float, spacy_python: Path
) -> None:
    # As after Ctrl-C, each server is then ended by the `with` block that started it.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    click.echo(f"{hardware()}, Python {platform.python_version()}, bundle {Bundle(models).version}")
    failed = []
    with Run(data_dir, models.resolve(), scale, spacy_python.absolute()) as run:
        for name in sections or SECTIONS:
            started = time.monotonic()
            try:
                SECTIONS[name](run)
            except Exception:
                traceback.print_exc()
                failed.append(name)
            click.echo(f"({name} took {time.monotonic() - started:.0f} s)", err=True)
    sys.exit(f"These sections failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
