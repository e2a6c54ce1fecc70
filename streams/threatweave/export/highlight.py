"""A document's text as HTML, with its entities marked and its addresses defanged."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from markupsafe import Markup

from threatweave.domain.entities import IDENTIFIER_TYPES, INDICATOR_TYPES
from threatweave.domain.events import Entity
from threatweave.domain.rule_types import rule_type
from threatweave.export.defang import defang_text, defang_value
from threatweave.export.display import type_name

_FAMILIES = {
    **dict.fromkeys(INDICATOR_TYPES, "indicator"),
    **dict.fromkeys(IDENTIFIER_TYPES, "identifier"),
    **dict.fromkeys(("threat_actor", "campaign"), "actor"),
    **dict.fromkeys(("malware", "tool"), "malware"),
    **dict.fromkeys(("cve", "cwe", "vulnerability", "attack_technique", "attack_method"), "attack"),
}


def family(entity: Entity) -> str:
    """The colour group. The style sheet and the legend know each one."""
    if entity.verdict != "unknown":
        return entity.verdict
    if entity.type.startswith("sensitive."):
        return "sensitive"
    return _FAMILIES.get(entity.type, "indicator" if entity.method == "rule" else "other")


class _Mark(NamedTuple):
    start: int
    end: int
    entity: Entity


class Highlighter:
    """Where mentions overlap, a rule's wins over a model's, then the longer one."""

    def __init__(self, text: str, entities: Sequence[Entity]) -> None:
        self._text = text
        self._hosts = {entity.value for entity in entities if rule_type(entity.type).is_address}
        candidates = [_Mark(m.start, m.end, e) for e in entities for m in e.mentions]
        candidates.sort(key=lambda mark: (mark.entity.method != "rule", mark.start - mark.end))
        taken = bytearray(len(text))
        self._marks = []
        for mark in candidates:
            if taken.find(1, mark.start, mark.end) < 0:
                taken[mark.start : mark.end] = b"\1" * (mark.end - mark.start)
                self._marks.append(mark)
        self._marks.sort(key=lambda mark: mark.start)
        self._starts = [mark.start for mark in self._marks]
        self._ends = [mark.end for mark in self._marks]

    @property
    def families(self) -> set[str]:
        return {family(mark.entity) for mark in self._marks}

    def safe(self, text: str) -> str:
        return defang_text(text, self._hosts)

    def anchor(self, position: int) -> int:
        """The nearest offset, at or before this one, that is not inside a mark."""
        index = bisect_right(self._ends, position)
        return min(position, self._starts[index]) if index < len(self._marks) else position

    def html(self, start: int, end: int) -> Markup:
        """A part of the text, widened so that it cuts no mark."""
        return Markup("".join(self._pieces(self.anchor(start), end)))

    def _pieces(self, position: int, end: int) -> Iterator[str]:
        first, last = bisect_left(self._starts, position), bisect_left(self._starts, end)
        for start, stop, entity in self._marks[first:last]:
            yield escape(self.safe(self._text[position:start]), quote=False)
            shown = self.safe(defang_value(entity.type, self._text[start:stop]))
            note = entity.verdict if entity.method == "rule" else f"{entity.confidence:.0%}"
            title = escape(f"{type_name(entity.type)}, {note}")
            yield f'<mark class="{family(entity)}" title="{title}">{escape(shown)}</mark>'
            position = stop
        yield escape(self.safe(self._text[position:end]), quote=False)
