"""What the encoder's heads say of a text, sentence by sentence."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from threatweave.domain.documents import Span
from threatweave.domain.entities import Finding

Ints = NDArray[np.int32]
Floats = NDArray[np.float32]


class Window(NamedTuple):
    """A sentence, or a part of a long one. Token i of the body is position i + 1 of `ids`."""

    ids: Ints
    offsets: Ints
    """The start and end in the document of each token of the body."""
    own: range
    """Neighbouring windows overlap. A span belongs to the one that owns its first token."""

    @property
    def span(self) -> Span:
        return Span(int(self.offsets[0, 0]), int(self.offsets[-1, 1]))


class Marks(NamedTuple):
    """What a reader of threats says of some tokens. `threatweave.text.columns` has the columns."""

    chances: Floats
    """A row for each token; all zero where the reader has not been."""
    has_links: NDArray[np.bool_]
    """Only a token that may start a name, a target or a flaw keeps its link vectors."""
    links: Floats


@dataclass(slots=True)
class Reading:
    """Empty where no model has run."""

    text: str = ""
    """As long as the document's, with values hidden and blanks for what was not read."""
    windows: list[Window] = field(default_factory=list)
    label_logits: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """A row for each window."""
    tagged: dict[str, list[Finding]] = field(default_factory=dict)
    """The names that each tag layer marked, the surest first."""
    scouted: Marks | None = None
    """For the tokens that the windows own, in order. None if the bundle has no scout."""
    reviewed: Marks | None = None
    """The second look at the same tokens."""
    conduct_logits: Floats | None = None
    """A row for each window; see `threatweave.stages.conduct`. None without that head."""
