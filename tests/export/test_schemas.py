import json
import re

import msgspec
import pytest

from tests.export.builders import cluster, whole_report
from tests.export.validation import DOCS, validator
from threatweave.export.schemas import schemas
from threatweave.ingest.messages import read_message


def test_the_committed_schemas_are_those_of_the_types():
    committed = {path.name: json.loads(path.read_bytes()) for path in (DOCS / "schemas").iterdir()}
    assert committed == schemas(), "run: python -m threatweave.export.schemas docs/schemas"


def test_each_event_meets_its_own_schema_and_no_other():
    validators = {name: validator(name) for name in ("entity", "document", "cluster")}
    clustered = json.loads(msgspec.json.encode(cluster(("qq", "123456"))))
    for event in [*whole_report().to_dicts(), clustered]:
        assert [name for name, v in validators.items() if v.is_valid(event)] == [event["type"]]
        del event["tlp"]
        assert not validators[event["type"]].is_valid(event)


@pytest.mark.parametrize(
    "message",
    [
        {"content": "a"},
        {"content": "a", "id": None, "tlp": None, "kind": None, "ours": 1},
        {"content": "a", "kind": "page", "published_at": "2026-03-01T10:00:00Z", "tlp": "red"},
    ],
)
def test_what_the_input_schema_allows_is_read(message):
    validator("input").validate(message)
    assert read_message(json.dumps(message).encode(), kind="report").content == "a"


@pytest.mark.parametrize("message", [{}, {"content": 1}, {"content": "a", "tlp": "blue"}])
def test_the_input_schema_refuses(message):
    assert not validator("input").is_valid(message)


def test_the_reference_names_every_field_and_its_examples_are_valid():
    page = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("input.md", "events.md"))
    for schema in schemas().values():
        for part in (schema, *schema.get("$defs", {}).values()):
            assert [f for f in part["properties"] if not re.search(f"[`.]{f}`", page)] == []
    examples = [json.loads(text) for text in re.findall(r"```json\n(.*?)```", page, re.DOTALL)]
    assert [e.get("type", "input") for e in examples] == [
        name.partition(".")[0] for name in schemas()
    ]
    for example in examples:
        validator(example.get("type", "input")).validate(example)
