"""The larger model reads the sentences where its word can change the outcome.

It costs about ten times as much a token as the small encoder, so its share sets the speed.
"""

from collections.abc import Sequence

import numpy as np

from threatweave.domain.readings import Floats, Marks, Reading
from threatweave.serving.models import Models
from threatweave.stages.names.candidates import Candidates
from threatweave.stages.names.dossier import Dossier
from threatweave.stages.reading import answers_to
from threatweave.text.columns import NAME_TAGS, TARGET_TAGS
from threatweave.text.groups import Groups
from threatweave.text.marks import joined, window_marks

SECOND_LOOK = "second_look"

_FREE_TOKENS = 200
_SHARE_OF_TOKENS = 0.2
_MOST_TOKENS = 12_000
_LEAST_WORTH = 0.8
# A few sure names together are worth a look too, for their relations.
_WORTH_OF_A_SURE_NAME = 0.4
_WORTH_OF_A_TARGET = 0.5
_LEAST_BELIEF = 0.1
_TOKENS_OF_OVERHEAD = 10


def _worth(dossier: Dossier, candidates: Candidates, tags: slice) -> tuple[Floats, float]:
    """The doubt that each window holds, and the scout's belief in its surest candidate."""
    reading = dossier.doc.body
    groups, chances = candidates.groups, candidates.opinion(reading.scouted, tags).exact
    belief = (groups.max(chances) + groups.mean(chances)) / 2
    doubt = belief * (_WORTH_OF_A_SURE_NAME + 4 * (1 - belief))
    # The likeliest place of a name says the most, and each further one less.
    shares = doubt[groups.owners] / (1 + groups.ranks(chances)) ** 1.5
    windows = Groups(dossier.tokens.windows[candidates.firsts], len(reading.windows))
    return windows.sum(shares), float(belief.max())


def doubtful_windows(dossier: Dossier) -> list[int]:
    """The windows that settle the most doubt for their length, up to a document's allowance."""
    reading, tokens = dossier.doc.body, dossier.tokens
    worth, surest = _worth(dossier, dossier.names, NAME_TAGS)
    # A victim is of use only beside the name of who hit it.
    if surest >= _LEAST_BELIEF and len(targets := dossier.targets()):
        worth += _WORTH_OF_A_TARGET * surest * _worth(dossier, targets, TARGET_TAGS)[0]
    lengths = np.array([len(window.ids) for window in reading.windows])
    order = np.argsort(-worth / (lengths + _TOKENS_OF_OVERHEAD), kind="stable")
    order = order[worth[order] >= _LEAST_WORTH]
    allowance = min(_FREE_TOKENS + _SHARE_OF_TOKENS * len(tokens), _MOST_TOKENS)
    chosen: list[int] = order[np.cumsum(lengths[order]) <= allowance].tolist()
    return chosen


def look_again(models: Models, chosen: Sequence[tuple[Reading, list[int]]]) -> None:
    """Fills `reviewed` of each reading, from the windows chosen of it."""
    distinct = {
        (ids := reading.windows[number].ids).tobytes(): ids
        for reading, numbers in chosen
        for number in numbers
    }
    keys, rows = list(distinct), list(distinct.values())
    marks: dict[bytes, Marks] = {}
    for indices, answer in answers_to(models.runtime, models.bundle, SECOND_LOOK, rows):
        found = window_marks(models.bundle.tokenizer, [rows[index] for index in indices], answer)
        marks.update(zip((keys[index] for index in indices), found, strict=True))
    for reading, numbers in chosen:
        read = {number: marks[reading.windows[number].ids.tobytes()] for number in numbers}
        reading.reviewed = joined(reading.windows, list(map(read.get, range(len(reading.windows)))))
