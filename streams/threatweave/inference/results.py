"""What the models say of one document."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from threatweave.domain.documents import ParsedText
from threatweave.domain.entities import Finding, Verdict
from threatweave.domain.events import Identity, Label


class ModelInput(NamedTuple):
    parsed: ParsedText
    title: str | None
    findings: list[Finding]
    verdicts: Mapping[tuple[str, str], Verdict]
    is_report: bool


class ModelResult(NamedTuple):
    names: Sequence[Finding]
    labels: Sequence[Label]
    identities: Sequence[Identity]


NOTHING = ModelResult((), (), ())
