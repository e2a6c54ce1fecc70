"""What the commands `indicators` and `verdict` do. They need the topics, and no store."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec

from threatweave.domain.errors import BadInputError
from threatweave.domain.events import SCHEMA_VERSION
from threatweave.domain.indicators import Indicator, IndicatorEvent, Ruling
from threatweave.domain.rule_types import RULE_TYPES, rule_type
from threatweave.domain.statements import EVIDENCE_VERSION
from threatweave.domain.tlp import Tlp
from threatweave.extract.options import RuleOptions
from threatweave.extract.refang import Refanged
from threatweave.extract.rules import RuleExtractor
from threatweave.state.compacted import CompactedLog, Item, encoded, read_versioned, records_from
from threatweave.state.indicators.report_evidence import AnalystVerdict
from threatweave.state.versions import after

MAX_VALUE_LENGTH = 8192

_EVENTS = msgspec.json.Decoder(IndicatorEvent)
_VERDICTS = msgspec.json.Decoder(AnalystVerdict)


class Meanings(NamedTuple):
    """The indicators that an analyst's words could name."""

    possible: set[Indicator]
    plain: Indicator | None
    """What they name by themselves, where they say their type or the rules know their form."""

    def one(self, on_record: set[Indicator]) -> Indicator:
        """What is on record goes first: `invoice.zip` can be a file or a domain."""
        if len(on_record) > 1:
            types = " or ".join(sorted({indicator.type for indicator in on_record}))
            raise BadInputError(f"Say which you mean, as TYPE:VALUE with the type {types}.")
        if chosen := next(iter(on_record), self.plain):
            return chosen
        raise BadInputError("That is not one value of a known form: write it as TYPE:VALUE.")


def types_in(options: RuleOptions) -> set[str]:
    return {*RULE_TYPES, *(pattern.type for pattern in options.patterns)}


def meanings_of(written: str, options: RuleOptions) -> Meanings:
    """Takes a value, defanged or not, or `TYPE:VALUE`."""
    written = written.strip()
    if not (0 < len(written) <= MAX_VALUE_LENGTH and written.isprintable()):
        raise BadInputError(f"A value has 1 to {MAX_VALUE_LENGTH} printable characters.")
    types = types_in(options)
    kind, _, rest = written.partition(":")
    if (kind := kind.lower()) in types and rest.strip():
        written, types = rest.strip(), {kind}
    # An allow list would hide the very values that an analyst may want to rule on.
    findings = RuleExtractor(RuleOptions(patterns=options.patterns)).find(written)
    whole = [found for found in findings if (found.start, found.end) == (0, len(written))]
    recognised = [Indicator(found.type, found.value) for found in whole if found.type in types]
    if len(types) == 1 and recognised:
        return Meanings({recognised[0]}, recognised[0])
    values = [Refanged(written).text, *(found.value for found in whole)]
    guessed = [Indicator(t, rule_type(t).normalise(value)) for t in types for value in values]
    is_typed = len(types) == 1 and _may_be_unrecognised(guessed[0])
    plain = guessed[0] if is_typed else next(iter(recognised), None)
    return Meanings({*recognised, *guessed}, plain)


def _may_be_unrecognised(indicator: Indicator) -> bool:
    """The rules know every well-formed address and hash, but not every domain's ending."""
    entry = rule_type(indicator.type)
    if entry.syntax == "host":
        return re.fullmatch(r"(?:[\w-]+\.)+[^\W\d][\w-]*", indicator.value) is not None
    return not entry.is_address and entry.family != "hash"


def current_records(
    events: CompactedLog,
    keep: Callable[[IndicatorEvent], Item | None],
    among: Collection[Indicator] | None = None,
) -> list[Item]:
    """What `keep` makes of each key's last event. Only that stays in memory."""
    keys = None if among is None else {indicator.key.encode() for indicator in among}
    kept: dict[bytes, Item] = {}
    for _, key, value in records_from(events):
        if keys is None or key in keys:
            kept.pop(key, None)
            event = read_versioned(value, _EVENTS, SCHEMA_VERSION) if value else None
            if event and (item := keep(event)) is not None:
                kept[key] = item
    return list(kept.values())


class VerdictBook:
    """The analysts' verdicts on some indicators, from one pass over the evidence."""

    def __init__(self, evidence: CompactedLog, indicators: Collection[Indicator]) -> None:
        self._evidence = evidence
        prefixes = tuple(_subject(indicator).encode() for indicator in indicators)
        self._records: dict[bytes, AnalystVerdict] = {}
        for _, key, value in records_from(evidence):
            if key.startswith(prefixes):
                self._records.pop(key, None)
                if value and (record := read_versioned(value, _VERDICTS, EVIDENCE_VERSION)):
                    self._records[key] = record

    def standing(self, indicator: Indicator) -> AnalystVerdict | None:
        latest = max(self._on(indicator), key=lambda record: record.observed_at, default=None)
        return latest if latest and latest.name else None

    def record(self, indicator: Indicator, ruling: Ruling, *, tlp: Tlp, note: str) -> None:
        name = f"{indicator.type}:{indicator.value}"
        verdict = msgspec.structs.replace(
            self._next(indicator), name=name, ruling=ruling, tlp=tlp, note=note
        )
        self._evidence.append([encoded(verdict)])

    def withdraw(self, indicator: Indicator) -> None:
        if not self.standing(indicator):
            raise BadInputError("No analyst's verdict on that value stands.")
        self._evidence.append([encoded(self._next(indicator))])

    def _on(self, indicator: Indicator) -> list[AnalystVerdict]:
        return [r for r in self._records.values() if r.subject == _subject(indicator)]

    def _next(self, indicator: Indicator) -> AnalystVerdict:
        return AnalystVerdict(subject=_subject(indicator), observed_at=after(self._on(indicator)))


def _subject(indicator: Indicator) -> str:
    return f"verdict/{indicator.key}"
