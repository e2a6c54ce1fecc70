"""The `[linker]` section of a recipe."""

from msgspec import Struct


class LinkerRecipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    width: int
    renderings: int
    """How many times each written page is filled with new values."""
    epochs: int
    learning_rate: float
    composed: int = 0
    """How many pages to put together from single lines, beside the written ones."""
    pages: str | None = None
    """A folder of page files, in place of our own."""
