"""The first stage: indicators and identifiers, by rule."""

from collections.abc import Sequence

from threatweave.domain.doc import Doc
from threatweave.extract.options import RuleOptions
from threatweave.extract.rules import RuleExtractor


class RuleStage:
    """Raises BadInputError for a document with too many findings."""

    def __init__(self, options: RuleOptions) -> None:
        self._rules = RuleExtractor(options)

    def __call__(self, docs: Sequence[Doc]) -> None:
        for doc in docs:
            doc.findings = self._rules.find(doc.text)
