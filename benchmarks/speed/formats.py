"""The exports and the input formats, on real reports and on ever longer documents."""

import hashlib
import re
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from email.message import EmailMessage
from functools import partial
from itertools import cycle, islice

import psutil
from msgspec.json import encode

from benchmarks.speed.run import Run, table
from benchmarks.speed.workloads import ENGLISH
from tests.ingest.office_files import excel_file, word_file
from tests.ingest.pdfs import pdf
from threatweave import Enricher
from threatweave.domain.events import Enrichment
from threatweave.export.ecs import ecs_events
from threatweave.export.html import HtmlReport
from threatweave.export.stix import stix_bundles
from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.text import parse

KAFKA_DEFAULT_LIMIT = 1_000_000
LEAST_SECONDS = 0.2
LINES_PER_PAGE = 50
USUAL_PAGES = 20
USUAL_ROWS = 1000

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
    # Not by `now`, which takes a millisecond itself.
    deadline = time.perf_counter() + LEAST_SECONDS
    while time.perf_counter() < deadline:
        work()
        calls += 1
    return (now() - started) / calls


def _indicator_list(count: int) -> str:
    digests = (hashlib.sha256(b"%d" % number).hexdigest() for number in range(count // 2))
    return "Indicators of compromise\n" + "".join(f"{d}\nx{d[:12]}[.]top\n" for d in digests)


def _batches(run: Run) -> Iterator[tuple[str, list[Enrichment]]]:
    with run.recording.enricher() as enricher:
        for name, (_, timed) in run.trials.items():
            results = list(enricher.enrich_many(timed.messages))
            yield f"{name} ({len(results):,}; {timed.kilobytes:.0f} kB)", results
    with Enricher(rules_only=True) as enricher:
        for count in map(run.scaled, (200, 2000, 20_000)):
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


def _text_of(data: bytes, content_type: str) -> str:
    return parse(
        document_from_fields({"content": data, "content_type": content_type}, kind="report")
    ).text


def _mail(body: str, attachment: bytes) -> bytes:
    message = EmailMessage()
    message["Subject"] = "A report"
    message.set_content(body, cte="quoted-printable")
    message.add_attachment(attachment, maintype="text", subtype="csv", filename="indicators.csv")
    return bytes(message)


def _made_up_files(prose: str, times: int) -> Iterator[tuple[str, bytes, str]]:
    """They hold only text: pictures cost little, as they are never decoded."""
    lines = list(islice(cycle(textwrap.wrap(prose, 90)), times * USUAL_PAGES * LINES_PER_PAGE))
    pages = [
        lines[start : start + LINES_PER_PAGE] for start in range(0, len(lines), LINES_PER_PAGE)
    ]
    paragraphs = [" ".join(lines[start : start + 5]) for start in range(0, len(lines), 5)]
    values = _indicator_list(times * USUAL_ROWS).split()[3:]
    rows = [
        (str(number), value, "2026-03-14", f"Seen in case {number}")
        for number, value in enumerate(values)
    ]
    delimited = "\n".join(map(",".join, rows)).encode()
    yield f"PDF, {len(pages):,} pages", pdf(*pages), "pdf"
    yield (
        f"Word, {len(pages):,} pages and {times * 100:,} rows",
        word_file(paragraphs, rows[: times * 100]),
        "docx",
    )
    yield f"Excel, {len(rows):,} rows", excel_file(rows), "xlsx"
    yield f"CSV, {len(rows):,} rows", delimited, "csv"
    yield (
        f"Mail, {len(pages):,} pages and that CSV",
        _mail("\n\n".join(paragraphs), delimited),
        "eml",
    )


def inputs(run: Run) -> None:
    """Each format at its usual size and at ten times that, and the real PDF reports."""
    prose = re.sub(r"[^ -~]|[()\\]", " ", " ".join(run.trials[ENGLISH].timed.texts))
    sizes = zip(*(_made_up_files(prose, run.scaled(times)) for times in (1, 10)), strict=True)
    cases = [(name, [data], content_type) for files in sizes for name, data, content_type in files]
    if real := [path.read_bytes() for path in sorted(run.data_dir.glob("real-files/*.pdf"))]:
        cases.append((f"{len(real)} real PDF reports", real, "pdf"))
    rows = []
    for name, files, content_type in cases:
        kilobytes = sum(len(_text_of(data, content_type).encode()) for data in files) / 1000
        taken = 1000 * sum(_cpu_seconds(partial(_text_of, data, content_type)) for data in files)
        rows.append((name, f"{kilobytes:,.0f}", f"{taken:,.0f}", f"{taken / kilobytes:.2f}"))
    table(
        "From a file's bytes to its text, once the reading process has started",
        ("Input", "kB of text", "CPU ms", "CPU ms a kB"),
        rows,
    )
