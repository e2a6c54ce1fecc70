"""Scores ConRE as users meet it: from the raw page to `identities`."""

import json
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path

from threatweave import Enricher
from threatweave.domain.entities import Identifier
from threatweave_training.scores import Counts

Scores = dict[str, list[Counts]]


def owner_pairs(owners: Mapping[Identifier, str]) -> set[frozenset[Identifier]]:
    return {frozenset((a, b)) for a, b in combinations(owners, 2) if owners[a] == owners[b]}


def score_owners(enricher: Enricher, path: Path, split: str) -> Scores:
    """Same-owner pairs from raw page to `identities`. Odd lines are dev, even ones test."""
    scores: Scores = defaultdict(list)
    for page in map(json.loads, path.read_bytes().splitlines()[split == "test" :: 2]):
        content_type = "text/html" if page["format"] == "html" else "text/plain"
        result = enricher.enrich(
            {"content": page["content"], "content_type": content_type}, kind="page"
        )
        owners = {
            Identifier(row["type"], row["value"]): row["owner"] for row in page["identifiers"]
        }
        groups = result.document.identities
        found = {frozenset(pair) for group in groups for pair in combinations(group.members, 2)}
        for part in ("all", "hard" if page.get("hard") else "ordinary"):
            scores[part].append(Counts.of(found, owner_pairs(owners)))
    return scores
