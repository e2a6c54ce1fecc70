"""Quality, rate and memory of the cluster writer on a simulated ecosystem.

    python -m benchmarks.clusters --identifiers 100000

stream   Evidence arrives a batch at a time, and each is published before the next. With
         --behind N, every fifth batch has N records, as when the writer has fallen behind.
rebuild  The store is lost and the topics are compacted: come back, and publish nothing. So this
         also checks the stream's clusters against a recomputation.
backlog  With --backlog-only, instead: all the evidence is waiting. The quickest way to the quality.

The writer is the real one, on a real store. Files stand in for the two topics; --broker repeats the
rebuild from the tests' Kafka broker. Each phase has a process of its own, so the peak memory is the
writer's alone.
"""

import argparse
import gc
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import Any
from unittest.mock import patch

import msgspec

from benchmarks import ecosystem
from benchmarks.writers import (
    apart,
    catch_up,
    compact,
    rebuild,
    records_of,
    report,
    stream,
    write_input,
)
from threatweave.domain.clusters import ClusterEvent, PageEvidence, name_of
from threatweave.domain.unions import Unions
from threatweave.state.clusters import policy
from threatweave.state.clusters.batch import clusters_of
from threatweave.state.clusters.cluster_replica import ClusterReplica
from threatweave.state.compacted import BATCH


def generate(folder: Path, options: dict[str, Any]) -> None:
    gc.disable()
    write_input(folder, ecosystem.evidence(**options))


def b_cubed(clusters: Iterable[Collection[str]], names: Collection[str]) -> dict[str, float]:
    """Bagga and Baldwin's means over identifiers. One that is in no cluster stands alone."""
    owned = Counter(map(ecosystem.owner_of, names))
    clusters = list(clusters)
    clusters += [[name] for name in set(names).difference(chain.from_iterable(clusters))]
    precision = recall = 0.0
    joined = set()
    for cluster in clusters:
        owners = Counter(map(ecosystem.owner_of, cluster))
        joined.update(owner for owner in owners if ecosystem.victim_of(owner) in owners)
        for owner, shared in owners.items():
            precision += shared * shared / len(cluster)
            recall += shared * shared / owned[owner]
    return {
        "precision": round(precision / len(names), 4),
        "recall": round(recall / len(names), 4),
        "largest": max(map(len, clusters)),
        "impostors_joined": len(joined),
        "impostors": sum(ecosystem.victim_of(owner) is not None for owner in owned),
    }


def score(folder: Path) -> dict[str, object]:
    gc.disable()
    components = Unions()
    for _, value in records_of(folder / "evidence"):
        for group in msgspec.json.decode(value or b"", type=PageEvidence).groups:
            components.join_all(group.members)
    names = set().union(*components.sets())
    published: dict[str, list[str]] = {}
    for _, value in records_of(folder / "events"):
        event = msgspec.json.decode(value or b"", type=ClusterEvent)
        published.setdefault(event.cluster_id, []).extend(map(name_of, event.members))
    with patch.object(policy, "without_impostors", lambda members, *_: [members]):
        trusting = clusters_of(value for _, value in records_of(folder / "evidence"))
    return {
        "identifiers": len(names),
        "threatweave": b_cubed(filter(None, published.values()), names),
        "without_impostor_rule": b_cubed(trusting, names),
        "connected_components": b_cubed(components.sets(), names),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--identifiers", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=2, help="the rules were chosen on seed 1")
    parser.add_argument("--false-links", type=float, default=0.03, help="share of the groups")
    parser.add_argument("--median-pages", type=float, default=2, help="pages of the median owner")
    parser.add_argument("--batch", type=int, default=BATCH, help="records between publications")
    parser.add_argument("--behind", type=int, help="records in every fifth batch")
    parser.add_argument("--broker", action="store_true", help="also rebuild from a broker")
    parser.add_argument("--backlog-only", action="store_true", help="enough for the quality")
    given = parser.parse_args()
    options = {
        name: getattr(given, name)
        for name in ("identifiers", "seed", "false_links", "median_pages")
    }
    sizes = [given.batch] * 4 + [given.behind or given.batch]

    with tempfile.TemporaryDirectory(prefix="threatweave-benchmark-") as name:
        folder = Path(name)
        apart(generate, folder, report("ecosystem", options))
        if given.backlog_only:
            (folder / "input").rename(folder / "evidence")
            report("backlog", apart(catch_up, ClusterReplica, folder))
        else:
            report("stream", apart(stream, ClusterReplica, folder, sizes))
        apart(compact, folder)
        report("b_cubed", apart(score, folder))
        if not given.backlog_only:
            rebuild(ClusterReplica, folder, from_broker=given.broker)


if __name__ == "__main__":
    main()
