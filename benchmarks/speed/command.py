"""The commands that need no broker, from a cold start, and their memory as the input grows."""

import json
import os
import statistics
import tempfile
from collections.abc import Iterator, Mapping

from benchmarks.speed.run import Run, run_command, table
from benchmarks.speed.workloads import ENGLISH, POSTS, Message

STARTS = 5
SMALL = (
    "APT28 hit Peru with a loader that calls c2.example[.]com. Mail a@example.org or b@example.org."
)


def run_enrich(
    run: Run,
    messages: list[Message],
    *,
    cache: bool = False,
    fast: bool = False,
    environment: Mapping[str, str] = os.environ,
) -> tuple[float, float]:
    environment = {**environment, **{f"THREATWEAVE_{n}": v for n, v in run.variables.items()}}
    if cache:
        del environment["THREATWEAVE_ENRICH__CACHE_MB"]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.writelines(json.dumps(message) + "\n" for message in messages)
        file.flush()
        return run_command(["enrich", *["--fast"] * fast, file.name], environment)


def _cases(run: Run) -> Iterator[tuple[str, list[Message]]]:
    posts = run.loads[POSTS].messages
    for count in map(run.scaled, (100, 5000)):
        # The corpus may hold fewer posts than that; a number keeps each distinct.
        chosen = (f"{n}: {posts[n % len(posts)]['content']}" for n in range(count))
        yield f"{count:,} posts", [{"content": post} for post in chosen]
    for kilobytes in (70, 700):
        load = run.loads[ENGLISH].first(kilobytes * run.scale)
        yield f"one report of {load.kilobytes:.0f} kB", [{"content": "\n".join(load.texts)}]
    for count in map(run.scaled, (100, 1000)):
        vendors = (f"Vendor {n}: v{n}@example.org, Telegram @vendor_{n}x" for n in range(count))
        yield f"a page of {2 * count:,} identifiers", [{"content": "\n".join(vendors)}]


def start_and_memory(run: Run) -> None:
    starts = range(run.scaled(STARTS))
    results = {
        "`threatweave --help`": [run_command(["--help"], os.environ) for _ in starts],
        "`enrich` on one small file": [
            run_enrich(run, [{"content": SMALL}], cache=True) for _ in starts
        ],
    }
    for case, messages in _cases(run):
        results[f"`enrich` on {case}"] = [run_enrich(run, messages, cache=True)]
    with tempfile.TemporaryDirectory() as folder:
        # Or an update would change the knowledge of whoever runs this.
        apart = os.environ | {"XDG_DATA_HOME": folder}
        results["`knowledge`"] = [run_command(["knowledge"], apart)]
        galaxies = str(run.data_dir / "galaxy")
        results["`knowledge` on MISP's galaxies"] = [run_command(["knowledge", galaxies], apart)]
    rows = []
    for case, repeats in results.items():
        taken, peak = map(statistics.median, zip(*repeats, strict=True))
        rows.append((case, f"{taken:.2f} s", f"{peak:.0f} MB"))
    table("Commands, with default settings", ("Case", "Time", "Peak memory"), rows)
