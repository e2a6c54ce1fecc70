"""The `[linker]` section of a recipe."""

from typing import Annotated

from msgspec import Meta, Struct


class LinkerRecipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    width: int
    renderings: int
    """How many times each written page is filled with new values."""
    epochs: int
    learning_rate: float
    members: Annotated[int, Meta(ge=1)] = 1
    """How many models to train and average. One alone varies with its seed."""
    composed: int = 0
    """How many pages to put together from single lines, beside the written ones."""
    layouts: int = 0
    """How many pages to generate in the layouts of real ones."""
    pages: str | None = None
    """A folder of page files, in place of our own."""
