"""Whether a document presents a value as malicious, what it does, and whose it is."""

from threatweave.stages.verdicts.stage import VerdictStage

__all__ = ["VerdictStage"]
