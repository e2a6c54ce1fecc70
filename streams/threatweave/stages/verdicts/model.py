"""Asks the bundle's `indicators` model about values, and about the names they may belong to."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from threatweave.domain.entities import HASH_TYPES, Indicated
from threatweave.serving.bundle import Calibration, Manifest
from threatweave.serving.models import Models
from threatweave.serving.protocol import MAX_BATCH_ROWS
from threatweave.stages.verdicts.features import FeatureRow, as_tensors
from threatweave.stages.verdicts.roles import ROLES
from threatweave.stages.verdicts.ties import RULE_CONFIDENCE, Suspect

MODEL = "indicators"
OUTPUTS = ("malicious", *ROLES, "indicates")
"""The columns of its answer."""
Decision = Literal["upheld", "accused", "roles", "first name", "further names"]
"""Each has its calibration, as `indicators/roles`. To accuse a value that the rules do not needs a
higher chance than to uphold their verdict, and a further name a higher one than the first."""
JUDGED_TYPES = ("ipv4", "ipv6", "domain", "url", "onion", "email", *HASH_TYPES)
"""The types that it has labels for. The rules judge the others."""

Logits = dict[str, float]


class Thresholds(NamedTuple):
    """Turns the model's answers into decisions."""

    calibrations: dict[str, Calibration]

    def holds(self, decision: Decision, logit: float) -> bool:
        calibration = self.calibrations[f"{MODEL}/{decision}"]
        return calibration(logit) >= calibration.threshold

    def names(self, logits: dict[Suspect, float], stated: set[str]) -> tuple[Indicated, ...]:
        """The most specific first: software, then the actor or the campaign.

        The model may not drop the `stated` ones.
        """
        ranked = sorted(logits, key=lambda suspect: -logits[suspect])
        kept = [
            suspect
            for place, suspect in enumerate(ranked)
            if suspect.value in stated
            or self.holds("further names" if place else "first name", logits[suspect])
        ]
        chance = self.calibrations[f"{MODEL}/first name"]
        kept.sort(key=lambda suspect: suspect.kind != "software")
        return tuple(
            suspect.indicated(
                max(chance(logits[suspect]), RULE_CONFIDENCE * (suspect.value in stated))
            )
            for suspect in kept
        )


def has_model(manifest: Manifest) -> bool:
    """False too for an `indicators` that was trained on other rows than today's."""
    return f"{MODEL}/upheld" in manifest.calibrations


class IndicatorModel:
    def __init__(self, models: Models) -> None:
        self._runtime = models.runtime
        self.thresholds = Thresholds(models.bundle.manifest.calibrations)

    def __call__(self, rows: Sequence[FeatureRow]) -> list[Logits]:
        # The values of one list mostly read alike.
        distinct = list(dict.fromkeys(rows))
        starts = range(0, len(distinct), MAX_BATCH_ROWS)
        requests = (as_tensors(distinct[start : start + MAX_BATCH_ROWS]) for start in starts)
        answers = (
            dict(zip(OUTPUTS, logits, strict=True))
            for answer in (self._runtime.run(MODEL, requests) if rows else ())
            for logits in answer["logits"].tolist()
        )
        return list(map(dict(zip(distinct, answers, strict=True)).__getitem__, rows))
