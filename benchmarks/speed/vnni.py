"""`enrich` with the kernels that an older x86 processor would get. It needs a C compiler."""

import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed.command import run_enrich
from benchmarks.speed.run import Run, table
from benchmarks.speed.workloads import ARTICLES

PROCESSORS = {"AVX-512 without VNNI": [], "AVX2 alone": ["-DHIDE_AVX512"]}


def without_vnni(run: Run) -> None:
    load, source = run.trials[ARTICLES].timed, Path(__file__).with_name("hide_vnni.c")
    environments, rows = {"As it is": dict(os.environ)}, []
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, flags) in enumerate(PROCESSORS.items()):
            library = f"{folder}/{number}.so"
            subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", library, source], check=True)
            environments[name] = os.environ | {"LD_PRELOAD": library}
        for name, environment in environments.items():
            times = (
                run_enrich(run, load.messages, fast=fast, environment=environment)[0]
                for fast in (False, True)
            )
            rows.append((name, *(f"{load.kilobytes / taken:.1f}" for taken in times)))
    table(
        f"Without VNNI: {load.kilobytes:.0f} kB of articles, in kB a second, with start-up",
        ("This processor", "`enrich`", "With `--fast`"),
        rows,
    )
