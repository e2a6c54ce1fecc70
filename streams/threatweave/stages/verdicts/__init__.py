"""Whether a document presents a value as malicious or benign, and why."""

from threatweave.stages.verdicts.judge import VerdictStage

__all__ = ["VerdictStage"]
