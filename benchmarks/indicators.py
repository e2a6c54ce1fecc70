"""Rate and memory of the indicator writer.

    python -m benchmarks.indicators --indicators 1000000

stream   Reports arrive 250 at a time, and each batch is published before the next. A report has
         1 to 60 values, a fifth of which earlier reports had too. One report in twenty is a
         correction that drops half of an earlier one. Markings are mixed.
rebuild  The store is lost and the topics are compacted: come back, and publish nothing.

A change is one event on the indicator topic. Files stand in for the two topics; --broker repeats
the rebuild from the tests' Kafka broker.
"""

import argparse
import hashlib
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.writers import apart, compact, rebuild, report, stream, write_input
from threatweave.domain.events import stable_id
from threatweave.domain.indicators import Source
from threatweave.domain.statements import Arrival
from threatweave.state.compacted import DAY_MS, now_ms
from threatweave.state.indicators.indicator_replica import IndicatorReplica
from threatweave.state.indicators.report_evidence import Accusation, ReportEvidence

REPORTS_A_BATCH = 250


def name(number: int) -> str:
    """Two in five are hashes, and the rest addresses, domains and URLs."""
    digest = hashlib.sha256(b"%d" % number).hexdigest()
    return (
        f"sha256:{digest}",
        f"md5:{digest[:32]}",
        f"ipv4:10.{number >> 16 & 255}.{number >> 8 & 255}.{number & 255}",
        f"domain:{digest[:12]}.example.com",
        f"url:https://{digest[:10]}.example.net/{digest[10:24]}/gate.php",
    )[number % 5]


def reports(indicators: int, seed: int) -> Iterator[ReportEvidence]:
    chance, now = random.Random(seed), now_ms()
    named: list[list[int]] = []
    known = offset = 0
    while known < indicators:
        if named and chance.random() < 0.05:
            document = chance.randrange(len(named))
            named[document] = named[document][::2]
        else:
            document, size = len(named), chance.randint(1, 60)
            # A few values are in very many reports.
            repeated = {int(known * chance.random() ** 3) for _ in range(size // 5 if known else 0)}
            fresh = range(known, known := min(indicators, known + size - size // 5))
            named.append([*repeated, *fresh])
        offset += 1
        seen_at = now - document % 30 * DAY_MS
        family = [("malware", f"Family {document % 500}", 0.9)]
        yield ReportEvidence(
            subject=f"report/{stable_id(str(document))}",
            observed_at=now,
            arrival=Arrival("threat.reports.raw", document % 6, offset, now, True),
            tlp=("clear", "clear", "clear", "green", "amber", "amber", "red")[document % 7],
            seen_at=seen_at,
            valid_until=seen_at + 730 * DAY_MS,
            source=Source(
                f"feed-{document}", f"vendor-{document % 40}", f"https://example.org/{document}"
            ),
            accusations=[
                Accusation(name(n), 1.0, ["c2"] if n % 5 > 1 else [], family)
                for n in named[document]
            ],
        )


def generate(folder: Path, indicators: int, seed: int) -> None:
    write_input(folder, reports(indicators, seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--indicators", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--broker", action="store_true", help="also rebuild from a broker")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="threatweave-benchmark-") as path:
        folder = Path(path)
        apart(generate, folder, given.indicators, given.seed)
        report("stream", apart(stream, IndicatorReplica, folder, [REPORTS_A_BATCH]))
        apart(compact, folder)
        rebuild(IndicatorReplica, folder, from_broker=given.broker)


if __name__ == "__main__":
    main()
