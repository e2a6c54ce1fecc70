"""Scores verdicts on PRISM, and counts false alarms on news pages.

python benchmarks/verdicts.py --data-dir DIR [--split dev|test] [--rules-only] [--errors]
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from threatweave import Enricher
from threatweave.domain.documents import Document
from threatweave.domain.entities import Verdict
from threatweave.domain.errors import BadInputError
from threatweave.ingest.files import read_inputs
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave_training.indicators.scoring import comparable

DEV_PREFIXES = tuple("0123")
NOT_FOUND = Verdict("unknown", "not extracted")


def verdicts_of(enricher: Enricher, document: Document) -> dict[tuple[str, str], Verdict]:
    doc = enricher.prepare(document)
    enricher.complete([doc])
    return doc.verdicts


def prism_candidates(
    enricher: Enricher, folder: Path, split: str
) -> Iterator[tuple[str, bool, Verdict]]:
    """Each labelled value, whether it is an indicator of compromise, and our verdict."""
    for report in json.loads((folder / "GT.json").read_bytes()).values():
        name = report["filename"]
        if name.startswith(DEV_PREFIXES) != (split == "dev"):
            continue
        text = json.loads((folder / "ReportsJSON" / f"{name}.json").read_bytes())["plain_text"]
        ours: dict[str, Verdict] = {}
        for (_, value), verdict in verdicts_of(
            enricher, Document(id=name, kind="report", content=text)
        ).items():
            if verdict.name == "malicious" or comparable(value) not in ours:
                ours[comparable(value)] = verdict
        for value, label in report["indicators"].items():
            yield value, label["label"] == "IoC", ours.get(comparable(value), NOT_FOUND)


def score_prism(enricher: Enricher, folder: Path, split: str, *, show_errors: bool) -> None:
    counts: Counter[tuple[bool, bool]] = Counter()
    unextracted = 0
    for value, is_indicator, verdict in prism_candidates(enricher, folder, split):
        is_malicious = verdict.name == "malicious"
        counts[is_indicator, is_malicious] += 1
        unextracted += is_indicator and verdict is NOT_FOUND
        if show_errors and is_indicator != is_malicious:
            print(f"  {'missed' if is_indicator else 'false '} {value!r}: {verdict.reason}")
    right, false, missed = counts[True, True], counts[False, True], counts[True, False]
    print(
        f"PRISM {split}: {counts.total()} values, {right + missed} indicators; "
        f"precision {right / max(right + false, 1):.3f}, recall {right / (right + missed):.3f}; "
        f"{false} false, {missed} missed, of which {unextracted} not extracted"
    )


def count_false_alarms(enricher: Enricher, folder: Path, *, show_errors: bool) -> None:
    pages = sorted(folder.glob("*.html.gz"))
    for kind in ("report", "page"):
        counts: Counter[str] = Counter()
        for page in pages:
            [(_, document)] = read_inputs(str(page), kind=kind)
            if isinstance(document, BadInputError):
                raise document
            for (_, value), verdict in verdicts_of(enricher, document).items():
                counts[verdict.name] += 1
                if show_errors and verdict.name == "malicious":
                    print(f"  false  {value!r}: {verdict.reason}")
        alarms = f"{counts['malicious']} malicious of {counts.total()} values"
        print(f"{len(pages)} news pages as {kind}s: {alarms}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="holds prism/ and html/")
    parser.add_argument("--split", choices=("dev", "test"), default="dev")
    parser.add_argument("--errors", action="store_true", help="list each wrong verdict")
    parser.add_argument("--models", type=Path, default=SHIPPED_REPOSITORY)
    parser.add_argument("--rules-only", action="store_true")
    arguments = parser.parse_args()
    prism = arguments.data_dir / "prism" / "PRISM"
    with Enricher(models=arguments.models, rules_only=arguments.rules_only) as enricher:
        score_prism(enricher, prism, arguments.split, show_errors=arguments.errors)
        count_false_alarms(enricher, arguments.data_dir / "html", show_errors=arguments.errors)


if __name__ == "__main__":
    main()
