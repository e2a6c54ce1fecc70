"""Settles a document's names, from the known names and from what the taggers marked."""

from collections.abc import Sequence

from threatweave.domain.doc import Doc
from threatweave.domain.entities import THREAT_NAME_TYPES
from threatweave.knowledge import KnownNames
from threatweave.stages.names.merging import merge_names
from threatweave.stages.subject import is_about_security
from threatweave.text.placeholders import without

_SECURITY_TYPES = frozenset((*THREAT_NAME_TYPES, "vulnerability", "attack_method"))


class NameStage:
    def __init__(self, known: KnownNames) -> None:
        self._known = known

    def __call__(self, docs: Sequence[Doc]) -> None:
        for doc in docs:
            marked = doc.body.names
            if marked and not is_about_security(doc):
                marked = [name for name in marked if name.type not in _SECURITY_TYPES]
            text = without(doc.text, doc.asides)
            doc.names = merge_names(text, doc.findings, self._known.find(text), marked)
