"""Clusters of the MISP galaxy's ransom notes, scored by the gang that wrote each.

    python -m benchmarks.ransom_notes --data-dir DIR [--kind page|report] [--errors]

Two notes are joined when both are evidence of one cluster. Only notes in which the rules find an
identifier or an onion address are scored, since nothing can join the others.
"""

import argparse
import json
from collections.abc import Collection, Iterable
from itertools import combinations
from pathlib import Path

from benchmarks.writers import report
from threatweave import Enricher
from threatweave.domain.clusters import PageEvidence
from threatweave.domain.entities import OWNED_TYPES
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.clusters.graph import supports
from threatweave.state.clusters.page_evidence import page_evidence
from threatweave.state.compacted import encoded

Pairs = set[tuple[int, int]]


def notes_by_gang(folder: Path) -> list[tuple[str, str]]:
    entries = json.loads((folder / "galaxy/clusters/ransomware.json").read_bytes())["values"]
    notes = (
        (e["value"], note) for e in entries for note in e.get("meta", {}).get("ransomnotes", ())
    )
    return list(dict.fromkeys(notes))


def sharing(keys: Iterable[Collection[object]]) -> Pairs:
    return {(a, b) for (a, x), (b, y) in combinations(enumerate(keys), 2) if set(x) & set(y)}


def in_one_cluster(pages: list[PageEvidence]) -> Pairs:
    clusters = clusters_of(encoded(page)[1] for page in pages)
    return sharing(
        [
            cluster
            for cluster in clusters
            for group in page.groups
            if supports(len(cluster.intersection(group.members)), group.members)
        ]
        for page in pages
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--kind", choices=("page", "report"), default="page")
    parser.add_argument("--errors", action="store_true", help="list the pairs that go wrong")
    given = parser.parse_args()
    notes = notes_by_gang(given.data_dir)
    gangs, values, pages = [], [], []
    with Enricher() as enricher:
        messages = ({"id": str(number), "content": note} for number, (_, note) in enumerate(notes))
        results = enricher.enrich_many(messages, kind=given.kind)
        for (gang, _), result in zip(notes, results, strict=True):
            if found := [e.entity.value for e in result.entities if e.entity.type in OWNED_TYPES]:
                gangs.append(gang)
                values.append(found)
                pages.append(page_evidence(result))
    right = sharing([gang] for gang in gangs)
    report("notes", {"all": len(notes), "scored": len(gangs), "gangs": len(set(gangs))})
    report("pairs_by_one_gang", len(right))
    methods = {"threatweave": in_one_cluster(pages), "any_shared_value": sharing(values)}
    for name, joined in methods.items():
        report(name, {"right": len(joined & right), "wrong": len(joined - right)})
    if given.errors:
        for one, other in sorted(methods["threatweave"] ^ (methods["any_shared_value"] & right)):
            print(gangs[one], values[one], gangs[other], values[other])


if __name__ == "__main__":
    main()
