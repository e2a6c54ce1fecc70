"""What the enrichment asks of a runtime, and the names that a model repository serves."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from numpy.typing import NDArray

from threatweave.domain.errors import SetupError, UnavailableError

Tensors = dict[str, NDArray[Any]]

MAX_BATCH_ROWS = 512
ENCODER = "encoder"
SENSITIVE = "sensitive"
"""The opt-in tag layer, and the head that gives it."""
READ_SENTENCES, READ_SENSITIVE = "read_sentences", "read_sensitive_sentences"
"""The second ensemble has the same heads as the first, and that one."""


class FailedRequestError(UnavailableError):
    """A model keeps failing one request while it answers others, so waiting will not help."""


class RefusedLoginError(SetupError):
    """The first call that this process made failed over a token or a certificate."""


class Runtime(Protocol):
    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        """One answer for each request, in order, with a row for each of the request's rows.

        A few requests are in flight at once. Raises UnavailableError if one fails.
        """

    def check(self) -> None:
        """Raises UnavailableError if the models are not up, SetupError if they are not ours."""

    def close(self) -> None: ...
