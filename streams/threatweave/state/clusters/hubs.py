"""Telling a shared identifier, such as a market's escrow wallet, from one with a single owner."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, filterfalse

from threatweave.domain.entities import WALLET_TYPES
from threatweave.domain.unions import Unions

SAMPLE = 128
"""An identifier is judged by this many of its distinct groups, chosen by their digests."""
LARGE_GROUP = 64
"""Only this many members of a group count, or a directory would cost its size for each entry."""
MIXED_FACTOR = 3
_MANY_AN_OWNER = (*WALLET_TYPES, "onion")


def hub_companions(groups: Sequence[Sequence[str]], hub_partners: int) -> list[str] | None:
    """None if the identifier that these distinct groups share is no hub.

    For a hub, its companions: what stands in most of the groups, itself included. They are set
    aside first, or a market's wallet and its support address would connect all its vendors. The
    rest falls into circles that no group connects, and each circle is one partner. One owner
    has several kinds of account and many wallets or onions, but seldom many unrelated accounts of
    a kind.
    """
    groups = [group[:LARGE_GROUP] for group in groups if len(group) > 1]
    counts = Counter(chain.from_iterable(groups))
    companions = {name for name, count in counts.items() if 2 * count > len(groups)}
    if len(counts) - len(companions) < hub_partners:
        return None
    circles = Unions()
    for group in groups:
        circles.join_all(filterfalse(companions.__contains__, group))
    partners = circles.sets()
    is_hub = len(partners) >= hub_partners and (
        len(partners) >= MIXED_FACTOR * hub_partners or _most_of_a_type(partners) >= hub_partners
    )
    return sorted(companions) if is_hub else None


def _most_of_a_type(partners: list[set[str]]) -> int:
    by_type = Counter(
        kind
        for circle in partners
        for kind in {name.partition(":")[0] for name in circle}
        if kind not in _MANY_AN_OWNER
    )
    return max(by_type.values(), default=0)
