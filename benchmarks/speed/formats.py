"""The exports and PDF input, on real reports and on ever longer documents."""

import base64
import hashlib
import re
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice

import psutil
from msgspec.json import encode

from benchmarks.speed.run import Run, table
from benchmarks.speed.workloads import ENGLISH
from tests.ingest.pdfs import pdf
from threatweave import Enricher
from threatweave.domain.events import Enrichment
from threatweave.export.ecs import ecs_events
from threatweave.export.html import HtmlReport
from threatweave.export.stix import stix_bundles
from threatweave.ingest.messages import read_message
from threatweave.ingest.text import parse

KAFKA_DEFAULT_LIMIT = 1_000_000
LEAST_SECONDS = 0.2
LINES_PER_PAGE = 50

Export = Callable[[Sequence[Enrichment]], Iterator[bytes]]
FORMATS: dict[str, Export] = {
    "JSON": lambda batch: (encode(event) for each in batch for event in each.events),
    "ECS": lambda batch: (encode(event) for each in batch for event in ecs_events(each)),
    "STIX": lambda batch: (
        encode(bundle) for each in batch for bundle in stix_bundles(each, KAFKA_DEFAULT_LIMIT)
    ),
    "HTML": lambda batch: map(str.encode, map(HtmlReport().document, batch)),
}


def _cpu_seconds(work: Callable[[], object]) -> float:
    """The mean of enough calls to measure, child processes included."""

    def now() -> float:
        children = psutil.Process().children()
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)

    started, calls = now(), 0
    while (taken := now() - started) < LEAST_SECONDS:
        work()
        calls += 1
    return taken / calls


def _indicator_list(count: int) -> str:
    digests = (hashlib.sha256(b"%d" % number).hexdigest() for number in range(count // 2))
    return "Indicators of compromise\n" + "".join(f"{d}\nx{d[:12]}[.]top\n" for d in digests)


def _batches(run: Run) -> Iterator[tuple[str, list[Enrichment]]]:
    with run.recording.enricher() as enricher:
        for name, (_, timed) in run.trials.items():
            results = list(enricher.enrich_many(timed.messages))
            yield f"{name} ({len(results):,}; {timed.kilobytes:.0f} kB)", results
    with Enricher(rules_only=True) as enricher:
        for count in map(run.scaled, (500, 5000, 50_000)):
            yield f"A list of {count:,} indicators", [enricher.enrich(_indicator_list(count))]


def _write(export: Export, batch: Sequence[Enrichment]) -> int:
    return sum(map(len, export(batch)))


def exports(run: Run) -> None:
    rows = []
    for case, batch in _batches(run):
        times = (_cpu_seconds(partial(_write, export, batch)) for export in FORMATS.values())
        entities = sum(len(each.entities) for each in batch)
        rows.append((case, f"{entities:,}", *(f"{1000 * taken:,.1f}" for taken in times)))
    table("Exports, in CPU milliseconds", ("", "Entities", *FORMATS), rows)


def _text_of(message: bytes) -> str:
    return parse(read_message(message, kind="report")).text


def pdf_input(run: Run) -> None:
    """Made-up files that hold only text: pictures cost little, as they are never decoded."""
    words = re.sub(r"[^ -~]|[()\\]", " ", " ".join(run.trials[ENGLISH].timed.texts))
    lines, rows = cycle(textwrap.wrap(words, 90)), []
    for count in map(run.scaled, (2, 20, 200, 1000)):
        data = pdf(*(list(islice(lines, LINES_PER_PAGE)) for _ in range(count)))
        message = encode({"content": base64.b64encode(data).decode()})
        kilobytes = len(_text_of(message).encode()) / 1000
        taken = _cpu_seconds(partial(_text_of, message))
        rows.append((f"{count:,}", f"{kilobytes:,.0f}", f"{1000 * taken:,.0f}"))
    table(
        "From a PDF message to its text, once the reading process has started",
        ("Pages", "kB of text", "CPU milliseconds"),
        rows,
    )
