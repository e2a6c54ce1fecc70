"""What the enrichment asks of a runtime, and the names that a model repository serves."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

MAX_BATCH_ROWS = 512
ENCODER = "encoder"
# Each ensemble runs the encoder once and hands its hidden states to these heads.
ENSEMBLES = {"read_sentences": ("ner", "classifier"), "read_contexts": ("context",)}


def ensembles_of(models: Collection[str]) -> dict[str, list[str]]:
    """A repository may lack some heads."""
    found = {name: [head for head in heads if head in models] for name, heads in ENSEMBLES.items()}
    return {name: heads for name, heads in found.items() if heads}


class Runtime(Protocol):
    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        """One answer for each request, in order, with a row for each of the request's rows.

        A few requests are in flight at once. Raises UnavailableError if one fails.
        """

    def check(self) -> None:
        """Raises UnavailableError if the models are not up, SetupError if they are not ours."""

    def close(self) -> None: ...
