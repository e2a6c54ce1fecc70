"""What wraps a message: Confluent's header, JSON and Kafka Connect's envelope."""

import json
import re
from typing import cast

from threatweave.domain.errors import BadInputError
from threatweave.ingest.decoding import decode_base64, decode_text, decompressed
from threatweave.ingest.limits import MAX_JSON_DEPTH, too_large

Message = dict[str, object]

_AVRO_MAGIC = (b"Obj\x01", b"\xc3\x01")  # a container file; a single object
_CONFLUENT_HEADER_BYTES = {0: 5, 1: 17}  # by version: a schema's number; its GUID
# Text may start with a bracket too: "[1] See...", "{\rtf1". These can only be meant as JSON.
_JSON_START = re.compile(
    r'[\s\ufeff]*(?:\{(?![\\{%])|\[[\s\[]*+[{"]|\[{8}|\[[\d\s,]*\]\s*$|null\s*$)'
)
_JSON_STRING = re.compile(r'\s*"(?>(?:[^"\\\n]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)"\s*')


def unframe(value: bytes) -> Message | str | bytes:
    """A JSON object, or the bare content that the value holds."""
    if value.startswith(_AVRO_MAGIC):
        raise _binary_format()
    if header_bytes := _CONFLUENT_HEADER_BYTES.get(value[0]):
        try:
            return _payload(load_json(value[header_bytes:]))
        except BadInputError:
            if value[header_bytes:].startswith(b'{"'):
                raise
            raise _binary_format() from None
    head = value.lstrip()[:256].decode(json.detect_encoding(value), errors="ignore")
    if _JSON_START.match(head) or (head[:1] == '"' and _is_json_string(value)):
        return _payload(load_json(value))
    return value


def json_line(line: bytes) -> Message | str | bytes:
    """Unlike a Kafka value, a line is never bare text: that would hide a damaged file."""
    return _payload(load_json(line))


def embedded_message(content: object) -> Message | None:
    """The input message that a shipper or a connector passed on as a string, if it is one."""
    if not isinstance(content, str) or not _JSON_START.match(content):
        return None
    try:
        message = load_json(content.lstrip("\ufeff"))
    except BadInputError:
        if '"content"' in content:  # Read as text, it would lose its TLP.
            raise
        return None
    if isinstance(message, list) and any(map(_is_message, message)):
        raise BadInputError("this is a list of messages: put one on each line of a .jsonl file")
    return cast(Message, message) if _is_message(message) else None


def load_json(source: str | bytes) -> object:
    # Unlike msgspec, this parser takes the lone surrogates and raw control characters that
    # crawlers really send.
    try:
        value = json.loads(source, strict=False)
    except RecursionError:
        raise _too_deep() from None
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").lower()
        raise BadInputError(f"not valid JSON: {problem} at character {error.pos + 1}") from None
    except UnicodeDecodeError as error:
        # JSON should be UTF-8, but editors save it in the local code page.
        return load_json(decode_text(error.object))
    except ValueError:
        raise BadInputError("not valid JSON: a number is too long") from None
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return value
        level = [v for item in containers for v in (item.values() if type(item) is dict else item)]
    raise _too_deep()


def _too_deep() -> BadInputError:
    return too_large(MAX_JSON_DEPTH, what="the JSON nesting", unit="levels")


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("content"), str)


def _is_json_string(value: bytes) -> bool:
    return _JSON_STRING.fullmatch(value.decode("latin-1")) is not None


def _payload(value: object) -> Message | str | bytes:
    if isinstance(value, dict) and value.keys() == {"schema", "payload"}:
        schema, value = value["schema"], value["payload"]
        if isinstance(value, str) and isinstance(schema, dict) and schema.get("type") == "bytes":
            data = decompressed(decode_base64(value))
            return unframe(data) if data.lstrip().startswith(b"{") else data
    if isinstance(value, str):
        return embedded_message(value) or value
    if isinstance(value, dict):
        return value
    raise BadInputError("a JSON message must be an object, with one document in it")


def _binary_format() -> BadInputError:
    return BadInputError(
        "Avro, Protobuf and other binary formats are not read: send JSON or text", "unsupported"
    )
