"""What all STIX objects share: ids made as OpenCTI makes them, versions, markings and bundles.

An id follows from a name or a value, so many documents give the same object. STIX 2.1 then wants
one `created` for it, and a new `modified` whenever anything differs. No writer knows when the
object was first made, so `created` is always the unknown time.
"""

import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from threatweave.domain.errors import BadInputError
from threatweave.domain.tlp import TLP_LEVELS, Tlp

StixObject = dict[str, Any]

UNKNOWN_TIME = "1970-01-01T00:00:00.000Z"
"""OpenCTI's way to write that a required time is not known."""

_NAMESPACE = uuid.UUID("00abedb4-aa42-466c-9c01-fed23315a9b7")
_TLP_IDS = {
    "white": "613f2e26-407d-48c7-9eca-b8e91df99dc9",
    "green": "34098fce-860f-48ae-8e50-ebd3cc5e41da",
    "amber": "f88d31f6-486f-44da-b317-01333bde0b82",
    "red": "5e57c739-391a-4eb3-b6be-7d15ca92d5ed",
    "amber+strict": "826578e1-40ad-459f-bc73-ede076f81f37",
}


def stix_id(kind: str, /, **identity: object) -> str:
    canonical = msgspec.json.encode(identity, order="sorted").decode()
    return f"{kind}--{uuid.uuid5(_NAMESPACE, canonical)}"


_PRODUCER_ID = stix_id("identity", name="threatweave", identity_class="system")


def revived(identity: StixObject, revivals: int) -> StixObject:
    """A revoked id may never live again, so an object that comes back gets a new one."""
    return identity | {"revivals": revivals} if revivals else identity


def name_key(name: str) -> str:
    return name.lower().strip()


def version_time(moment: datetime, content: bytes = b"") -> str:
    """`modified`, to the microsecond. Different `content` at one moment gives different times."""
    moment += timedelta(microseconds=zlib.crc32(content) % 10**6)
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def producer() -> StixObject:
    return {
        "type": "identity",
        "spec_version": "2.1",
        "id": _PRODUCER_ID,
        "created": UNKNOWN_TIME,
        "modified": UNKNOWN_TIME,
        "name": "Threatweave",
        "identity_class": "system",
    }


def markings(tlp: Tlp) -> list[StixObject]:
    """STIX 2.1 has TLP 1 only. AMBER+STRICT comes with AMBER, for readers that don't know it."""
    level = "white" if tlp == "clear" else tlp
    name = f"TLP:{level.upper()}"
    marking = {
        "type": "marking-definition",
        "spec_version": "2.1",
        "id": f"marking-definition--{_TLP_IDS[level]}",
        "created": "2017-01-20T00:00:00.000Z",
        "name": name,
    }
    if tlp != "amber+strict":
        return [marking | {"definition_type": "tlp", "definition": {"tlp": level}}]
    strict = {
        "definition_type": "statement",
        "definition": {"statement": name},
        "x_opencti_definition_type": "TLP",
        "x_opencti_definition": name,
    }
    return [*markings("amber"), marking | strict]


def marking_of(objects: Iterable[StixObject]) -> Tlp:
    """The strictest marking on any of these objects."""
    used = {ref for item in objects for ref in item.get("object_marking_refs", ())}
    return next((tlp for tlp in TLP_LEVELS[::-1] if markings(tlp)[-1]["id"] in used), "clear")


def public_object(kind: str, identity: StixObject, /, **properties: object) -> StixObject:
    """An entry of a knowledge base. No document leaves its marking, date or doubts on it.

    Its version follows from its content alone, and a fuller one counts as later.
    """
    content = _domain_object(kind, identity, UNKNOWN_TIME, 1, properties)
    encoded = msgspec.json.encode(content)
    modified = version_time(datetime.fromtimestamp(len(encoded), UTC), encoded)
    return content | {"modified": modified}


def _domain_object(
    kind: str, identity: StixObject, modified: str, confidence: float, properties: StixObject
) -> StixObject:
    return {
        "type": kind,
        "spec_version": "2.1",
        "id": stix_id(kind, **identity),
        "created_by_ref": _PRODUCER_ID,
        "created": UNKNOWN_TIME,
        "modified": modified,
        "confidence": round(confidence * 100),
        **{name: value for name, value in properties.items() if value not in (None, "", [])},
    }


@dataclass
class Maker:
    """Makes the objects of one event, all with its markings and its version."""

    tlp: Tlp
    modified: str

    def __post_init__(self) -> None:
        self.preamble = [producer(), *markings(self.tlp)]
        self._marked = {"object_marking_refs": [item["id"] for item in self.preamble[1:]]}

    def observable(self, kind: str, /, **properties: object) -> StixObject:
        head = {"type": kind, "spec_version": "2.1", "id": stix_id(kind, **properties)}
        return head | properties | self._marked

    def domain_object(
        self, kind: str, identity: StixObject, confidence: float, /, **properties: object
    ) -> StixObject:
        """`identity` holds what OpenCTI makes the id of. Empty properties are left out."""
        return _domain_object(kind, identity, self.modified, confidence, properties | self._marked)


Container = Callable[[str, list[str]], StixObject]
"""Makes a report or grouping from a suffix for its name and the ids that it holds."""


def bundles(
    event_id: str,
    maker: Maker,
    container: Container,
    units: Iterable[list[StixObject]],
    max_bytes: int | None,
) -> Iterator[StixObject]:
    """Each bundle stands alone, with its own container. The objects of a unit stay together.

    One bundle is made at a time, so memory is bounded by `max_bytes`.
    """

    def bundle(number: int, objects: dict[str, StixObject]) -> StixObject:
        # A container may not be empty.
        held = list(objects) or [_PRODUCER_ID]
        return {
            "type": "bundle",
            "id": stix_id("bundle", event_id=event_id, part=number),
            "objects": [
                *maker.preamble,
                container(f" (part {number})" if number > 1 else "", held),
                *objects.values(),
            ],
        }

    room = (max_bytes or 0) - _size(bundle(10**6, {}))
    part: dict[str, StixObject] = {}
    number, used = 1, 0
    for unit in units:
        if max_bytes is not None:
            size = sum(_size([item, item["id"]]) for item in unit)
            if size > room:
                raise BadInputError("a STIX object is larger than one message may be", "too_large")
            if used + size > room:
                yield bundle(number, part)
                part, number, used = {}, number + 1, 0
            used += size
        part |= {item["id"]: item for item in unit}
    yield bundle(number, part)


def plain_bundle(event_id: str, maker: Maker, objects: list[StixObject]) -> StixObject:
    bundle = {"type": "bundle", "id": stix_id("bundle", event_id=event_id)}
    return bundle | {"objects": [*maker.preamble, *objects]}


def without(objects: Iterable[StixObject], gone: set[str]) -> list[StixObject]:
    """The other objects, whose containers no longer hold these ids."""
    kept = [dict(item) for item in objects if item["id"] not in gone]
    for item in kept:
        if held := item.get("object_refs"):
            item["object_refs"] = [ref for ref in held if ref not in gone] or [_PRODUCER_ID]
    return kept


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))
