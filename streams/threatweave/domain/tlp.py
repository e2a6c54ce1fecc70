"""The Traffic Light Protocol, version 2."""

from collections.abc import Iterable
from typing import Literal, get_args

Tlp = Literal["clear", "green", "amber", "amber+strict", "red"]
TLP_LEVELS: tuple[Tlp, ...] = get_args(Tlp)
DEFAULT_TLP: Tlp = "amber"


def strictest(levels: Iterable[Tlp]) -> Tlp:
    return max(levels, key=TLP_LEVELS.index, default=DEFAULT_TLP)


def is_within(marking: Tlp, ceiling: Tlp) -> bool:
    return TLP_LEVELS.index(marking) <= TLP_LEVELS.index(ceiling)
