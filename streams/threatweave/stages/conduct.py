"""What the head `conduct` says of each sentence, and what that means for a document's labels.

The classifier hears a technique's words in advice and in pitches too. This head hears whether an
attacker or malware is doing something, and whether the sentence is about security at all.
"""

import numpy as np

from threatweave.domain.readings import Floats, Reading

CONDUCT = "conduct"
OUTPUT = "conduct_logits"
COLUMNS = ("conduct", "security")
SUBJECT = "subject"
"""The name of the calibration of `subject_logit`."""

_SUBJECT_SHARE = 0.2
# Advice comes in runs, and so do a backdoor's commands.
_CONTEXT = np.array([1, 1, 12, 1, 1], np.float32) / 16
_SURE_OF_CONDUCT = 2.0
_COST_OF_DOUBT = 2.0


def best_share(logits: Floats) -> Floats:
    """For each column the mean of its best rows: a subject shows in much of a text."""
    rows = max(1, round(len(logits) * _SUBJECT_SHARE))
    means: Floats = np.sort(logits, axis=0)[-rows:].mean(axis=0)
    return means


def doubts(reading: Reading) -> Floats:
    """What each window's techniques lose for not telling of an attack."""
    if reading.conduct_logits is None or not reading.windows:
        return np.zeros(len(reading.windows), np.float32)
    padded = np.pad(reading.conduct_logits[:, COLUMNS.index("conduct")], len(_CONTEXT) // 2, "edge")
    conduct = np.convolve(padded, _CONTEXT, "valid")
    lost: Floats = _COST_OF_DOUBT * np.logaddexp(0, _SURE_OF_CONDUCT - conduct)
    return lost


def subject_logit(*readings: Reading) -> float | None:
    """That the readings together are about security. None if the head has not read them."""
    parts = [each.conduct_logits for each in readings if each.conduct_logits is not None]
    if not any(map(len, parts)):
        return None
    return float(best_share(np.concatenate(parts))[COLUMNS.index("security")])
