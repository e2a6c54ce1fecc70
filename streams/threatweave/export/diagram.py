"""The layout of the page's small graph: the actors in the middle, their means on the left and
their victims on the right. It shows the chief parties only; the page lists every claim."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from threatweave.domain.events import Entity
from threatweave.export.overview import Assertion, Overview, end_of

WIDTH = 680
NODE_WIDTH = 146
NODE_HEIGHT = 24
_ROW_HEIGHT = 31
_MARGIN = 24
_COLUMNS = (_MARGIN, (WIDTH - NODE_WIDTH) // 2, WIDTH - NODE_WIDTH - 2)
_MOST_AT_A_SIDE = 8
_MOST_IN_THE_MIDDLE = 3


class Node(NamedTuple):
    entity: Entity
    x: int
    """Its left edge."""
    y: int
    """Its middle."""


class Edge(NamedTuple):
    assertion: Assertion
    path: str
    """In SVG's notation."""
    label: tuple[int, int, str] | None
    """Where the verb stands, and which of its ends is fixed there."""


class Diagram:
    def __init__(self, overview: Overview) -> None:
        claims = [a for a in overview.assertions if a.type not in ("alias-of", "originates-from")]
        sources = {end_of(claim.source) for claim in claims}
        claimed = sources | {end_of(claim.target) for claim in claims}
        # A report that names no actor is about its malware.
        middle = [party.entity for party in overview.who if end_of(party.entity) in claimed] or [
            party.entity for party in overview.means if end_of(party.entity) in sources
        ][:1]
        middle = middle[:_MOST_IN_THE_MIDDLE]
        left = _reached(middle, [claim for claim in claims if claim.type != "targets"], steps=2)
        right = _reached(middle, [claim for claim in claims if claim.type == "targets"], steps=1)
        columns = (left, middle, right)
        self.height = _ROW_HEIGHT * max(len(left), 2 * len(middle) - 1, len(right))
        self.nodes = [
            Node(entity, x, self.height * (2 * row + 1) // (2 * len(column)))
            for x, column in zip(_COLUMNS, columns, strict=True)
            for row, entity in enumerate(column)
        ]
        self.edges = list(_edges(self.nodes, claims))


def _reached(start: Sequence[Entity], claims: Sequence[Assertion], steps: int) -> list[Entity]:
    seen = {end_of(entity): entity for entity in start}
    for _ in range(steps):
        found = [claim.target for claim in claims if end_of(claim.source) in seen]
        seen |= {end_of(entity): entity for entity in found}
    return list(seen.values())[len(start) :][:_MOST_AT_A_SIDE]


def _edges(nodes: Sequence[Node], claims: Sequence[Assertion]) -> Iterator[Edge]:
    placed = {end_of(node.entity): node for node in nodes}
    labelled = set()
    for claim in claims:
        start, end = placed.get(end_of(claim.source)), placed.get(end_of(claim.target))
        if not (start and end) or abs(start.x - end.x) > WIDTH / 2:
            continue
        label: tuple[int, int, str] | None = None
        if start.x == end.x == _COLUMNS[0]:
            path = f"M{start.x} {start.y}C0 {start.y} 0 {end.y} {end.x} {end.y}"
        elif start.x == end.x:
            x, step = start.x + NODE_WIDTH // 2, NODE_HEIGHT // 2 * (1 if end.y > start.y else -1)
            path = f"M{x} {start.y + step}V{end.y - step}"
            label = (x + 6, start.y + 3 * step + 3, "start")
        else:
            rightwards = start.x < end.x
            x1, x2 = start.x + NODE_WIDTH * rightwards, end.x + NODE_WIDTH * (not rightwards)
            # The last part is level, to carry the verb.
            level = (x1 + x2) // 2
            bend = (x1 + level) // 2
            path = f"M{x1} {start.y}C{bend} {start.y} {bend} {end.y} {level} {end.y}H{x2}"
            # Two verbs at one node would overprint.
            if (end.x, end.y) not in labelled:
                labelled.add((end.x, end.y))
                label = (x2 - 9, end.y - 4, "end") if rightwards else (x2 + 9, end.y - 4, "start")
        yield Edge(claim, path, label)
