"""A recipe that compares the paper's variants."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from threatweave_training.recipe import Count, EncoderRecipe, RecipePart, Schedule, Share

TypeHint = Literal["none", "name", "description"]


class Triplet(RecipePart, frozen=True):
    weight: float
    margin: float


class PaperRecipe(RecipePart, frozen=True):
    encoder: EncoderRecipe
    shares: Annotated[tuple[Share, ...], Meta(min_length=1)]
    """How much of the set to train on, in one run each."""
    test_pages: Count
    epochs: Count
    learning_rate: float
    schedule: Schedule = Schedule()
    pages: str | None = None
    """A folder of page files, in place of our own."""
    model: Literal["conre", "att-bilstm", "nearness"] = "conre"
    types: TypeHint = "none"
    """What follows the two contexts, of each identifier's type."""
    triplet: Triplet | None = None
    variants: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each name, the keys that differ."""

    def __post_init__(self) -> None:
        if self.encoder.layers == 0:
            raise ValueError("`encoder.layers` must be 1 or more")
        if self.triplet and self.model != "conre":
            raise ValueError('`triplet` needs `model = "conre"`')
