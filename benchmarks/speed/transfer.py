"""`send` and `tail` against a broker on the same cores."""

import json
from collections.abc import Iterator
from itertools import cycle, islice

from benchmarks.speed.run import Run, run_command, table
from benchmarks.speed.service import fresh_stream
from benchmarks.speed.workloads import ENGLISH, POSTS


def _cases(run: Run) -> Iterator[tuple[str, list[str]]]:
    for name, counts in ((POSTS, (1, 3000, 30_000)), (ENGLISH, (300, 3000))):
        for count in map(run.scaled, counts):
            yield f"{name}: {count:,}", list(islice(cycle(run.loads[name].texts), count))


def send_and_tail(run: Run) -> None:
    rows = []
    for case, texts in _cases(run):
        with fresh_stream(run) as stream:
            path = stream.folder / "input.jsonl"
            with path.open("w") as file:
                for number, text in enumerate(texts):
                    print(json.dumps({"id": str(number), "content": text}), file=file)
            cells = [case, f"{path.stat().st_size / 1e6:.1f}"]
            for arguments in (["send", str(path)], ["tail", "--no-follow", "reports"]):
                taken, peak = run_command(arguments, stream.environment())
                cells.append(f"{taken:.2f} s, {peak:.0f} MB")
            rows.append(cells)
    table("`send` and `tail`, with start-up", ("", "MB", "`send`", "`tail`"), rows)
