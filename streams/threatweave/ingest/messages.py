"""From a Kafka value to a document."""

from threatweave.domain.documents import Document, Kind
from threatweave.domain.errors import BadInputError
from threatweave.ingest.decoding import decode_base64, decompressed, is_base64
from threatweave.ingest.fields import (
    document_from_fields,
    is_blank,
    known_content_type,
    strictest_tlp,
)
from threatweave.ingest.framing import Message, embedded_message, unframe
from threatweave.ingest.limits import MAX_MESSAGE_BYTES, refuse_past
from threatweave.ingest.profiles import DEFAULT_PROFILE, InputProfile, Producer

__all__ = ["document_from_fields", "document_from_payload", "read_message"]

_CRAWLERS = ("scrapy-cluster", "ache")
_SHIPPERS = ("logstash", "filebeat", "vector")


def read_message(value: bytes, *, kind: Kind, profile: InputProfile = DEFAULT_PROFILE) -> Document:
    """Raises BadInputError for a value that can never be read."""
    refuse_past(MAX_MESSAGE_BYTES, len(value), what="the message", unit="bytes")
    value = decompressed(value)
    if not value.strip():
        raise BadInputError("the message is empty")
    payload = value if profile.producer == "text" else unframe(value)
    return document_from_payload(payload, kind=kind, profile=profile)


def document_from_payload(
    payload: Message | str | bytes, *, kind: Kind, profile: InputProfile
) -> Document:
    """The payload is a producer's JSON object, or bare content."""
    fields: Message = (
        _native_fields(payload, profile) if isinstance(payload, dict) else {"content": payload}
    )
    for name in ("content_type", "source", "tlp"):
        if is_blank(fields.get(name)):
            fields[name] = getattr(profile, name)
    return document_from_fields(fields, kind=kind, date_order=profile.date_order)


def _native_fields(message: Message, profile: InputProfile) -> Message:
    producer = profile.producer_of(message)
    fields = profile.pick(message, producer)
    content = fields["content"]
    if producer in _SHIPPERS and (inner := embedded_message(content)):
        shipped = DEFAULT_PROFILE.pick(inner, "native")
        return shipped | {"tlp": strictest_tlp([fields["tlp"], shipped["tlp"]])}
    if producer in _CRAWLERS:
        fields["content_type"] = _served_type(fields.get("content_type"))
    if isinstance(content, str) and _is_encoded(content, producer, profile):
        fields["content"] = decode_base64(content)
    return fields


def _is_encoded(content: str, producer: Producer, profile: InputProfile) -> bool:
    if profile.base64 is not None:
        return profile.base64
    return profile.producer == "ache" or (producer in _CRAWLERS and is_base64(content))


def _served_type(header: object) -> str | None:
    """A web server may call text anything, so an unknown type is left to the content."""
    if isinstance(header, list) and header:
        header = header[0]
    if not isinstance(header, str):
        return None
    _, semicolon, parameters = header.partition(";")
    return (known_content_type(header) or "") + semicolon + parameters
