"""Leaving what has been revoked out of the STIX objects that documents give."""

import re
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from threatweave.domain.statements import EVIDENCE_VERSION
from threatweave.export.stix_core import StixObject, without
from threatweave.kafka.publisher import Record
from threatweave.settings import Settings
from threatweave.state.compacted import read_versioned
from threatweave.state.following import ListReader
from threatweave.state.indicators.stix_records import IndicatorHistory, LinkHistory, id_number

_HISTORIES = msgspec.json.Decoder[IndicatorHistory | LinkHistory](IndicatorHistory | LinkHistory)
_REVOCABLE = re.compile(rb'"id":"(?:indicator|relationship)--([0-9a-f-]{36})"')


class RevokedIds(ListReader):
    """It only grows, so other threads may use it at any time."""

    NAME, TOPIC = "revocations", "indicator_evidence"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._numbers: set[int] = set()

    def _take(self, key: bytes, value: bytes | None) -> None:
        if not (value and key.startswith((b"revoked/", b"relationship/"))):
            return
        history = read_versioned(value, _HISTORIES, EVIDENCE_VERSION)
        if isinstance(history, IndicatorHistory):
            self._numbers.update(map(id_number, history.successors))
        elif history:
            self._numbers.add(id_number(history.first_id))
            if history.is_revoked or history.revivals:
                self._numbers.add(id_number(history.link.id))

    def __contains__(self, object_id: object) -> bool:
        return id_number(str(object_id)) in self._numbers

    def cleaned(self, record: Record) -> Record:
        """The same object, unless it is a bundle that holds a revoked id."""
        if not (self._numbers and record.value and record.topic == self._settings.topics.stix):
            return record
        if not any(found.decode() in self for found in _REVOCABLE.findall(record.value)):
            return record
        bundle = msgspec.json.decode(record.value)
        bundle["objects"] = without(bundle["objects"], self._resting_on_revoked(bundle["objects"]))
        return replace(record, value=msgspec.json.encode(bundle))

    def _resting_on_revoked(self, objects: Iterable[StixObject]) -> set[str]:
        gone, indicator = set(), ""
        for item in objects:
            if item["type"] == "indicator":
                indicator = item["id"]
            # An indicator's observed-data comes before the next indicator.
            basis = indicator if item["type"] == "observed-data" else item.get("source_ref")
            if item["id"] in self or basis in gone:
                gone.add(item["id"])
        return gone
