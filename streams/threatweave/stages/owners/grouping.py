"""From pair scores to consistent same-owner groups, within one document."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class OwnerGroup(NamedTuple):
    members: list[int]
    score: float
    """The mean score of the pairs in it."""


class _PairScores(NamedTuple):
    total: float = 0.0
    pairs: int = 0

    def plus(self, other: "_PairScores") -> "_PairScores":
        return _PairScores(self.total + other.total, self.pairs + other.pairs)

    @property
    def mean(self) -> float:
        return self.total / self.pairs


def group_by_owner(scores: Mapping[tuple[int, int], float], threshold: float) -> list[OwnerGroup]:
    """Average linkage: two groups join only if their scored pairs agree on the whole.

    So one confident pair cannot chain together two groups whose other pairs say no.
    """
    links: dict[int, dict[int, _PairScores]] = defaultdict(dict)
    for (one, other), score in scores.items():
        links[one][other] = links[other][one] = _PairScores(score, 1)
    members = {item: [item] for item in links}
    inside = dict.fromkeys(links, _PairScores())
    queue = [(-score, *pair) for pair, score in scores.items() if score >= threshold]
    heapq.heapify(queue)
    while queue:
        negated, kept, joined = heapq.heappop(queue)
        link = links.get(kept, {}).get(joined)
        if link is None or link.mean != -negated:
            continue
        if len(members[kept]) < len(members[joined]):
            kept, joined = joined, kept
        members[kept] += members.pop(joined)
        inside[kept] = inside[kept].plus(inside.pop(joined)).plus(link)
        for neighbour, tally in links.pop(joined).items():
            del links[neighbour][joined]
            if neighbour != kept:
                merged = tally.plus(links[kept].get(neighbour, _PairScores()))
                links[kept][neighbour] = links[neighbour][kept] = merged
                if merged.mean >= threshold:
                    heapq.heappush(queue, (-merged.mean, kept, neighbour))
    return sorted(
        OwnerGroup(sorted(group), inside[item].mean)
        for item, group in members.items()
        if len(group) > 1
    )
