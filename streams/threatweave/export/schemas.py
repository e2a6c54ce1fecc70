"""JSON Schemas of the input message and the events, made from their types.

`python -m threatweave.export.schemas docs/schemas` writes them.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from threatweave.domain.clusters import ClusterEvent
from threatweave.domain.documents import Document
from threatweave.domain.events import DocumentEvent, EntityEvent
from threatweave.domain.indicators import IndicatorEvent

Schema = dict[str, Any]

_EVENTS = {
    "entity": EntityEvent,
    "document": DocumentEvent,
    "cluster": ClusterEvent,
    "indicator": IndicatorEvent,
}


def schemas() -> dict[str, Schema]:
    """By file name. None forbids unknown fields, so that a later release can add some."""
    files = {"input.schema.json": _input_schema()}
    for name, event in _EVENTS.items():
        schema = files[f"{name}.schema.json"] = _schema(event)
        schema["required"].append("schema_version")
    return files


def _schema(kind: type) -> Schema:
    _, definitions = msgspec.json.schema_components([kind], ref_template="#/$defs/{name}")
    root = definitions.pop(kind.__name__)
    nested = {"$defs": definitions} if definitions else {}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, **nested}


def _input_schema() -> Schema:
    """A document before its defaults are filled in: all but the content may be absent or null."""
    schema = _schema(Document)
    fields = schema["properties"]
    for name in fields.keys() - {"content"}:
        fields[name] = {"anyOf": fields[name].get("anyOf") or [fields[name], {"type": "null"}]}
        fields[name]["anyOf"][0].pop("default", None)
    return schema | {
        "title": "Input message",
        "description": "A report or a page. The content of a PDF, Word or Excel file is base64.",
        "required": ["content"],
    }


def write_schemas(folder: Path) -> None:
    for name, schema in schemas().items():
        (folder / name).write_text(json.dumps(schema, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
