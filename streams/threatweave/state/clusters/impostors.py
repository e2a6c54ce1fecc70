"""Parting an impostor from the owner of the account that they name.

Anybody can write another's handle beside their own wallet. So an account's groups are sorted into
sides that share nothing else, and a side that fewer pages show than the best one does not get the
account. A page that also names another identifier of the best side is part of that side.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from threatweave.domain.rule_types import types_of
from threatweave.domain.unions import Unions
from threatweave.state.clusters.graph import Claim, ClaimGraph
from threatweave.state.clusters.hubs import LARGE_GROUP

# Nobody gains by naming another's wallet or portal, since that is where the money would go.
_BORROWED = tuple(f"{kind}:" for kind in types_of("contact", "handle"))


def without_impostors(
    members: frozenset[str],
    graph: ClaimGraph,
    is_established: Callable[[str], object],
    stated_partners: Callable[[str], Iterable[str]],
) -> list[frozenset[str]]:
    """The parts that are left when each established account is taken out of its weaker sides."""
    borrowed: dict[Claim, set[str]] = defaultdict(set)
    for name in members:
        if name.startswith(_BORROWED) and is_established(name):
            for claim in _weaker_sides(name, graph.claims(name)):
                borrowed[claim].add(name)
    if not borrowed:
        return [members]
    parts = Unions()
    for name in members:
        parts.join_all([name, *members.intersection(stated_partners(name))])
    for claim in set().union(*map(graph.claims, members)):
        parts.join_all((claim.linked & members).difference(borrowed.get(claim, ())))
    # Separate pages that tie a part to two accounts of another say as much as one that names both.
    part_of = {name: number for number, part in enumerate(parts.sets()) for name in part}
    named: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for claim, accounts in borrowed.items():
        partners = {part_of[name]: name for name in claim.linked & members}
        for account in accounts:
            for part, partner in partners.items():
                named[part_of[account], part][account] = partner
    for ties in named.values():
        if len(ties) > 1:
            parts.join_all(next(iter(ties.items())))
    return list(map(frozenset, parts.sets()))


def _weaker_sides(account: str, claims: list[Claim]) -> list[Claim]:
    if len(claims) < 2:
        return []
    sides, partners = Unions(), {}
    for claim in claims:
        counted = claim.members[:LARGE_GROUP]
        if others := [name for name in counted if name != account and name in claim.linked]:
            sides.join_all(others)
            partners[claim] = others[0]
    wordings: dict[int, set[str]] = defaultdict(set)
    side_of = {claim: id(sides.set_of(partner)) for claim, partner in partners.items()}
    for claim, side in side_of.items():
        wordings[side] |= claim.wordings
    most = max(map(len, wordings.values()), default=0)
    return [claim for claim, side in side_of.items() if len(wordings[side]) < most]
