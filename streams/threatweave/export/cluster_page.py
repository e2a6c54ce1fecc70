"""A cluster as one page that has no script and loads nothing, with the pages behind each link."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from threatweave.domain.entities import Identifier
from threatweave.export.html import environment
from threatweave.state.clusters.explain import Explanation, Tie

MOST_DRAWN = 200
NEIGHBOURS_SHOWN = 20
_ROW_HEIGHT, _STEP, _DEEPEST = 46, 36, 8


class Branch(NamedTuple):
    """One row of the tree: an identifier, below and to the right of the member that ties it in."""

    tie: Tie
    is_member: bool
    x: int
    y: int
    path: str
    """In SVG's notation; empty for the root."""


def cluster_page(explanations: Sequence[Explanation]) -> str:
    trees = [(each, _tree(each)) for each in explanations]
    template = environment().get_template("cluster.html")
    return template.render(trees=trees, row_height=_ROW_HEIGHT, most_drawn=MOST_DRAWN)


def _tree(explanation: Explanation) -> list[Branch]:
    """Depth first, so that no two lines cross."""
    root, *others = explanation.members
    below: dict[Identifier | None, list[tuple[Tie, bool]]] = defaultdict(list)
    for tie in others:
        below[tie.partner].append((tie, True))
    for tie in explanation.kept_apart[:NEIGHBOURS_SHOWN]:
        below[tie.partner].append((tie, False))
    branches: list[Branch] = []
    pending: list[tuple[Tie, bool, Branch | None]] = [(root, True, None)]
    while pending:
        tie, is_member, parent = pending.pop()
        x = min(parent.x + _STEP, _DEEPEST * _STEP) if parent else _STEP // 3
        y = _ROW_HEIGHT * len(branches) + _ROW_HEIGHT // 2
        path = f"M{parent.x} {parent.y + 6}V{y}H{x}" if parent else ""
        branches.append(branch := Branch(tie, is_member, x, y, path))
        pending += [(*child, branch) for child in reversed(below[tie.identifier])]
    return branches
